package console

import (
	"bytes"
	"cmp"
	"html"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file keeps a page from offering what the broker would refuse. It only foresees: the broker still checks each change.

// can reports whether the user has a right to a queue or an exchange.
func (v *visit) can(right auth.Right, vhost, name string) bool {
	return v.session.user.In(vhost).Allows(right, cmp.Or(name, defaultExchange))
}

func (v *visit) need(right auth.Right, vhost, name string) error {
	if v.can(right, vhost, name) {
		return nil
	}
	return fault.New(fault.AccessRefused, "you have no %s permission for %s in virtual host %s", right, quote(cmp.Or(name, defaultExchange)), quote(vhost))
}

// vhostsWith returns those in which the user has a right to some name.
func (v *visit) vhostsWith(right auth.Right) []*topology.VHost {
	return slices.DeleteFunc(v.visibleVHosts(), func(vh *topology.VHost) bool { return !v.session.user.In(vh.Name()).AllowsAny(right) })
}

// needForSome is need for a name that is yet to be typed, and for a virtual host too if that is empty.
func (v *visit) needForSome(right auth.Right, vhost string) error {
	switch {
	case vhost == "" && len(v.vhostsWith(right)) == 0:
		return fault.New(fault.AccessRefused, "you have no %s permission in any virtual host", right)
	case vhost != "" && !v.session.user.In(vhost).AllowsAny(right):
		return fault.New(fault.AccessRefused, "you have no %s permission in virtual host %s", right, quote(vhost))
	}
	return nil
}

func (v *visit) needForEnd(right auth.Right, vhost, name string) error {
	if name == "" {
		return v.needForSome(right, vhost)
	}
	return v.need(right, vhost, name)
}

// needUnowned refuses an exclusive queue. An administrator may remove one that waits for an owner.
func (v *visit) needUnowned(vh *topology.VHost, name string, removes bool) error {
	q := vh.FindQueue(name)
	if q == nil {
		return nil
	}
	if d := q.Details(); !d.Spec.Exclusive || removes && d.Owner == nil && v.session.user.Is(auth.Administrator) {
		return nil
	}
	return fault.New(fault.AccessRefused, "queue %s is exclusive, so only the connection that owns it may do this", quote(name))
}

// needNoStream is for what takes messages out of a queue.
func needNoStream(vh *topology.VHost, name string) error {
	if q := vh.FindQueue(name); q != nil && q.Rules().Stream {
		return invalid("%s is a stream, whose messages leave only by its retention", quote(name))
	}
	return nil
}

// foresee returns why the user may not take the action at an address, or nil.
func (v *visit) foresee(path string, query url.Values) error {
	vhost, name := query.Get("vhost"), query.Get("name")
	vh := v.broker.Hosts.Find(vhost)
	switch {
	case vhost == "" && (path == "queue/new" || path == "stream/new" || path == "exchange/new"):
		return v.needForSome(auth.Configure, "")
	case vh == nil: // which its page will say
		return nil
	}
	switch path {
	case "queue/new", "stream/new", "exchange/new":
		return v.needForSome(auth.Configure, vhost)
	case "queue/messages", "queue/set-aside", "exchange/messages", "exchange/set-aside", "offset/edit", "offset/delete":
		return v.need(auth.Read, vhost, name)
	case "queue/purge":
		return cmp.Or(v.need(auth.Read, vhost, name), v.needUnowned(vh, name, false), needNoStream(vh, name))
	case "queue/move":
		return cmp.Or(v.need(auth.Read, vhost, name), v.need(auth.Write, vhost, defaultExchange), v.needUnowned(vh, name, true), needNoStream(vh, name))
	case "queue/delete":
		return cmp.Or(v.need(auth.Configure, vhost, name), v.needUnowned(vh, name, true))
	case "exchange/delete":
		if name == spec.EventExchange.Name && !v.session.user.Is(auth.Administrator) {
			return fault.New(fault.AccessRefused, "only an administrator may delete %s", name)
		}
		return v.need(auth.Configure, vhost, name)
	case "vhost/delete":
		if vh.Options().Protected {
			return invalid("virtual host %s is protected from deletion; edit it to turn that off", quote(vhost))
		}
	case "binding/new", "binding/delete":
		return cmp.Or(v.needForEnd(auth.Read, vhost, query.Get("source")), v.needForEnd(auth.Write, vhost, query.Get("destination")))
	}
	return nil
}

var offerPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`href="` + root + `([a-z]+/[a-z-]+)(?:\?([^"]*))?"`)
})

// withhold takes the address from each link of a rendered page that the user may not use, and the
// styles then hide it. So no template can forget to ask. A user's text is safe, since templates escape every quote in it.
func (v *visit) withhold(page *bytes.Buffer) {
	if v.session == nil {
		return
	}
	*page = *bytes.NewBuffer(offerPattern().ReplaceAllFunc(page.Bytes(), func(offer []byte) []byte {
		parts := offerPattern().FindSubmatch(offer)
		query, _ := url.ParseQuery(html.UnescapeString(string(parts[2]))) // the console wrote it
		if v.foresee(string(parts[1]), query) != nil {
			return []byte("data-withheld")
		}
		return offer
	}))
}
