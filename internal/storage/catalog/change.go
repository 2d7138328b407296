package catalog

// A Change is a list of operations, which [Catalog.Commit] applies in order. It
// is plain data, and its zero value is empty. It shares the byte slices of its
// rows, which must stay as they are until it is committed.
//
// A Put inserts a row or replaces the one with its key, and keeps the rows that
// refer to it. A Remove removes those too, and does nothing if there is no such row.
type Change struct{ operations []operation }

func (c *Change) add(op operation) { c.operations = append(c.operations, op) }

// Empty reports whether the change has no operations. A nil one has none.
func (c *Change) Empty() bool { return c == nil || len(c.operations) == 0 }

// PutVHost puts a virtual host, by its ID.
func (c *Change) PutVHost(r VHost) { c.add(put{&r}) }

// PutExchange puts an exchange, by its ID.
func (c *Change) PutExchange(r Exchange) { c.add(put{&r}) }

// PutQueue puts a queue, by its ID.
func (c *Change) PutQueue(r Queue) { c.add(put{&r}) }

// PutBinding puts a binding, by its ID.
func (c *Change) PutBinding(r Binding) { c.add(put{&r}) }

// PutUser puts a user, by its Name.
func (c *Change) PutUser(r User) { c.add(put{&r}) }

// PutPermission puts a permission, by its User and VHost.
func (c *Change) PutPermission(r Permission) { c.add(put{&r}) }

// PutTopicPermission puts a topic permission, by its User, VHost and Exchange.
func (c *Change) PutTopicPermission(r TopicPermission) { c.add(put{&r}) }

// PutParameter puts a parameter, by all but its Value.
func (c *Change) PutParameter(r Parameter) {
	c.RemoveParameter(r) // its key may hold NULLs, which never conflict in SQL
	c.add(put{&r})
}

// PutEvent puts an event, by its Number.
func (c *Change) PutEvent(r Event) { c.add(put{&r}) }

// PutAuditRecord puts a record of the audit trail, by its Number.
func (c *Change) PutAuditRecord(r AuditRecord) { c.add(put{&r}) }

// RemoveVHost removes a virtual host.
func (c *Change) RemoveVHost(id int64) { c.add(removeVHost(id)) }

// RemoveExchange removes an exchange.
func (c *Change) RemoveExchange(id int64) { c.add(removeExchange(id)) }

// RemoveQueue removes a queue.
func (c *Change) RemoveQueue(id int64) { c.add(removeQueue(id)) }

// RemoveBinding removes a binding.
func (c *Change) RemoveBinding(id int64) { c.add(removeBinding(id)) }

// RemoveUser removes a user.
func (c *Change) RemoveUser(name string) { c.add(removeUser(name)) }

// RemovePermission removes a permission.
func (c *Change) RemovePermission(user string, vhost int64) { c.add(removePermission{user, vhost}) }

// RemoveTopicPermission removes a topic permission.
func (c *Change) RemoveTopicPermission(user string, vhost int64, exchange string) {
	c.add(removeTopicPermission{user, vhost, exchange})
}

// RemoveParameter removes a parameter, whatever its Value.
func (c *Change) RemoveParameter(r Parameter) { c.add(removeParameter(r)) }

// RemoveEventsBefore removes the events with a lower Number.
func (c *Change) RemoveEventsBefore(number int64) { c.add(removeEventsBefore(number)) }

// RemoveAuditRecord removes a record of the audit trail.
func (c *Change) RemoveAuditRecord(number int64) { c.add(removeAuditRecord(number)) }

// SetUnusedSince records when a queue was last used.
func (c *Change) SetUnusedSince(queue, unixMilli int64) { c.add(setUnusedSince{queue, unixMilli}) }

// ClearUnusedSince forgets when every queue was last used.
func (c *Change) ClearUnusedSince() { c.add(clearUnusedSince{}) }

// SetClock records a reading of the broker's clock.
func (c *Change) SetClock(clock Clock) { c.add(setClock(clock)) }

// SetProvisionalGuest records whether guest only stands in until the first user is defined.
func (c *Change) SetProvisionalGuest(provisional bool) { c.add(setProvisionalGuest(provisional)) }
