package definitions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/budget"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// formatVersion is the RabbitMQ whose files these are like.
const formatVersion = "4.2.0"

const product = "Leveret"

// ownKeys are the policy keys that RabbitMQ would refuse.
var ownKeys = []string{"auto-delete-when", "on-owner-exit", "auto-delete-after", "retry-delay", "retry-delay-max", "deduplication-window"}

// ignoredArguments are those that RabbitMQ keeps, and does not act on.
var ignoredArguments = []string{"x-auto-delete-after", "x-retry-delay", "x-deduplication-window"}

// An Export is the definitions of one moment, ready to be written. RabbitMQ can load
// them, and Leveret finds in them what RabbitMQ cannot take.
//
// A broker can have very many queues, exchanges and bindings. Those are kept as the
// broker gave them, and take the file's form only as each is written.
type Export struct {
	head      []byte // the file's JSON up to its queues
	queues    []admin.In[spec.Queue]
	exchanges []admin.In[spec.Exchange]
	bindings  []admin.In[spec.Binding]

	only   string             // the virtual host, or "" for all
	own    own                // grows as the rest is written
	hidden map[[2]string]bool // the virtual host and name of each queue in own
	mqtt   map[[2]string]bool // the same for those of MQTT's sessions, which are left out
}

// NewExport takes the definitions of one virtual host, or with "" of the whole broker.
func NewExport(b *broker.Broker, only string) (*Export, error) { return newExport(b, only, false) }

// NewExportWithPasswords is NewExport with the passwords that are in the URIs of shovels and upstreams.
func NewExportWithPasswords(b *broker.Broker, only string) (*Export, error) {
	return newExport(b, only, true)
}

func newExport(b *broker.Broker, only string, withPasswords bool) (*Export, error) {
	d, err := b.Admin.Export()
	if err != nil {
		return nil, err
	}
	e := &Export{queues: d.Queues, exchanges: d.Exchanges, bindings: d.Bindings, only: only, hidden: map[[2]string]bool{}, mqtt: map[[2]string]bool{}}
	head := &Document{
		RabbitVersion: formatVersion, RabbitMQVersion: formatVersion, ProductName: product, ProductVersion: version.Number,
		Format: "single_virtual_host", VHostName: only, Parameters: []parameter{}, Policies: []policy{},
	}
	if only == "" {
		head.Format = "cluster"
		e.addAccess(head, d)
	}
	for _, v := range d.VHosts {
		e.addVHost(head, v, d.VHostQuotas[v.Name])
		for _, p := range b.Admin.BridgeParameters(v.Name) {
			e.addBridge(head, p, withPasswords)
		}
	}
	if only != "" && head.Metadata == nil {
		return nil, fault.New(fault.NotFound, "no vhost %s", fault.Quote(only))
	}
	for _, p := range d.Policies {
		e.addPolicy(head, p)
	}
	each(d.Exchanges, e.noteExchange)
	text, err := json.Marshal(head)
	e.head = bytes.TrimSuffix(text, []byte("}"))
	return e, err
}

// Size returns about how much memory the export holds.
func (e *Export) Size() int {
	return cap(e.head) + budget.SizeOf(e.queues) + budget.SizeOf(e.exchanges) + budget.SizeOf(e.bindings)
}

func (e *Export) note(what, format string, args ...any) {
	e.own.Notes = append(e.own.Notes, what+" "+fmt.Sprintf(format, args...))
}

// covers reports whether a virtual host is exported, and the name that its objects then carry.
func (e *Export) covers(vhost string) (member string, ok bool) {
	if e.only == "" {
		return vhost, true
	}
	return "", vhost == e.only
}

