package catalog

import (
	"encoding/binary"
	"fmt"
	"reflect"
)

// The codes here, and the order of the fields, are a file format: see
// docs/internals/file-formats.md. Never change one or use it again.

const putCode = 1

// operationEncodings has every other operation that a [Change] can hold, by code.
var operationEncodings = map[byte]encoding{
	2:  encodeAs(func(id *removeVHost) []any { return []any{(*int64)(id)} }),
	3:  encodeAs(func(id *removeExchange) []any { return []any{(*int64)(id)} }),
	4:  encodeAs(func(id *removeQueue) []any { return []any{(*int64)(id)} }),
	5:  encodeAs(func(id *removeBinding) []any { return []any{(*int64)(id)} }),
	6:  encodeAs(func(name *removeUser) []any { return []any{(*string)(name)} }),
	7:  encodeAs(func(op *removePermission) []any { return []any{&op.user, &op.vhost} }),
	8:  encodeAs(func(op *removeTopicPermission) []any { return []any{&op.user, &op.vhost, &op.exchange} }),
	9:  encodeAs(func(op *removeParameter) []any { return []any{&op.VHost, &op.User, &op.Component, &op.Name} }),
	10: encodeAs(func(number *removeEventsBefore) []any { return []any{(*int64)(number)} }),
	11: encodeAs(func(op *setUnusedSince) []any { return []any{&op.queue, &op.unixMilli} }),
	12: encodeAs(func(*clearUnusedSince) []any { return nil }),
	13: encodeAs(func(clock *setClock) []any { return []any{&clock.Time, &clock.Offset} }),
	14: encodeAs(func(provisional *setProvisionalGuest) []any { return []any{(*bool)(provisional)} }),
	15: encodeAs(func(to *raiseCounters) []any { return []any{&to.id, &to.logID} }),
	16: encodeAs(func(number *removeAuditRecord) []any { return []any{(*int64)(number)} }),
}

// newRows makes an empty row of each table that a [Change] can put into, by code.
var newRows = map[byte]func() row{
	1:  func() row { return new(VHost) },
	2:  func() row { return new(Exchange) },
	3:  func() row { return new(Queue) },
	4:  func() row { return new(Binding) },
	5:  func() row { return new(User) },
	6:  func() row { return new(Permission) },
	7:  func() row { return new(TopicPermission) },
	8:  func() row { return new(Parameter) },
	9:  func() row { return new(Event) },
	10: func() row { return new(AuditRecord) },
}

// codes has the code of each type of operation and of row.
var codes = func() map[reflect.Type]byte {
	codes := map[reflect.Type]byte{reflect.TypeFor[put](): putCode}
	for code, e := range operationEncodings {
		codes[e.of] = code
	}
	for code, newRow := range newRows {
		codes[reflect.TypeOf(newRow())] = code
	}
	return codes
}()

// An encoding writes and reads the fields of one type of operation.
type encoding struct {
	of     reflect.Type
	append func([]byte, operation) []byte
	parse  func(*decoder) operation
}

// encodeAs takes a function that points to an operation's fields, as [row.columns] does.
func encodeAs[Op operation](fields func(*Op) []any) encoding {
	return encoding{
		of:     reflect.TypeFor[Op](),
		append: func(b []byte, op operation) []byte { return appendFields(b, fields(new(op.(Op)))) },
		parse: func(d *decoder) operation {
			var op Op
			d.readFields(fields(&op))
			return op
		},
	}
}

// Append appends the change's encoding, which [ParseChange] reads.
func (c *Change) Append(b []byte) []byte {
	if c.Empty() {
		return append(b, 0)
	}
	b = binary.AppendUvarint(b, uint64(len(c.operations)))
	for _, op := range c.operations {
		code := codes[reflect.TypeOf(op)]
		b = append(b, code)
		if p, isPut := op.(put); isPut {
			_, fields := p.row.columns()
			b = appendFields(append(b, codes[reflect.TypeOf(p.row)]), fields)
		} else {
			b = operationEncodings[code].append(b, op)
		}
	}
	return b
}

// ParseChange reads exactly one encoded change. The change shares no memory with b.
func ParseChange(b []byte) (*Change, error) {
	d, change := &decoder{rest: b}, new(Change)
	for left := d.readCount(); left > 0 && d.err == nil; left-- {
		change.add(d.readOperation())
	}
	if len(d.rest) > 0 {
		d.fail(fmt.Errorf("%d bytes follow its last operation", len(d.rest)))
	}
	if d.err != nil {
		return nil, fmt.Errorf("could not read a change to the catalog: %w", d.err)
	}
	return change, nil
}

func (d *decoder) readOperation() operation {
	code := d.readByte()
	if code == putCode {
		return put{d.readRow()}
	}
	e, known := operationEncodings[code]
	if !known {
		d.fail(fmt.Errorf("operation %d is unknown; a newer version of Leveret may have written it", code))
		return nil
	}
	return e.parse(d)
}

func (d *decoder) readRow() row {
	code := d.readByte()
	newRow, known := newRows[code]
	if !known {
		d.fail(fmt.Errorf("table %d is unknown; a newer version of Leveret may have written it", code))
		return nil
	}
	r := newRow()
	_, fields := r.columns()
	d.readFields(fields)
	return r
}
