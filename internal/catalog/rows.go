package catalog

import (
	"database/sql"
	"errors"
	"fmt"
)

// A VHost is a row of vhosts. schema.sql explains the columns of every row.
type VHost struct {
	ID   int64
	Name string
}

// An Exchange is a row of exchanges.
type Exchange struct {
	ID, VHost            int64
	Name, Type           string
	AutoDelete, Internal bool
	Arguments            []byte
}

// A Queue is a row of queues.
type Queue struct {
	ID, VHost      int64
	Name           string
	Exclusive      bool
	AutoDeleteWhen string
	Arguments      []byte
	UnusedSince    int64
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

// Definitions are all that the catalog holds.
type Definitions struct {
	VHosts           []VHost
	Exchanges        []Exchange
	Queues           []Queue
	Bindings         []Binding
	Users            []User
	Permissions      []Permission
	TopicPermissions []TopicPermission
	LastQueueID      int64
}

// Load reads the whole catalog.
func (c *Catalog) Load() (*Definitions, error) {
	var d Definitions
	err := errors.Join(
		load(c.db, &d.VHosts, "SELECT id, name FROM vhosts", func(r *VHost) []any {
			return []any{&r.ID, &r.Name}
		}),
		load(c.db, &d.Exchanges, "SELECT id, vhost, name, type, auto_delete, internal, arguments FROM exchanges", func(r *Exchange) []any {
			return []any{&r.ID, &r.VHost, &r.Name, &r.Type, &r.AutoDelete, &r.Internal, &r.Arguments}
		}),
		load(c.db, &d.Queues, "SELECT id, vhost, name, exclusive, auto_delete_when, arguments, unused_since FROM queues", func(r *Queue) []any {
			return []any{&r.ID, &r.VHost, &r.Name, &r.Exclusive, &r.AutoDeleteWhen, &r.Arguments, &r.UnusedSince}
		}),
		load(c.db, &d.Bindings, "SELECT id, source, ifnull(to_queue, 0), ifnull(to_exchange, 0), key, arguments FROM bindings", func(r *Binding) []any {
			return []any{&r.ID, &r.Source, &r.ToQueue, &r.ToExchange, &r.Key, &r.Arguments}
		}),
		load(c.db, &d.Users, "SELECT name, password_hash, tags FROM users", func(r *User) []any {
			return []any{&r.Name, &r.PasswordHash, &r.Tags}
		}),
		load(c.db, &d.Permissions, "SELECT user, vhost, configure, write, read FROM permissions", func(r *Permission) []any {
			return []any{&r.User, &r.VHost, &r.Configure, &r.Write, &r.Read}
		}),
		load(c.db, &d.TopicPermissions, "SELECT user, vhost, exchange, write, read FROM topic_permissions", func(r *TopicPermission) []any {
			return []any{&r.User, &r.VHost, &r.Exchange, &r.Write, &r.Read}
		}),
		c.db.QueryRow("SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = 'queues'").Scan(&d.LastQueueID),
	)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	return &d, nil
}

func load[Row any](db *sql.DB, into *[]Row, query string, columns func(*Row) []any) error {
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		var row Row
		err = rows.Scan(columns(&row)...)
		*into = append(*into, row)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}
