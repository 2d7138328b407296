package catalog

// A VHost is a row of vhosts. schema.sql explains the columns of every row.
type VHost struct {
	ID   int64
	Name string
}

// An Exchange is a row of exchanges.
type Exchange struct {
	ID, VHost                     int64
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     []byte
	DelayLog                      int64 // the id of its delayed messages in the store, from [IDs.NewLogID]; 0 if it delays none
	InGrace, WasBound             bool
}

// A Queue is a row of queues.
type Queue struct {
	ID, VHost            int64
	Name                 string
	OnOwnerExit          string // "park" or "keep" if it is exclusive, else ""
	AutoDeleteWhen       string
	Arguments            []byte
	UnusedSince          int64
	InGrace              bool
	TokenSalt, TokenHash []byte
	EarlierTTLs          []byte // opaque here, and may be empty
}

// A Binding is a row of bindings. One of ToQueue and ToExchange is 0.
type Binding struct {
	ID, Source, ToQueue, ToExchange int64
	Key                             string
	Arguments                       []byte
}

// A User is a row of users.
type User struct{ Name, PasswordHash, Tags string }

// A Permission is a row of permissions.
type Permission struct {
	User                   string
	VHost                  int64
	Configure, Write, Read string
}

// A TopicPermission is a row of topic_permissions.
type TopicPermission struct {
	User                  string
	VHost                 int64
	Exchange, Write, Read string
}

// A Parameter is a row of parameters. VHost may be 0 and User empty.
type Parameter struct {
	VHost                        int64
	User, Component, Name, Value string
}

// An Event is a row of events. It outlives its virtual host.
type Event struct {
	Number, ID                                        int64
	Time                                              int64 // in Unix nanoseconds
	VHostID                                           int64
	VHost, Kind, Name, Action, Rule, Connection, User string
	Messages                                          int64
	Via, Address                                      string
}

// An AuditRecord is a row of audit.
type AuditRecord struct {
	Event
	Details      string
	Count, Since int64
	Unlogged     bool
}

// A Clock is a saved reading of the broker's clock.
type Clock struct{ Time, Offset int64 }

// Definitions are all that the catalog holds.
type Definitions struct {
	VHosts           []VHost
	Exchanges        []Exchange
	Queues           []Queue
	Bindings         []Binding
	Users            []User
	Permissions      []Permission
	TopicPermissions []TopicPermission
	Parameters       []Parameter
	Events           []Event       // by Number
	Audit            []AuditRecord // by Number
	Clock            Clock
	ProvisionalGuest bool
	LastQueueID      int64 // the highest id that a queue or a delay log ever had

	lastID int64 // the same for other rows, so that [Rebuild] gives none out again
}

// A state is the one row of the table state. Every commit writes it.
type state struct {
	revision         int64    // grows by one with each Commit, and as told with each Apply
	last             counters // at least every id that was ever committed
	clock            Clock
	provisionalGuest bool
	layout           int64 // the checksum of the tables' definitions
}
