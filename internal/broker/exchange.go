package broker

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/auth"
	"github.com/leveret-mq/leveret/internal/catalog"
	"github.com/leveret-mq/leveret/internal/fault"
	"github.com/leveret-mq/leveret/internal/field"
	"github.com/leveret-mq/leveret/internal/meter"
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
	delays                        bool // it heeds x-delay
	arguments                     field.Table
	vhost                         *VHost
	intake                        meter.Shared

	// Under VHost.mu.
	table        route.Table[*node] // nil for the default exchange
	governance   Governance
	alternate    string
	hasAlternate bool
	graceTime    time.Duration

	outgoing map[bindingKey]*binding
}

func (v *VHost) newExchange(kind route.Kind, spec ExchangeSpec) (*Exchange, error) {
	x := &Exchange{
		vhost: v, kind: kind, durable: spec.Durable, autoDelete: spec.AutoDelete, internal: spec.Internal, delays: spec.Type == delayedType,
		arguments: slices.Clone(spec.Arguments), outgoing: map[bindingKey]*binding{},
	}
	x.node = node{name: spec.Name, exchange: x}
	var err error
	x.table, err = route.New(kind, x.arguments, (*node).identity)
	return x, err
}

// DeclareExchange makes an exchange, or checks that the one there is equivalent.
func (c *Connection) DeclareExchange(v *VHost, spec ExchangeSpec) error {
	c.Apply()
	kind, err := checkExchangeSpec(spec)
	if err != nil {
		return err
	}
	if err := c.allow(v, auth.Configure, "exchange", spec.Name); err != nil {
		return err
	}
	return v.change(func() error {
		if x := v.exchanges[spec.Name]; x != nil {
			if err = x.checkEquivalent(v, spec); err == nil {
				x.renewGrace()
			}
			return err
		}
		return c.createExchange(v, kind, spec)
	})
}

func checkExchangeSpec(spec ExchangeSpec) (route.Kind, error) {
	kind, err := routingKind(spec)
	if err == nil && spec.Name == "" {
		return "", errDefaultExchange
	}
	return kind, err
}

func (c *Connection) createExchange(v *VHost, kind route.Kind, spec ExchangeSpec) error {
	if err := checkUnreserved("exchange", spec.Name); err != nil {
		return err
	}
	x, err := v.draftExchange(kind, spec)
	if err != nil {
		return err
	}
	if alternate, ok := textArgument(spec.Arguments, argAlternate); ok {
		if err := c.allowFlow(v, "exchange", x.name, "exchange", alternate); err != nil {
			return err
		}
	}
	if x.durable {
		if err := v.broker.record(x.record); err != nil {
			return err
		}
	}
	x.install()
	v.note(&x.node, Created, byDeclare, 0, &c.fx)
	return nil
}

func (v *VHost) draftExchange(kind route.Kind, spec ExchangeSpec) (*Exchange, error) {
	if err := v.broker.admitDefinition("exchange", spec.Arguments); err != nil {
		return nil, err
	}
	if value, ok := spec.Arguments.Get(argAlternate); ok && value.Type != 'S' {
		return nil, wrongType(value, argAlternate, v.label("exchange", spec.Name))
	}
	if err := checkGrace(spec.Arguments, spec.AutoDelete, func() string { return v.label("exchange", spec.Name) }); err != nil {
		return nil, err
	}
	return v.newExchange(kind, spec)
}

func exchangeRow(vhost int64, s ExchangeSpec) catalog.Exchange {
	return catalog.Exchange{VHost: vhost, Name: s.Name, Type: s.Type, AutoDelete: s.AutoDelete, Internal: s.Internal, Arguments: s.Arguments}
}

func (x *Exchange) record(tx *catalog.Tx) {
	if x.durable {
		x.id = tx.AddExchange(exchangeRow(x.vhost.id, x.spec()))
	}
}

func (x *Exchange) install() {
	x.govern(x.vhost.policies)
	x.vhost.publishChange(func() { x.vhost.exchanges[x.name] = x })
}

func (x *Exchange) checkEquivalent(v *VHost, spec ExchangeSpec) error {
	label := func() string { return v.label("exchange", x.name) }
	var sameKind error
	if x.delays {
		sameKind = sameArgument(label, argDelayedType, spec.Arguments, x.arguments)
	}
	return cmp.Or(
		sameText(label, "type", spec.Type, x.spec().Type),
		sameKind,
		sameFlag(label, "durable", spec.Durable, x.durable),
		sameFlag(label, "auto_delete", spec.AutoDelete, x.autoDelete),
		sameFlag(label, "internal", spec.Internal, x.internal),
		sameArgument(label, argAlternate, spec.Arguments, x.arguments),
		sameArgument(label, argGrace, spec.Arguments, x.arguments),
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
		r.takeExchange(x, byRequest)
		return r.commit(&c.fx)
	})
}
