package admin

import (
	"encoding/json"

	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/bridges"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Definitions are all that an operator sets up, or a part of it.
type Definitions struct {
	VHosts           []VHostDefinition
	Users            []UserDefinition
	Permissions      []PermissionDefinition
	TopicPermissions []TopicPermissionDefinition
	Globals          map[string]json.RawMessage
	VHostQuotas      map[string]spec.Quotas // added to those that are set
	UserQuotas       map[string]spec.Quotas
	Policies         []spec.Policy
	Bridges          []bridges.Definition // an export leaves them to [Admin.BridgeParameters]
	Exchanges        []In[spec.Exchange]
	Queues           []In[spec.Queue]
	Bindings         []In[spec.Binding]
}

// In places an object in a virtual host.
type In[Spec any] struct {
	VHost string
	Spec  Spec
}

// A VHostDefinition is a virtual host.
type VHostDefinition struct {
	Name string
	// Options replace those that it has, unless nil.
	Options *spec.VHostOptions
	// KeepProtection leaves Options.Protected as the virtual host has it.
	KeepProtection bool
	// Creator, if not empty, is a user who gets every right in it if it is new.
	Creator string
}

// A UserDefinition is a user. It replaces the password and tags of one that exists.
type UserDefinition struct {
	Name string
	Hash auth.Hash
	Tags []string
}

// A PermissionDefinition is what a user may do in a virtual host.
type PermissionDefinition struct {
	User, VHost string
	Patterns    auth.Patterns
}

// A TopicPermissionDefinition is the keys that a user may write and read on a topic exchange.
type TopicPermissionDefinition struct{ User, VHost, Exchange, Write, Read string }
