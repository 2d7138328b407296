package schema

import (
	"time"

	"github.com/leveret-mq/leveret/internal/core/spec"
)

// An Event is a row of /api/events.
type Event struct {
	ID         uint64    `json:"id"`
	Time       time.Time `json:"time"`
	VHost      string    `json:"vhost"`
	Kind       spec.Kind `json:"kind"`
	Name       string    `json:"name"`
	Action     string    `json:"action"`
	Rule       string    `json:"rule"`
	Connection string    `json:"connection,omitempty"`
	User       string    `json:"user,omitempty"`
	Via        spec.Via  `json:"via,omitempty"`
	Address    string    `json:"address,omitempty"`
	Messages   int       `json:"messages,omitempty"`
	Reason     string    `json:"reason"`

	// Of a record of the audit trail. Count and Since are there if it stands for several actions.
	Audit   bool      `json:"audit,omitempty"`
	Details string    `json:"details,omitempty"`
	Count   int       `json:"count,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}
