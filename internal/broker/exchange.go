package broker

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/catalog"
	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/field"
	"github.com/leveret-mq/leveret/internal/route"
)

const argAlternate = "alternate-exchange"

var errDefaultExchange = fault.New(fault.AccessRefused, "operation not permitted on the default exchange")

// An ExchangeSpec is what an exchange is declared with.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     field.Table
}

// An Exchange routes messages along its bindings.
type Exchange struct {
	node
	kind                          route.Kind
	durable, autoDelete, internal bool
	arguments                     field.Table
	alternate                     string
	hasAlternate                  bool

	table    route.Table[*node] // nil for the default exchange; under VHost.mu
	outgoing map[bindingKey]*binding
}

func newExchange(kind route.Kind, spec ExchangeSpec) (*Exchange, error) {
	x := &Exchange{
		kind: kind, durable: spec.Durable, autoDelete: spec.AutoDelete, internal: spec.Internal,
		arguments: slices.Clone(spec.Arguments), outgoing: map[bindingKey]*binding{},
	}
	x.node = node{name: spec.Name, exchange: x}
	alternate, _ := spec.Arguments.Get(argAlternate)
	x.alternate, x.hasAlternate = alternate.AsString()
	var err error
	x.table, err = route.New(kind, x.arguments, (*node).identity)
	return x, err
}

// DeclareExchange makes an exchange, or checks that the one there is equivalent.
func (c *Connection) DeclareExchange(v *VHost, spec ExchangeSpec) error {
	c.Apply()
	kind, ok := route.ParseKind(spec.Type)
	if !ok {
		return fault.New(fault.PreconditionFailed, "unknown exchange type %s", fault.Quote(spec.Type))
	}
	if spec.Name == "" {
		return errDefaultExchange
	}
	if err := c.allow(v, auth.Configure, "exchange", spec.Name); err != nil {
		return err
	}
	return v.change(func() error {
		if x := v.exchanges[spec.Name]; x != nil {
			return x.checkEquivalent(v, spec)
		}
		return c.createExchange(v, kind, spec)
	})
}

func (c *Connection) createExchange(v *VHost, kind route.Kind, spec ExchangeSpec) error {
	if err := checkUnreserved("exchange", spec.Name); err != nil {
		return err
	}
	if err := v.broker.admitDefinition("exchange", spec.Arguments); err != nil {
		return err
	}
	x, err := newExchange(kind, spec)
	if err != nil {
		return err
	}
	if value, ok := spec.Arguments.Get(argAlternate); ok {
		if !x.hasAlternate {
			return wrongType(value, argAlternate, v.label("exchange", x.name))
		}
		if err := c.allowFlow(v, "exchange", x.name, "exchange", x.alternate); err != nil {
			return err
		}
	}
	if x.durable {
		row := catalog.Exchange{VHost: v.id, Name: x.name, Type: string(kind), AutoDelete: x.autoDelete, Internal: x.internal, Arguments: x.arguments}
		if err := v.broker.record(func(tx *catalog.Tx) { x.id = tx.AddExchange(row) }); err != nil {
			return err
		}
	}
	v.publishChange(func() { v.exchanges[x.name] = x })
	return nil
}

func (x *Exchange) checkEquivalent(v *VHost, spec ExchangeSpec) error {
	label := func() string { return v.label("exchange", x.name) }
	return cmp.Or(
		sameText(label, "type", spec.Type, string(x.kind)),
		sameFlag(label, "durable", spec.Durable, x.durable),
		sameFlag(label, "auto_delete", spec.AutoDelete, x.autoDelete),
		sameFlag(label, "internal", spec.Internal, x.internal),
		sameArgument(label, argAlternate, spec.Arguments, x.arguments),
	)
}

func sameText(label func() string, name, received, current string) error {
	if received == current {
		return nil
	}
	return inequivalent(label(), name, fault.Quote(received), fault.Quote(current))
}

func sameFlag(label func() string, name string, received, current bool) error {
	return sameText(label, name, strconv.FormatBool(received), strconv.FormatBool(current))
}

// InspectExchange is a passive declare.
func (c *Connection) InspectExchange(v *VHost, name string) error {
	c.Apply()
	if name == "" {
		return errDefaultExchange
	}
	if err := c.allowAny(v, "exchange", name); err != nil {
		return err
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.exchanges[name] == nil {
		return v.notFound("exchange", name)
	}
	return nil
}

// DeleteExchange deletes an exchange, if it exists.
func (c *Connection) DeleteExchange(v *VHost, name string, ifUnused bool) error {
	c.Apply()
	defer c.fx.Run()
	switch {
	case name == "":
		return errDefaultExchange
	case strings.HasPrefix(name, reservedPrefix):
		return fault.New(fault.AccessRefused, "deletion of system %s not allowed", v.label("exchange", name))
	}
	if err := c.allow(v, auth.Configure, "exchange", name); err != nil {
		return err
	}
	return v.change(func() error {
		x := v.exchanges[name]
		if x == nil {
			return nil
		}
		if ifUnused && len(x.outgoing) > 0 {
			return fault.New(fault.PreconditionFailed, "%s in use", v.label("exchange", name))
		}
		r := v.newRemoval()
		r.takeExchange(x)
		return r.commit(&c.fx)
	})
}
