// Package definitions reads and writes RabbitMQ's definitions files, those of a
// whole broker and those of one virtual host. It calls broker, which decides
// what can be taken, and budget and schema. It has no locks.
package definitions

import (
	"encoding/json"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/management/schema"
)

// The types here are the file's. A member tagged need must be there. One tagged
// lax is one that RabbitMQ does not read, so it may hold anything. What RabbitMQ
// would refuse or misread is in members whose names start with "leveret".

// A Document is a definitions file.
type Document struct {
	RabbitVersion   string `json:"rabbit_version" lax:""`
	RabbitMQVersion string `json:"rabbitmq_version" lax:""`
	ProductName     string `json:"product_name" lax:""`
	ProductVersion  string `json:"product_version" lax:""`
	Format          string `json:"rabbitmq_definition_format" lax:""`
	Explanation     string `json:"explanation,omitempty" lax:""`
	ClusterName     string `json:"original_cluster_name,omitempty" lax:""`

	// Of a file for one virtual host.
	VHostName   string        `json:"original_vhost_name,omitempty"`
	Description string        `json:"description,omitempty" lax:""`
	Metadata    *metadata     `json:"metadata,omitempty" lax:""`
	Limits      schema.Limits `json:"limits,omitempty" lax:""`

	// Of a file for a whole broker.
	Users            []User            `json:"users,omitzero"`
	VHosts           []vhost           `json:"vhosts,omitzero"`
	Permissions      []permission      `json:"permissions,omitzero"`
	TopicPermissions []topicPermission `json:"topic_permissions,omitzero"`
	Globals          []global          `json:"global_parameters,omitzero"`

	Parameters []parameter `json:"parameters"`
	Policies   []policy    `json:"policies"`

	// An Export writes the rest one item at a time, after it has encoded the others without them.
	Queues    []queue    `json:"queues,omitzero"`
	Exchanges []exchange `json:"exchanges,omitzero"`
	Bindings  []binding  `json:"bindings,omitzero"`

	Own own `json:"leveret,omitzero"`
}

type own struct {
	Notes      []string    `json:"notes,omitempty"` // what will differ in RabbitMQ
	Parameters []parameter `json:"parameters,omitempty"`
	Policies   []policy    `json:"policies,omitempty"`
	Queues     []queue     `json:"queues,omitempty"`
	Bindings   []binding   `json:"bindings,omitempty"`
}

type vhost struct {
	Name             string        `json:"name" need:""`
	Description      string        `json:"description"`
	Tags             schema.Tags   `json:"tags"`
	DefaultQueueType string        `json:"default_queue_type,omitempty" lax:""`
	Metadata         *metadata     `json:"metadata"`
	Limits           schema.Limits `json:"limits,omitempty" lax:""`
	Tracing          schema.Flag   `json:"tracing,omitempty"`
}

// In metadata, nil is a member that is left out.
type metadata struct {
	Description      *string     `json:"description"`
	Tags             schema.Tags `json:"tags"`
	DefaultQueueType string      `json:"default_queue_type,omitempty"`
	Protected        *bool       `json:"protected_from_deletion,omitempty"`
}

type permission struct {
	User      string `json:"user" need:""`
	VHost     string `json:"vhost" need:""`
	Configure string `json:"configure" need:""`
	Write     string `json:"write" need:""`
	Read      string `json:"read" need:""`
}

type topicPermission struct {
	User     string `json:"user" need:""`
	VHost    string `json:"vhost" need:""`
	Exchange string `json:"exchange" need:""`
	Write    string `json:"write" need:""`
	Read     string `json:"read" need:""`
}

type global struct {
	Name  string          `json:"name" need:""`
	Value json.RawMessage `json:"value" need:""`
}

// The components of parameters that Leveret has, beside those of shovels and federation.
const (
	operatorPolicy = "operator_policy"
	vhostLimits    = "vhost-limits"
)

type parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component" need:""`
	Name      string          `json:"name" need:""`
	Value     json.RawMessage `json:"value" need:""`
	Owner     string          `json:"leveret_owner,omitempty"` // of a shovel or an upstream
}

type policy struct {
	VHost      string      `json:"vhost,omitempty"`
	Name       string      `json:"name" need:""`
	Pattern    string      `json:"pattern" need:""`
	ApplyTo    string      `json:"apply-to"`
	Priority   int64       `json:"priority"`
	Definition field.Table `json:"definition" need:""`
	OwnKeys    field.Table `json:"leveret_definition,omitempty"`
}

// operatorValue is the value of an operator policy's parameter.
type operatorValue struct {
	Pattern    string      `json:"pattern" need:""`
	ApplyTo    string      `json:"apply-to"`
	Priority   int64       `json:"priority"`
	Definition field.Table `json:"definition" need:""`
}

type queue struct {
	Name         string      `json:"name" need:""`
	VHost        string      `json:"vhost,omitempty"`
	Type         string      `json:"type,omitempty" lax:""`
	Durable      *bool       `json:"durable"` // true if left out
	AutoDelete   bool        `json:"auto_delete"`
	Exclusive    bool        `json:"exclusive,omitempty" lax:""`
	Arguments    field.Table `json:"arguments"`
	OwnArguments field.Table `json:"leveret_arguments,omitempty"`
}

type exchange struct {
	Name       string       `json:"name" need:""`
	VHost      string       `json:"vhost,omitempty"`
	Type       string       `json:"type" need:""`
	Durable    *schema.Flag `json:"durable"` // true if left out
	AutoDelete schema.Flag  `json:"auto_delete"`
	Internal   schema.Flag  `json:"internal"`
	Arguments  field.Table  `json:"arguments"`
}

type binding struct {
	Source      string          `json:"source" need:""`
	VHost       string          `json:"vhost,omitempty"`
	Destination string          `json:"destination" need:""`
	To          destinationType `json:"destination_type" need:""`
	Key         string          `json:"routing_key"`
	Arguments   field.Table     `json:"arguments"`
	ID          string          `json:"properties_key,omitempty" lax:""` // follows from the rest
}

// A destinationType is a kind that a binding can lead to.
type destinationType spec.Kind

func (t *destinationType) UnmarshalText(text []byte) error {
	kind := spec.Kind(text)
	if kind != spec.KindQueue && kind != spec.KindExchange {
		return errors.New(`expected "queue" or "exchange"`)
	}
	*t = destinationType(kind)
	return nil
}

func (b *binding) toExchange() bool { return spec.Kind(b.To) == spec.KindExchange }
