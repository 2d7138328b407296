package console

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/management/api"
)

// A holder is a queue, or an exchange with its delayed messages, whose messages the user may read.
type holder struct {
	Kind        spec.Kind
	VHost, Name string
	// What the user may do with them.
	MayDelete, MayMove, MayRepublish bool

	visit *visit
	vhost *topology.VHost
	queue *topology.Queue
}

// findHolder takes the kind from the start of the path.
func (v *visit) findHolder() (*holder, error) {
	vh, err := v.vhost()
	if err != nil {
		return nil, err
	}
	kind, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, root), "/")
	h := &holder{Kind: spec.Kind(kind), VHost: vh.Name(), Name: v.get("name"), visit: v, vhost: vh}
	err = h.open(func(messages *session.Messages) error {
		h.queue = messages.Holder
		return nil
	})
	if err != nil {
		return nil, err
	}
	h.MayDelete = h.Kind == spec.KindExchange || !h.queue.IsStream() && v.needUnowned(vh, h.Name, true) == nil
	h.MayMove = h.MayDelete && v.can(auth.Write, h.VHost, defaultExchange)
	h.MayRepublish = v.needForSome(auth.Write, h.VHost) == nil
	return h, nil
}

func (h *holder) open(work func(*session.Messages) error) error {
	return h.visit.as.Act(h.vhost, func(c *session.Connection) error {
		messages, err := c.In(h.vhost).Messages(h.Kind, h.Name)
		if err != nil {
			return err
		}
		return work(messages)
	})
}

// search takes one step, and moves the search on.
func (h *holder) search(s *queue.Search) (found queue.Searched, err error) {
	err = h.open(func(messages *session.Messages) (err error) {
		found, err = messages.Holder.Search(*s)
		return err
	})
	s.From = found.Next
	return found, err
}

// read returns the message whose handle the visit gives.
func (h *holder) read() (m queue.Match, err error) {
	handles, err := api.ParseHandles(h.visit.get("handle"))
	if err != nil {
		return m, err
	}
	err = h.open(func(messages *session.Messages) error {
		picked, err := messages.Read(handles)
		if len(picked.Matches) == 0 {
			return cmp.Or(err, api.ErrMessageGone)
		}
		m = picked.Matches[0]
		return nil
	})
	return m, err
}

// Link returns the address of a page below the holder's, with more names and values for its query.
func (h *holder) Link(path string, pairs ...string) string {
	return link(string(h.Kind)+"/"+path, slices.Concat([]string{"vhost", h.VHost, "name", h.Name}, pairs)...)
}

// IsStream reports whether the messages have offsets.
func (h *holder) IsStream() bool { return h.queue.IsStream() }

// Page returns the address of the holder's own page.
func (h *holder) Page() string { return at(h.Kind, h.VHost, h.Name) }

func (h *holder) section() string { return string(h.Kind) + "s" }

// messagesRoute returns one of the API's routes for the messages of queues, or of exchanges.
func messagesRoute(method string, kind spec.Kind, rest string) string {
	return method + " /api/" + string(kind) + "s/{vhost}/{name}/messages" + rest
}

// downloadBody passes on the API's answer, which no browser takes for a page.
func (v *visit) downloadBody() error {
	h, err := v.findHolder()
	if err != nil {
		return err
	}
	return v.as.Do(v.w, api.Call{Route: messagesRoute("GET", h.Kind, "/{handle}/body"),
		Names: []string{h.VHost, h.Name, v.get("handle")}, Query: url.Values{"decoded": {v.get("decoded")}}})
}
