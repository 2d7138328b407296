package spec

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
)

// VHostOptions are what an operator sets on a virtual host.
type VHostOptions struct {
	Description      string   `json:"description,omitempty"`
	Tags             []string `json:"tags,omitempty"`
	DefaultQueueType string   `json:"default_queue_type,omitempty"` // classic if empty
	Protected        bool     `json:"protected_from_deletion,omitempty"`
}

// Check refuses a default queue type that there is not.
func (o *VHostOptions) Check() error {
	if !slices.Contains([]string{"", "undefined", Classic.String(), Quorum.String(), Stream.String()}, o.DefaultQueueType) {
		return fault.New(fault.PreconditionFailed, "default queue type %s is not one that Leveret has: classic, quorum or stream", fault.Quote(o.DefaultQueueType))
	}
	return nil
}

// WithDefaultType gives a declaration the default queue type, if it names none and can have it.
func (o *VHostOptions) WithDefaultType(q Queue) Queue {
	_, named := q.Arguments.Get(argQueueType)
	suits := q.Durable && !q.Exclusive && !q.AutoDelete && !IsServerName(q.Name)
	replicated := o.DefaultQueueType == Quorum.String() || o.DefaultQueueType == Stream.String()
	if replicated && !named && suits {
		q.Arguments = q.Arguments.With(argQueueType, field.String(o.DefaultQueueType))
	}
	return q
}
