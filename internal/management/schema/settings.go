package schema

import (
	"encoding/json"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// A VHost is a row of /api/vhosts.
type VHost struct {
	Name string `json:"name"`
	VHostMetadata
	Metadata     VHostMetadata     `json:"metadata"`
	Protected    bool              `json:"protected_from_deletion"`
	Tracing      bool              `json:"tracing"`
	ClusterState map[string]string `json:"cluster_state"`
	Totals
	MessageStats *MessageStats `json:"message_stats,omitempty"`
}

// VHostMetadata is what an operator says about a virtual host.
type VHostMetadata struct {
	Description      string `json:"description"`
	Tags             Tags   `json:"tags"`
	DefaultQueueType string `json:"default_queue_type"`
}

// A VHostBody makes or changes a virtual host.
type VHostBody struct {
	Description      string `json:"description,omitempty"`
	Tags             Tags   `json:"tags,omitempty"`
	DefaultQueueType string `json:"default_queue_type,omitempty"`
	OlderQueueType   string `json:"defaultqueuetype,omitempty"` // RabbitMQ takes this spelling too
	Protected        *Flag  `json:"protected_from_deletion,omitempty"`
	Tracing          Flag   `json:"tracing,omitempty"`
}

// A Policy is a row of /api/policies or /api/operator-policies.
type Policy struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
	PolicyBody
}

// A PolicyBody makes or replaces a policy.
type PolicyBody struct {
	Pattern    string      `json:"pattern"`
	ApplyTo    string      `json:"apply-to,omitempty"`
	Definition field.Table `json:"definition"`
	Priority   Integer     `json:"priority"`
}

// A LimitSet is a row of /api/vhost-limits or /api/user-limits.
type LimitSet struct {
	VHost string `json:"vhost,omitempty"`
	User  string `json:"user,omitempty"`
	Value Limits `json:"value"`
}

// A LimitBody sets the limit that the path names.
type LimitBody struct {
	Value Integer `json:"value"`
}

// A Parameter is a row of /api/parameters.
type Parameter struct {
	VHost     string `json:"vhost"`
	Component string `json:"component"`
	Name      string `json:"name"`
	Value     any    `json:"value"`             // Limits, a PolicyBody or JSON, by the component
	Owner     string `json:"owner,omitempty"`   // of a shovel or an upstream
	Stopped   bool   `json:"stopped,omitempty"` // likewise, from a restore until it is started
}

// A GlobalParameter is a row of /api/global-parameters.
type GlobalParameter struct {
	Name string `json:"name"`
	ParameterBody
}

// A ParameterBody sets a parameter of either kind.
type ParameterBody struct {
	Value json.RawMessage `json:"value"`
}
