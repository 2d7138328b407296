package console

import (
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/api"
)

type messageRow struct {
	In                  *holder
	Number              int     // in a list
	Offset              *uint64 // in a stream
	Exchange, Key       string
	Traits              []string
	Arrival, Due        time.Time
	Size                int64
	Body                body
	Properties, Headers []pair
	Deaths              []death

	Open string // the address of its own page
	// Only a message that a search found has these.
	Handle, State, Back string
}

func (h *holder) describeMessage(m message.Message, redelivered bool, shown shownBytes) messageRow {
	p := m.Properties()
	row := messageRow{
		In: h, Exchange: string(m.Exchange()), Key: field.JSONText(m.RoutingKey()), Arrival: time.UnixMilli(m.Arrival()),
		Size: int64(len(m.Body())), Body: bodyOf(m, shown), Properties: propertiesOf(&p), Deaths: deathsOf(p.Headers),
	}
	if row.Deaths != nil {
		p.Headers = p.Headers.Without(deathHeader)
	}
	row.Headers = pairsOf(p.Headers)
	for trait, holds := range map[string]bool{"persistent": m.Persistent(), "redelivered": redelivered, "dead letter": m.Dead(),
		"push only": m.Kind() == message.Push, "pull only": m.Kind() == message.Pull} {
		if holds {
			row.Traits = append(row.Traits, trait)
		}
	}
	slices.Sort(row.Traits)
	return row
}

// describeMatch takes the list that the message's actions lead back to.
func (h *holder) describeMatch(m queue.Match, shown shownBytes, back string) messageRow {
	row := h.describeMessage(h.queue.Present(m.Delivery), m.Redelivered, shown)
	row.Handle, row.State, row.Back = api.FormatHandle(m.Handle), api.StateName(m.State), back
	row.Open, row.Offset = row.Link("message"), h.queue.OffsetOf(m.Delivery)
	if m.State == queue.Delayed && m.Message.Reason() == "" {
		row.Due = time.UnixMilli(m.Message.Due())
	}
	if h.Kind == spec.KindExchange { // where the arrival is the time when it is due
		row.Arrival = time.Time{}
	}
	return row
}

// Link returns the address of a page about the message.
func (row messageRow) Link(path string, pairs ...string) string {
	return row.In.Link(path, append(pairs, "handle", row.Handle, "back", row.Back)...)
}

// Movable is false for one that a consumer holds.
func (row messageRow) Movable() bool {
	return row.In.MayMove && row.State != api.StateName(queue.Unacked)
}

func propertiesOf(p *message.Properties) (properties []pair) {
	for _, property := range []struct {
		flag  message.Flags
		name  string
		value []byte
	}{
		{message.HasContentType, "content_type", p.ContentType},
		{message.HasContentEncoding, "content_encoding", p.ContentEncoding},
		{message.HasMessageID, "message_id", p.MessageID},
		{message.HasCorrelationID, "correlation_id", p.CorrelationID},
		{message.HasReplyTo, "reply_to", p.ReplyTo},
		{message.HasType, "type", p.Type},
		{message.HasPriority, "priority", strconv.AppendUint(nil, uint64(p.Priority), 10)},
		{message.HasExpiration, "expiration", p.Expiration},
		{message.HasTimestamp, "timestamp", []byte(shownValue(field.Timestamp(int64(p.Timestamp))))},
		{message.HasUserID, "user_id", p.UserID},
		{message.HasAppID, "app_id", p.AppID},
		{message.HasClusterID, "cluster_id", p.ClusterID},
	} {
		if p.Flags&property.flag != 0 {
			properties = append(properties, pair{property.name, field.JSONText(property.value)})
		}
	}
	return properties
}

// listPage returns the list of messages that the visit came from.
func (h *holder) listPage() string {
	if back := h.visit.get("back"); back != "" {
		return ownPage(back)
	}
	return h.Link("messages")
}

func (v *visit) message() error {
	h, err := v.findHolder()
	if err != nil {
		return err
	}
	m, err := h.read()
	if err != nil {
		return err
	}
	return v.show(page{template: "message", Title: "A message in " + h.Name, Section: h.section(), Data: h.describeMatch(m, onOwnPage, h.listPage())})
}