func (e *Export) addAccess(head *Document, d *admin.Definitions) {
	head.Users, head.VHosts, head.Permissions, head.TopicPermissions, head.Globals = []User{}, []vhost{}, []permission{}, []topicPermission{}, []global{}
	for _, u := range d.Users {
		out := User{Name: u.Name, Algorithm: DefaultAlgorithm, Tags: u.Tags, Limits: schema.Limits(d.UserQuotas[u.Name])}
		if algorithm, hash := u.Hash.Export(); algorithm == auth.OwnAlgorithm {
			out.OwnHash = hash
			e.note("user "+fault.Quote(u.Name), "needs a new password in RabbitMQ, even if it has one there now")
		} else if hash != "" {
			out.Algorithm, out.Hash = algorithm, hash
		}
		head.Users = append(head.Users, out)
	}
	for _, p := range d.Permissions {
		head.Permissions = append(head.Permissions, permission{p.User, p.VHost, p.Patterns[auth.Configure], p.Patterns[auth.Write], p.Patterns[auth.Read]})
	}
	for _, p := range d.TopicPermissions {
		head.TopicPermissions = append(head.TopicPermissions, topicPermission{p.User, p.VHost, p.Exchange, p.Write, p.Read})
	}
	for _, name := range slices.Sorted(maps.Keys(d.Globals)) {
		if !isBookkeeping(name) {
			head.Globals = append(head.Globals, global{name, d.Globals[name]})
		}
	}
}

func (e *Export) addVHost(head *Document, v admin.VHostDefinition, quotas spec.Quotas) {
	member, ok := e.covers(v.Name)
	if !ok {
		return
	}
	o := v.Options
	m := &metadata{Description: &o.Description, Tags: o.Tags, DefaultQueueType: cmp.Or(QueueType(o.DefaultQueueType), classic)}
	if o.Protected {
		m.Protected = &o.Protected
	}
	if e.only == "" {
		head.VHosts = append(head.VHosts, vhost{Name: v.Name, Description: o.Description, Tags: o.Tags, Metadata: m})
	} else {
		head.Description, head.Metadata, head.Limits = o.Description, m, schema.Limits(quotas)
	}
	if len(quotas) > 0 {
		value, _ := json.Marshal(quotas) // numbers cannot fail
		head.Parameters = append(head.Parameters, parameter{VHost: member, Component: vhostLimits, Name: "limits", Value: value})
	}
}

func (e *Export) addPolicy(head *Document, p spec.Policy) {
	member, ok := e.covers(p.VHost)
	if !ok {
		return
	}
	if p.Operator {
		value, _ := json.Marshal(operatorValue{p.Pattern, p.ApplyTo, p.Priority, p.Definition}) // nor can a table
		head.Parameters = append(head.Parameters, parameter{VHost: member, Component: operatorPolicy, Name: p.Name, Value: value})
		return
	}
	out := policy{VHost: member, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: p.Definition}
	for _, key := range ownKeys {
		if value, ok := p.Definition.Get(key); ok {
			out.Definition, out.OwnKeys = out.Definition.Without(key), out.OwnKeys.Append(key, value)
			e.note(label("policy", p.Name, p.VHost), "will lack the key %s in RabbitMQ", key)
		}
	}
	if len(out.Definition) > 0 {
		head.Policies = append(head.Policies, out)
		return
	}
	e.own.Policies = append(e.own.Policies, out)
	e.note(label("policy", p.Name, p.VHost), "has no other key, so it will not be in RabbitMQ")
}

func (e *Export) noteExchange(in admin.In[spec.Exchange]) {
	if _, ok := e.covers(in.VHost); !ok {
		return
	}
	x := in.Spec
	if strings.HasPrefix(x.Type, "x-") {
		e.note(label("exchange", x.Name, in.VHost), "needs RabbitMQ's plugin for the type %s", x.Type)
	}
	if x.Name == spec.EventExchange.Name {
		e.note(label("exchange", x.Name, in.VHost), "needs RabbitMQ's plugin rabbitmq_event_exchange, set to that virtual host")
	}
	if hashes(x) {
		e.note(label("exchange", x.Name, in.VHost), "will place keys in other queues in RabbitMQ, so drain its queues before you move")
	}
	e.checkArguments("exchange", x.Name, in.VHost, x.Arguments)
	e.noteIgnored(label("exchange", x.Name, in.VHost), x.Arguments)
}

func (e *Export) exchange(in admin.In[spec.Exchange]) (_ exchange, listed bool) {
	member, ok := e.covers(in.VHost)
	x := in.Spec
	return exchange{x.Name, member, x.Type, new(schema.Flag(x.Durable)), schema.Flag(x.AutoDelete), schema.Flag(x.Internal), x.Arguments}, ok
}

