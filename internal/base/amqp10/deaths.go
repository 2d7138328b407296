package amqp10

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// appendDeaths appends a dead letter's x-death header as the array of maps that RabbitMQ annotates it with.
func appendDeaths(b []byte, header field.Value) []byte {
	b, array := beginCompound(b, codeArray8)
	b = append(b, codeMap32)
	deaths, _ := header.AsArray()
	for death := range deaths {
		if table, ok := death.AsTable(); ok {
			b = appendDeath(b, table)
			array.count++
		}
	}
	return array.end(b)
}

func appendDeath(b []byte, death field.Table) []byte {
	b, entries := beginCompound(b, codeMap8)
	key := func(name string) []byte { return entries.key(b, codeSymbol8, []byte(name)) }
	get := func(name string) field.Value {
		v, _ := death.Get(name)
		return v
	}
	if expiration := get("original-expiration"); expiration.Type == 'S' {
		b = appendTTL(key("ttl"), expiration.Data)
	}
	b = appendSized(key("queue"), codeString8, get("queue").Data)
	b = appendSized(key("reason"), codeSymbol8, get("reason").Data)
	count, _ := get("count").AsInt()
	b = appendUlong(key("count"), uint64(count))
	b = appendField(key("first-time"), get("time"))
	b = appendField(key("last-time"), get("time")) // the header has only one time
	b = appendSized(key("exchange"), codeString8, get("exchange").Data)

	b, array := beginCompound(key("routing-keys"), codeArray8)
	b = append(b, codeString32)
	keys, _ := get("routing-keys").AsArray()
	for routingKey := range keys {
		b = append(be.AppendUint32(b, uint32(len(routingKey.Data))), routingKey.Data...)
		array.count++
	}
	return entries.endItem(array.end(b))
}

// addDeaths turns the annotation that lists a dead letter's deaths into x-death.
func (h *headers) addDeaths(deaths value) {
	if deaths.kind() != kindArray || !h.wants(headerDeath, len(deaths.data)) {
		return
	}
	array := field.Array()
	for death := range deaths.items() {
		if death.kind() != kindMap {
			return
		}
		var table field.Table
		if ttl := death.get("ttl"); ttl.kind() == kindUint {
			table = table.Append("original-expiration", field.String(strconv.FormatUint(ttl.unsigned(), 10)))
		}
		for _, name := range [...]string{"count", "reason", "queue", "exchange", "routing-keys"} {
			table = table.Append(name, h.convert(death.get(name), maxHeadersSize))
		}
		table = table.Append("time", h.convert(death.get("first-time"), maxHeadersSize))
		array.Data = append(array.Data, field.Array(field.Nested(table)).Data...)
		if h.outgrew(array.Data, maxHeadersSize) {
			return
		}
	}
	h.put(headerDeath, array)
}
