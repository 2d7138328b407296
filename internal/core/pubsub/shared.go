package pubsub

import (
	"strings"

	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// The sessions that have the same shared subscription are a group. It has one durable queue, which
// all that are connected consume. The queue lasts for as long as one of them has the subscription.

const groupQueuePrefix = "mqtt-share-"

func groupQueueName(f Filter) string {
	return groupQueuePrefix + strings.TrimPrefix(f.Text, sharePrefix)
}

// joinGroup comes before the queue is declared, so that no other session's leaving deletes it afterwards.
func (h *host) joinGroup(f Filter) {
	h.sharing.Lock()
	defer h.sharing.Unlock()
	h.groups[groupQueueName(f)]++
}

func (h *host) leaveGroup(f Filter, fx *queue.Effects) {
	h.sharing.Lock()
	defer h.sharing.Unlock()
	name := groupQueueName(f)
	h.groups[name]--
	if h.groups[name] == 0 {
		delete(h.groups, name)
		h.discardGroup(name, fx)
	}
}

// discardGroup leaves alone a queue of that name that somebody else has made.
func (h *host) discardGroup(name string, fx *queue.Effects) {
	q := h.vhost.FindQueue(name)
	if q == nil {
		return
	}
	if declared := q.Declaration(); !declared.ForMQTT() {
		return
	}
	if err := h.vhost.Discard(name, events.ByUnused, fx); err != nil && h.vhost.CheckExists() == nil { // the next start tries again
		h.env.Logger.Error("could not delete the queue of an MQTT shared subscription", "vhost", h.vhost.Name(), "queue", name, "error", err)
	}
}

// discardEmptyGroups is for a start, which ends the sessions that were not durable.
func (h *host) discardEmptyGroups(fx *queue.Effects) {
	h.sharing.Lock()
	defer h.sharing.Unlock()
	for _, q := range h.vhost.Queues() {
		if name := q.Name(); strings.HasPrefix(name, groupQueuePrefix) && h.groups[name] == 0 {
			h.discardGroup(name, fx)
		}
	}
}

func (c *Client) declareGroupQueue(f Filter) error {
	if _, err := c.host.vhost.EnsureTables(); err != nil { // a start looks for empty groups only where there are tables
		return err
	}
	return c.declare(groupQueue(f))
}

func groupQueue(f Filter) spec.Queue { return spec.MQTTQueue(groupQueueName(f), 1, true, true) }

// groupQueuesOf returns those that are missing, if they may be made now.
func (c *Client) groupQueuesOf(requests []*Request) (missing []topology.Declaration) {
	v := c.host.vhost
	for _, r := range requests {
		if r.Err == nil && r.Filter.shared && v.FindQueue(groupQueueName(r.Filter)) == nil {
			missing = append(missing, topology.Declaration{Queue: new(groupQueue(r.Filter))})
		}
	}
	if missing != nil {
		if _, err := v.EnsureTables(); err != nil { // as in declareGroupQueue, which reports it
			return nil
		}
	}
	return missing
}

// consumeGroup uses the filter's text as its consumer tag.
func (c *Client) consumeGroup(f Filter) error {
	if c.channel.Consumer(f.Text) != nil {
		return nil
	}
	return c.consume(groupQueueName(f), f.Text, false)
}

func (c *Client) stopConsumingGroup(f Filter) { c.channel.Cancel(f.Text) }
