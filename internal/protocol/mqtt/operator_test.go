package mqtt_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/definitions"
)

// operate plays an operator's line, and reports whether it is one. All but the last four are for the virtual host "/".
//
//	user NAME [CONFIGURE WRITE READ]   with every right if none is given, and its name as its password
//	topics USER WRITE READ             a topic permission
//	policy PATTERN JSON
//	import JSON                        definitions
//	purge QUEUE, delete QUEUE
//	queues NAME:MESSAGES ...           these are all that there are, and so for the next two
//	bindings QUEUE KEY ...
//	sessions ID ...
//	bounds QUEUE COUNT BYTES OVERFLOW  its limits
//	vhost NAME, erase NAME             guest has every right in a new one
//	global NAME JSON
//	memory SESSIONS RETAINED           the bytes that are in use
//	log TEXT                           it has this just once
func (p *player) operate(verb, rest string) bool {
	b := p.broker
	name, value, _ := strings.Cut(rest, " ")
	var change func() error
	var got func() []string
	switch verb {
	case "user", "topics", "policy", "vhost", "global":
		change = func() error { return p.define(verb, name, value) }
	case "import":
		change = func() error {
			_, err := definitions.Import(b.Broker, strings.NewReader(rest), definitions.Options{VHost: "/"})
			return err
		}
	case "purge", "delete", "erase":
		change = func() error { return p.remove(verb, name) }
	case "queues", "bindings", "sessions", "bounds", "memory":
		got = func() []string { return p.describe(verb, name) }
	case "log":
		got = func() []string { return slices.Repeat([]string{rest}, strings.Count(b.Log.String(), rest)) }
	default:
		return false
	}
	p.settle()
	if got != nil {
		p.compare(strings.Join(got(), " "), rest)
	} else if err := change(); err != nil {
		panic(err)
	}
	return true
}

func (p *player) define(kind, name, value string) error {
	var d admin.Definitions
	switch kind {
	case "user":
		d.Users = []admin.UserDefinition{{Name: name, Hash: must(auth.HashPublicPassword(name))}}
		d.Permissions = []admin.PermissionDefinition{{User: name, VHost: "/", Patterns: auth.Patterns(wordsOf(cmp.Or(value, ".* .* .*")))}}
	case "topics":
		w := wordsOf(value)
		d.TopicPermissions = []admin.TopicPermissionDefinition{{User: name, VHost: "/", Exchange: pubsub.Exchange, Write: w[0], Read: w[1]}}
	case "vhost":
		d.VHosts = []admin.VHostDefinition{{Name: name, Creator: auth.Guest}}
	case "global":
		d.Globals = map[string]json.RawMessage{name: []byte(value)}
	case "policy":
		return p.broker.SetPolicy(name, value)
	}
	return p.broker.Admin.Define(&d)
}

func (p *player) remove(verb, name string) error {
	b := p.broker
	return b.Sessions.Act(b.T.Context(), b.Admin.FindUser(auth.Guest), func(c *session.Connection) (err error) {
		switch scope := c.In(b.Hosts.Find("/")); verb {
		case "purge":
			_, err = scope.Purge(name)
		case "delete":
			_, err = scope.DeleteQueue(name, false, false)
		default:
			err = b.Admin.EraseVHost(c, name)
		}
		return err
	})
}

func (p *player) describe(what, name string) (all []string) {
	v := p.broker.Hosts.Find("/")
	switch what {
	case "queues":
		for _, q := range v.Queues() {
			all = append(all, fmt.Sprint(q.Name(), ":", q.Stats().Messages))
		}
		slices.Sort(all)
	case "bindings":
		all = []string{name}
		for _, b := range v.FindQueue(name).Incoming().Sorted() {
			all = append(all, b.Key)
		}
	case "sessions":
		for _, s := range p.broker.MQTT.Sessions(v) {
			all = append(all, s.ClientID())
		}
	case "bounds":
		rules := v.FindQueue(name).Rules()
		overflow := map[spec.Overflow]string{spec.DropHead: "drop-head", spec.RejectPublish: "reject-publish"}[rules.Overflow]
		all = []string{name, fmt.Sprint(rules.MaxLength, rules.MaxBytes), overflow}
	case "memory":
		totals := p.broker.MQTT.Totals()
		all = []string{fmt.Sprint(totals.SessionMemory.Used, totals.RetainedMemory.Used)}
	}
	return all
}
