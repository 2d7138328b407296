package pubsub

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// Restore reads the tables of the virtual hosts. No timer may run meanwhile, since it
// could drop a message whose packet id a client holds. [Service.Start] follows.
func (s *Service) Restore(hosts *topology.Hosts) {
	for _, v := range hosts.All() {
		if v.Tables() == nil {
			continue
		}
		h, _ := s.hostOf(v) // which has no error yet
		h.setRestoring(true)
		if err := h.restore(); err != nil {
			s.env.Logger.Error("MQTT is not served in a virtual host, because its sessions and retained messages cannot be read", "vhost", v.Name(), "error", err)
			h.unreadable = fault.New(fault.Internal, "the MQTT sessions and retained messages of vhost %s cannot be read; see 'leveret check --help'", fault.Quote(v.Name()))
			continue
		}
		for _, each := range h.allSessions() {
			if err := each.recoverUnanswered(); err != nil {
				s.env.Logger.Error("could not find which QoS 2 messages an MQTT client may have", "vhost", v.Name(), "client", each.clientID, "error", err)
			}
		}
	}
}

// Start comes before any client is served. Clients that were connected when
// the broker stopped count as having left now, so their wills are published.
func (s *Service) Start(hosts *topology.Hosts) {
	for _, v := range hosts.All() {
		if v.Tables() == nil {
			continue
		}
		if h, unreadable := s.hostOf(v); unreadable == nil {
			s.env.Background(h.start)
		}
	}
}

func (h *host) start(fx *queue.Effects) {
	h.discardEmptyGroups(fx)
	for _, s := range h.allSessions() {
		if s.record.LeftAt == 0 {
			s.record.LeftAt = fx.Now()
			_ = s.setRecord(s.record) // or else the next start counts from then
		}
		// A will goes before any client's message, which may say that the device is back. Ends can wait for their timers.
		if held, _ := h.tryHold(s, s.record.User, nil); held == nil {
			var err error
			if s.record.Will != nil && s.record.nextEvent() <= fx.Now() {
				err = s.publishWill(fx)
			}
			s.letGo(err)
		}
		fx.Run()
	}
	h.setRestoring(false)
	for _, s := range h.allSessions() {
		if s.lostItsQueues() {
			h.lookAgain(s.clientID)
		}
	}
}

func (h *host) setRestoring(is bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.restoring = is
}

func (h *host) allSessions() []*state {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]*state, 0, len(h.sessions))
	for _, s := range h.sessions {
		all = append(all, s)
	}
	return all
}

func (h *host) restore() error {
	return cmp.Or(
		h.restoreTable(sessionsTable, h.restoreSession), // first, since the next three belong to sessions
		h.restoreTable(subscriptionsTable, h.restoreSubscription),
		h.restoreTable(receivedTable, h.restoreReceived),
		h.restoreTable(releasedTable, h.restoreReleased),
		h.restoreTable(retainedTable, h.restoreRetained),
	)
}

// restoreTable gives each row to restore, which may return one that a crash has kept from being removed.
func (h *host) restoreTable(table durable.Table, restore func(durable.Row, []byte) (stale durable.Row, err error)) error {
	var stale []durable.Row
	var malformed error
	err := h.vhost.Tables().Each(table, func(row durable.Row, data []byte) {
		old, err := restore(row, data)
		malformed = cmp.Or(malformed, err)
		if old != 0 {
			stale = append(stale, old)
		}
	})
	err = cmp.Or(err, malformed)
	for i := 0; err == nil && i < len(stale); i++ {
		err = h.removeRow(table, stale[i])
	}
	return err
}

func (h *host) restoreSession(row durable.Row, data []byte) (durable.Row, error) {
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return 0, err
	}
	s, _ := h.find(r.ClientID)
	h.sessions[r.ClientID] = s
	return s.adoptRecord(r, row), nil
}

func (h *host) restoreSubscription(row durable.Row, data []byte) (durable.Row, error) {
	var r subscriptionRow
	if err := json.Unmarshal(data, &r); err != nil {
		return 0, err
	}
	filter, err := ParseFilter(r.Filter)
	if r.QoS > 2 {
		err = errors.New("a subscription has no valid QoS")
	}
	s := h.sessions[r.ClientID]
	if s == nil || err != nil {
		return row, err
	}
	if old := s.adoptSubscription(&subscription{filter, r.Options, row}); old != nil {
		return old.row, nil
	}
	if filter.shared {
		h.joinGroup(filter)
	}
	return 0, nil
}

func (h *host) restoreReceived(row durable.Row, data []byte) (durable.Row, error) {
	r, err := parsePacketRow(data)
	if s := h.sessions[r.clientID]; s != nil {
		return s.putReceived(r.id, row), nil
	}
	return row, err
}

func (h *host) restoreReleased(row durable.Row, data []byte) (durable.Row, error) {
	r, err := parsePacketRow(data)
	if s := h.sessions[r.clientID]; s != nil {
		return s.putRelease(r.id, release{row, r.number}), nil
	}
	return row, err
}

func (h *host) restoreRetained(row durable.Row, data []byte) (durable.Row, error) {
	m, err := message.Parse(bytes.Clone(data))
	if err != nil {
		return 0, err
	}
	return h.retained.put(m, row), nil
}