// queue does not list one that RabbitMQ must not see, but adds it to own.
func (e *Export) queue(in admin.In[spec.Queue]) (_ queue, listed bool) {
	member, ok := e.covers(in.VHost)
	if !ok {
		return queue{}, false
	}
	q := in.Spec
	// These are only part of a session. Imported, they would tell a client that it has
	// all its subscriptions, and a shared subscription's would fill with nobody to read it.
	if q.ForMQTT() {
		if len(e.mqtt) == 0 {
			e.note("MQTT's sessions", "are left out with their queues, so their clients must subscribe again; a backup has them")
		}
		e.mqtt[[2]string{in.VHost, q.Name}] = true
		return queue{}, false
	}
	if _, named := q.Arguments.Get(argQueueType); !named { // or it would take the default of where it is imported
		q.Arguments = q.Arguments.With(argQueueType, field.String(classic))
	}
	e.checkArguments("queue", q.Name, in.VHost, q.Arguments)
	out := queue{Name: q.Name, VHost: member, Durable: &q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive, Arguments: q.Arguments.Sorted()}
	// RabbitMQ would make a queue that parks an ordinary one, which its owner could not then declare.
	if q.Exclusive || strings.HasPrefix(q.Name, reservedPrefix) {
		e.hidden[[2]string{in.VHost, q.Name}] = true
		e.own.Queues = append(e.own.Queues, out)
		e.note(label("queue", q.Name, in.VHost), "is exclusive or server-named, so it and its bindings will not be in RabbitMQ")
		return queue{}, false
	}
	if when, _ := q.Arguments.Get("x-auto-delete-when"); string(when.Data) == string(spec.Drained) {
		e.note(label("queue", q.Name, in.VHost), "will go with its last consumer in RabbitMQ, drained or not")
	}
	kind, _ := q.Arguments.Get(argQueueType)
	if limit, ok := q.Arguments.Get(argDeliveryLimit); ok && string(kind.Data) != "quorum" { // RabbitMQ would refuse the queue
		out.Arguments, out.OwnArguments = out.Arguments.Without(argDeliveryLimit), out.OwnArguments.Append(argDeliveryLimit, limit)
		e.note(label("queue", q.Name, in.VHost), "is classic, so it will lack %s in RabbitMQ", argDeliveryLimit)
	}
	e.noteIgnored(label("queue", q.Name, in.VHost), q.Arguments)
	return out, true
}

func (e *Export) noteIgnored(what string, arguments field.Table) {
	for _, name := range ignoredArguments {
		if _, ok := arguments.Get(name); ok {
			e.note(what, "has %s, which will have no effect in RabbitMQ", name)
		}
	}
}

func (e *Export) binding(in admin.In[spec.Binding]) (_ binding, listed bool) {
	member, ok := e.covers(in.VHost)
	b := in.Spec
	if !ok || !b.ToExchange && e.mqtt[[2]string{in.VHost, b.Destination}] {
		return binding{}, false
	}
	e.checkArguments("a binding of", b.Destination, in.VHost, b.Arguments)
	out := binding{Source: b.Source, VHost: member, Destination: b.Destination, To: destinationType(b.DestinationKind()), Key: b.Key, Arguments: b.Arguments}
	if !b.ToExchange && e.hidden[[2]string{in.VHost, b.Destination}] {
		e.own.Bindings = append(e.own.Bindings, out)
		return binding{}, false
	}
	return out, true
}

// checkArguments notes each argument that would not come back from JSON as an equal value.
func (e *Export) checkArguments(kind, name, vhost string, arguments field.Table) {
	if len(arguments) == 0 {
		return
	}
	var back field.Table
	text, _ := arguments.MarshalJSON()
	_ = back.UnmarshalJSON(text) // if it fails, none comes back
	for key, value := range arguments.All() {
		if got, _ := back.Get(string(key)); !field.Equal(got, value) {
			e.note(label(kind, name, vhost), "has the argument %s, a %s that JSON cannot hold exactly", fault.Quote(key), value.TypeName())
		}
	}
}
