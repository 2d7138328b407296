package amqp10

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// This file is the requests about bindings. A binding's address has its ends, its key, and a hash of its arguments:
//
//	/bindings/src=orders;dstq=billing;key=eu.%2A;args=

func (c *connection) bind(body amqp10.Value) error {
	var b spec.Binding
	var exchange string
	texts := map[string]*string{"source": &b.Source, "destination_queue": &b.Destination, "destination_exchange": &exchange, "binding_key": &b.Key}
	if err := (form{texts: texts, arguments: &b.Arguments}).read(body); err != nil {
		return err
	}
	if b.Destination == "" {
		b.Destination, b.ToExchange = exchange, true
	}
	return c.scope().Bind(b)
}

// parseBinding reads a query, or the last part of an address. Only in the former is a plus a space.
func parseBinding(text, separator string, unescape func(string) (string, error)) (b spec.Binding, hash string, err error) {
	into := map[string]*string{"src": &b.Source, "dstq": &b.Destination, "dste": &b.Destination, "key": &b.Key, "args": &hash}
	for part := range strings.SplitSeq(text, separator) {
		name, escaped, _ := strings.Cut(part, "=")
		value, err := unescape(escaped)
		if into[name] == nil || err != nil || len(value) > spec.MaxNameSize {
			return b, "", badRequest("%s is not src, dstq, dste, key or args, with a value that is percent-encoded", fault.Quote(clip(part)))
		}
		*into[name], b.ToExchange = value, b.ToExchange || name == "dste"
	}
	if b.Source == "" || b.Destination == "" {
		return b, "", badRequest("a binding needs src, and dstq or dste")
	}
	return b, hash, nil
}

func hashOf(arguments field.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	sum := sha256.Sum256(arguments.Sorted())
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

func (c *connection) unbind(address string) error {
	b, hash, err := parseBinding(address, ";", url.PathUnescape)
	if err != nil {
		return err
	}
	if hash != "" {
		like, err := c.scope().BindingsLike(b)
		i := slices.IndexFunc(like, func(other spec.Binding) bool { return hashOf(other.Arguments) == hash })
		if i < 0 {
			return err
		}
		b = like[i]
	}
	return c.scope().Unbind(b)
}

func (c *connection) getBindings(query string) (response, error) {
	b, _, err := parseBinding(query, "&", url.QueryUnescape)
	if err != nil {
		return response{}, err
	}
	like, err := c.scope().BindingsLike(b)
	body, list := amqp10.Begin(nil, amqp10.CodeList8)
	for _, b := range like {
		kind, o := string(b.DestinationKind()), newObject(body)
		o.text("source", b.Source)
		o.text("destination_"+kind, b.Destination)
		o.text("binding_key", b.Key)
		o.arguments(b.Arguments)
		o.text("location", fmt.Sprintf("/bindings/src=%s;dst%s=%s;key=%s;args=%s",
			amqp10.Escape(b.Source), kind[:1], amqp10.Escape(b.Destination), amqp10.Escape(b.Key), hashOf(b.Arguments)))
		body = o.end()
		list.Count++
	}
	return response{statusOK, list.End(body)}, err
}
