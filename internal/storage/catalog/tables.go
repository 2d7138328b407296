package catalog

import (
	"database/sql/driver"
	"slices"
	"strings"
)

// A table holds the SQL for one table of schema.sql.
type table struct {
	name      string
	selectAll string // yields the rowid, the columns and the checksum
	put       string // takes the columns and the checksum
}

// newTable takes lists of columns, without the checksum. A put updates the row
// that has its key, and with no key only inserts. It does not use REPLACE, which
// deletes that row first and so cascades to those that refer to it.
func newTable(name, key, columns string) *table {
	columns += ", checksum"
	put := "INSERT INTO " + name + " (" + columns + ") VALUES (?" + strings.Repeat(", ?", strings.Count(columns, ",")) + ")"
	if key != "" {
		var updates []string
		for column := range strings.SplitSeq(columns, ", ") {
			if !slices.Contains(strings.Split(key, ", "), column) {
				updates = append(updates, column+" = excluded."+column)
			}
		}
		put += " ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(updates, ", ")
	}
	return &table{name: name, selectAll: "SELECT rowid, " + columns + " FROM " + name, put: put}
}

// A row gives its table, and a pointer to the field of each column, in the table's order.
type row interface {
	columns() (*table, []any)
}

var stateTable = newTable("state", "",
	"revision, last_id, last_log_id, clock_time, clock_offset, provisional_guest, layout")

func (r *state) columns() (*table, []any) {
	return stateTable, []any{&r.revision, &r.last.id, &r.last.logID, &r.clock.Time, &r.clock.Offset, &r.provisionalGuest, &r.layout}
}

var vhostTable = newTable("vhosts", "id", "id, name")

func (r *VHost) columns() (*table, []any) {
	return vhostTable, []any{&r.ID, &r.Name}
}

var exchangeTable = newTable("exchanges", "id",
	"id, vhost, name, type, durable, auto_delete, internal, arguments, delay_log, in_grace, was_bound")

func (r *Exchange) columns() (*table, []any) {
	return exchangeTable, []any{
		&r.ID, &r.VHost, &r.Name, &r.Type, &r.Durable, &r.AutoDelete, &r.Internal, &r.Arguments,
		&r.DelayLog, &r.InGrace, &r.WasBound,
	}
}

var queueTable = newTable("queues", "id",
	"id, vhost, name, on_owner_exit, auto_delete_when, arguments, unused_since, in_grace, token_salt, token_hash, earlier_ttls")

func (r *Queue) columns() (*table, []any) {
	return queueTable, []any{
		&r.ID, &r.VHost, &r.Name, &r.OnOwnerExit, &r.AutoDeleteWhen, &r.Arguments, (*addend)(&r.UnusedSince),
		&r.InGrace, &r.TokenSalt, &r.TokenHash, &r.EarlierTTLs,
	}
}

var bindingTable = newTable("bindings", "id", "id, source, to_queue, to_exchange, key, arguments")

func (r *Binding) columns() (*table, []any) {
	return bindingTable, []any{&r.ID, &r.Source, (*optionalID)(&r.ToQueue), (*optionalID)(&r.ToExchange), &r.Key, &r.Arguments}
}

var userTable = newTable("users", "name", "name, password_hash, tags")

func (r *User) columns() (*table, []any) {
	return userTable, []any{&r.Name, &r.PasswordHash, &r.Tags}
}

var permissionTable = newTable("permissions", "user, vhost", "user, vhost, configure, write, read")

func (r *Permission) columns() (*table, []any) {
	return permissionTable, []any{&r.User, &r.VHost, &r.Configure, &r.Write, &r.Read}
}

var topicPermissionTable = newTable("topic_permissions", "user, vhost, exchange", "user, vhost, exchange, write, read")

func (r *TopicPermission) columns() (*table, []any) {
	return topicPermissionTable, []any{&r.User, &r.VHost, &r.Exchange, &r.Write, &r.Read}
}

var parameterTable = newTable("parameters", "", "vhost, user, component, name, value")

func (r *Parameter) columns() (*table, []any) {
	return parameterTable, []any{(*optionalID)(&r.VHost), (*optionalName)(&r.User), &r.Component, &r.Name, &r.Value}
}

const eventColumns = "number, id, time, vhost_id, vhost, kind, name, action, rule, connection, user, messages, via, address"

var eventTable = newTable("events", "number", eventColumns)

func (r *Event) columns() (*table, []any) {
	return eventTable, []any{
		&r.Number, &r.ID, &r.Time, &r.VHostID, &r.VHost, &r.Kind, &r.Name, &r.Action, &r.Rule, &r.Connection, &r.User, &r.Messages,
		&r.Via, &r.Address,
	}
}

var auditTable = newTable("audit", "number", eventColumns+", details, count, since, unlogged")

func (r *AuditRecord) columns() (*table, []any) {
	_, fields := r.Event.columns()
	return auditTable, append(fields, &r.Details, &r.Count, &r.Since, &r.Unlogged)
}

// An optionalName is NULL in place of "".
type optionalName string

func (name *optionalName) Value() (driver.Value, error) {
	if *name == "" {
		return nil, nil
	}
	return string(*name), nil
}

func (name *optionalName) Scan(value any) error {
	text, _ := value.(string) // any other type fails the checksum
	*name = optionalName(text)
	return nil
}

// An addend is added to its row's checksum, so that SQL can change both.
type addend int64

// An optionalID is NULL in place of 0.
type optionalID int64

func (id *optionalID) Value() (driver.Value, error) {
	if *id == 0 {
		return nil, nil
	}
	return int64(*id), nil
}

func (id *optionalID) Scan(value any) error {
	n, _ := value.(int64) // any other type fails the checksum
	*id = optionalID(n)
	return nil
}
