package amqp10

import (
	"net/url"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file serves the requests with which RabbitMQ's clients declare queues, exchanges and bindings.

// The statuses of a reply, which are HTTP's.
const (
	statusOK, statusCreated, statusNoContent          = 200, 201, 204
	statusBadRequest, statusForbidden, statusNotFound = 400, 403, 404
	statusConflict, statusInternalError               = 409, 500
)

// A response is a status and an encoded value, which is null if it is nil.
type response struct {
	status int
	body   []byte
}

var noContent = response{status: statusNoContent}

func badRequest(format string, args ...any) error { return fault.New(fault.Malformed, format, args...) }

func (c *connection) serveRequest(method, target string, body amqp10.Value) response {
	r, err := c.route(method, target, body)
	if err == nil {
		return r
	}
	status := statusBadRequest
	switch kind := fault.Of(err).Kind; {
	case kind == fault.Internal:
		status = statusInternalError
	case kind == fault.AccessRefused:
		status = statusForbidden
	case kind == fault.NotFound && !strings.HasPrefix(target, "/bindings"):
		status = statusNotFound
	case kind == fault.PreconditionFailed && method == "PUT":
		status = statusConflict
	}
	return response{status, amqp10.AppendSized(nil, amqp10.CodeString8, fault.Of(err).Reason)}
}

func (c *connection) route(method, target string, body amqp10.Value) (response, error) {
	path, query, _ := strings.Cut(target, "?")
	var escaped string
	parts := strings.SplitN(path, "/", 4)
	if len(parts) > 2 && parts[1] != "auth" {
		escaped, parts[2] = parts[2], "NAME"
	}
	name, err := url.PathUnescape(escaped)
	if err != nil {
		return response{}, badRequest("%s is not percent-encoded", fault.Quote(clip(escaped)))
	}
	if len(parts) > 2 && parts[1] != "bindings" && (len(name) > spec.MaxNameSize || strings.ContainsAny(name, "\r\n")) {
		return response{}, badRequest("%v", spec.CheckName("queue or an exchange", name))
	}
	switch method + " " + strings.Join(parts, "/") {
	case "GET /queues/NAME":
		return c.getQueue(name)
	case "PUT /queues/NAME":
		return c.putQueue(name, body)
	case "DELETE /queues/NAME":
		return counted(c.scope().DeleteQueue(name, false, false))
	case "DELETE /queues/NAME/messages":
		return counted(c.scope().Purge(name))
	case "PUT /exchanges/NAME":
		return noContent, c.putExchange(name, body)
	case "DELETE /exchanges/NAME":
		return noContent, c.scope().DeleteExchange(name, false)
	case "POST /bindings":
		return noContent, c.bind(body)
	case "GET /bindings":
		return c.getBindings(query)
	case "DELETE /bindings/NAME":
		return noContent, c.unbind(escaped)
	case "PUT /auth/tokens":
		return noContent, c.renewToken(body)
	}
	return response{}, badRequest("there is no request %s", fault.Quote(clip(method+" "+path)))
}

// A form says where the entries of a request's map go.
type form struct {
	flags     map[string]*bool
	texts     map[string]*string
	arguments *field.Table
}

func (f form) read(body amqp10.Value) error {
	if body.Kind() != amqp10.KindMap {
		return badRequest("the request's body is not a map")
	}
	for key, v := range body.Entries() {
		name, _ := key.Text()
		text, ok := v.Text()
		switch flag, into := f.flags[string(name)], f.texts[string(name)]; {
		case flag != nil:
			*flag, ok = v.Unsigned() != 0, v.Kind() == amqp10.KindBool
		case into != nil:
			*into, ok = string(text), ok && len(text) <= spec.MaxNameSize
		case string(name) == "arguments":
			*f.arguments, ok = amqp10.TableOf(v)
		default:
			return badRequest("the request has no property %s", fault.Quote(clip(string(name))))
		}
		if !ok {
			return badRequest("the property %s has the wrong type, or is too large", fault.Quote(name))
		}
	}
	return nil
}

// An object is a map in a reply that is being written.
type object struct {
	b       []byte
	entries amqp10.Compound
}

func newObject(b []byte) *object {
	b, entries := amqp10.Begin(b, amqp10.CodeMap8)
	return &object{b, entries}
}

// key returns the output, for the value to be appended to.
func (o *object) key(name string) []byte { return o.entries.Key(o.b, amqp10.CodeString8, []byte(name)) }

func (o *object) text(name, text string) {
	o.b = amqp10.AppendSized(o.key(name), amqp10.CodeString8, text)
}

func (o *object) flag(name string, set bool) { o.b = amqp10.AppendBool(o.key(name), set) }

func (o *object) arguments(table field.Table) {
	o.b = amqp10.AppendTable(o.key("arguments"), amqp10.CodeString8, table)
}

func (o *object) end() []byte { return o.entries.End(o.b) }

func counted(messages int, err error) (response, error) {
	o := newObject(nil)
	o.b = amqp10.AppendUlong(o.key("message_count"), uint64(messages))
	return response{statusOK, o.end()}, err
}

func (c *connection) getQueue(name string) (response, error) {
	info, err := c.scope().InspectQueue(name)
	if err != nil {
		return response{}, err
	}
	return response{statusOK, c.describeQueue(info)}, nil
}

func (c *connection) putQueue(name string, body amqp10.Value) (response, error) {
	q := spec.Queue{Name: name, Durable: true}
	flags := map[string]*bool{"durable": &q.Durable, "exclusive": &q.Exclusive, "auto_delete": &q.AutoDelete}
	if err := (form{flags: flags, arguments: &q.Arguments}).read(body); err != nil {
		return response{}, err
	}
	if name == "" {
		return response{}, badRequest("declare queue with empty name not allowed")
	}
	status := statusOK
	if c.vhost.FindQueue(name) == nil {
		status = statusCreated
	}
	info, err := c.scope().DeclareQueue(q)
	if err != nil {
		return response{}, err
	}
	return response{status, c.describeQueue(info)}, nil
}

// describeQueue names one node, since any node serves any queue.
func (c *connection) describeQueue(info topology.QueueInfo) []byte {
	d := topology.QueueDetails{Type: spec.Classic.String(), Spec: spec.Queue{Exclusive: true, AutoDelete: true}} // a reply address
	if q := c.vhost.FindQueue(info.Name); q != nil {
		d = q.Details()
	}
	o := newObject(nil)
	o.text("name", info.Name)
	o.text("vhost", c.vhost.Name())
	o.text("type", d.Type)
	o.flag("durable", d.Spec.Durable)
	o.flag("auto_delete", d.Spec.AutoDelete)
	o.flag("exclusive", d.Spec.Exclusive)
	o.arguments(d.Spec.Arguments.With("x-queue-type", field.String(d.Type))) // as in RabbitMQ, whose Go client fails on an empty map
	o.text("leader", c.core.Node())
	o.b = amqp10.AppendTexts(o.key("replicas"), amqp10.CodeString8, c.core.Node())
	o.b = amqp10.AppendUlong(o.key("message_count"), uint64(info.Messages))
	o.b = amqp10.AppendUint(o.key("consumer_count"), uint32(info.Consumers))
	return o.end()
}

func (c *connection) putExchange(name string, body amqp10.Value) error {
	x := spec.Exchange{Name: name, Type: "direct", Durable: true}
	flags := map[string]*bool{"durable": &x.Durable, "auto_delete": &x.AutoDelete, "internal": &x.Internal}
	if err := (form{flags, map[string]*string{"type": &x.Type}, &x.Arguments}).read(body); err != nil {
		return err
	}
	if err := x.Check(); is(err, fault.PreconditionFailed) { // which conflicts with nothing
		return badRequest("%v", err)
	}
	return c.scope().DeclareExchange(x)
}

// renewToken leaves the old token in place if the new one is refused.
func (c *connection) renewToken(body amqp10.Value) error {
	if body.Kind() != amqp10.KindBinary && body.Kind() != amqp10.KindString {
		return badRequest("the request's body is not a token")
	}
	return c.core.UpdateSecret(string(body.Data))
}
