package schema

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The states of a message that was found.
const (
	StateReady   = "ready"
	StateUnacked = "unacked"
	StateDelayed = "delayed"
)

// A FoundMessage is one that a search found.
type FoundMessage struct {
	// Handle names it to the routes that read, move, republish and delete it.
	Handle  string     `json:"handle"`
	State   string     `json:"state"`
	Arrived time.Time  `json:"arrived"`
	Due     *time.Time `json:"due,omitempty"` // if it waits for a time
	Message
}

// Searched is one step of a search.
type Searched struct {
	Messages []FoundMessage `json:"messages"`
	Examined int            `json:"examined"`      // in this step
	Total    int            `json:"message_count"` // that the search may have to examine
	// Unreadable messages were passed over, because of the damage.
	Unreadable int    `json:"unreadable,omitempty"`
	Damage     string `json:"damage,omitempty"`
	Next       string `json:"next_cursor,omitempty"`
}

// Handles name messages that a search found.
type Handles struct {
	Handles []string `json:"handles"`
}

// A MoveHandles asks to move them.
type MoveHandles struct {
	Handles  []string `json:"handles"`
	To       string   `json:"to"`
	ToOrigin Flag     `json:"to_origin"`
}

// A RepublishHandles asks to publish copies of them. Each keeps its own exchange or key, unless one is given.
type RepublishHandles struct {
	Handles  []string `json:"handles"`
	Exchange *string  `json:"exchange,omitempty"`
	Key      *string  `json:"routing_key,omitempty"`
}

// Handled is what became of the messages that handles named.
type Handled struct {
	Done int `json:"done"`
	Gone int `json:"gone"` // they were no longer where they had been found
	Stays
}

// Add adds the result of a later request.
func (h *Handled) Add(later Handled) {
	h.Done += later.Done
	h.Gone += later.Gone
	h.Stays.Add(later.Stays)
}

// SortHandles puts handles in the order in which their messages came. Each starts with that number, in hexadecimal.
func SortHandles(handles []string) {
	slices.SortFunc(handles, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.IndexByte(a, '-'), strings.IndexByte(b, '-')), cmp.Compare(a, b))
	})
}
