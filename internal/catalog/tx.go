package catalog

import "database/sql"

// A Tx gathers one change. After its first error it does nothing more, and
// [Catalog.Change] returns that error. Removing a row removes those that refer to it.
type Tx struct {
	tx  *sql.Tx
	err error
}

// exec returns the id of the row that it inserted, if any.
func (t *Tx) exec(statement string, args ...any) (id int64) {
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = t.tx.Exec(statement, args...); t.err == nil {
		id, t.err = result.LastInsertId()
	}
	return id
}

// AddVHost returns the new row's id, as each Add does.
func (t *Tx) AddVHost(name string) int64 {
	return t.exec("INSERT INTO vhosts (name) VALUES (?)", name)
}

// AddExchange adds an exchange.
func (t *Tx) AddExchange(r Exchange) int64 {
	return t.exec("INSERT INTO exchanges (vhost, name, type, auto_delete, internal, arguments) VALUES (?, ?, ?, ?, ?, ?)",
		r.VHost, r.Name, r.Type, r.AutoDelete, r.Internal, r.Arguments)
}

// AddQueue adds a queue.
func (t *Tx) AddQueue(r Queue) int64 {
	return t.exec("INSERT INTO queues (vhost, name, exclusive, auto_delete_when, arguments) VALUES (?, ?, ?, ?, ?)",
		r.VHost, r.Name, r.Exclusive, r.AutoDeleteWhen, r.Arguments)
}

// AddBinding adds a binding.
func (t *Tx) AddBinding(r Binding) int64 {
	return t.exec("INSERT INTO bindings (source, to_queue, to_exchange, key, arguments) VALUES (?, nullif(?, 0), nullif(?, 0), ?, ?)",
		r.Source, r.ToQueue, r.ToExchange, r.Key, r.Arguments)
}

// RemoveVHost removes a virtual host.
func (t *Tx) RemoveVHost(id int64) { t.exec("DELETE FROM vhosts WHERE id = ?", id) }

// RemoveExchange removes an exchange.
func (t *Tx) RemoveExchange(id int64) { t.exec("DELETE FROM exchanges WHERE id = ?", id) }

// RemoveQueue removes a queue.
func (t *Tx) RemoveQueue(id int64) { t.exec("DELETE FROM queues WHERE id = ?", id) }

// RemoveBinding removes a binding.
func (t *Tx) RemoveBinding(id int64) { t.exec("DELETE FROM bindings WHERE id = ?", id) }

// SetUnusedSince records when a queue was last used.
func (t *Tx) SetUnusedSince(queue, unixMilli int64) {
	t.exec("UPDATE queues SET unused_since = ? WHERE id = ?", unixMilli, queue)
}

// ClearUnusedSince forgets when every queue was last used.
func (t *Tx) ClearUnusedSince() { t.exec("UPDATE queues SET unused_since = 0 WHERE unused_since <> 0") }

// PutUser adds a user, or changes one and keeps its permissions.
func (t *Tx) PutUser(r User) {
	t.exec(`INSERT INTO users (name, password_hash, tags) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET password_hash = excluded.password_hash, tags = excluded.tags`, r.Name, r.PasswordHash, r.Tags)
}

// RemoveUser removes a user.
func (t *Tx) RemoveUser(name string) { t.exec("DELETE FROM users WHERE name = ?", name) }

// PutPermission adds or replaces a permission.
func (t *Tx) PutPermission(r Permission) {
	t.exec("REPLACE INTO permissions (user, vhost, configure, write, read) VALUES (?, ?, ?, ?, ?)",
		r.User, r.VHost, r.Configure, r.Write, r.Read)
}

// RemovePermission removes a permission.
func (t *Tx) RemovePermission(user string, vhost int64) {
	t.exec("DELETE FROM permissions WHERE user = ? AND vhost = ?", user, vhost)
}

// PutTopicPermission adds or replaces a topic permission.
func (t *Tx) PutTopicPermission(r TopicPermission) {
	t.exec("REPLACE INTO topic_permissions (user, vhost, exchange, write, read) VALUES (?, ?, ?, ?, ?)",
		r.User, r.VHost, r.Exchange, r.Write, r.Read)
}

// Fail abandons the change if err is not nil.
func (t *Tx) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}
