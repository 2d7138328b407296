package amqp10

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/field"
)

// appendDeaths appends a dead letter's x-death header as the array of maps that RabbitMQ annotates it with.
func appendDeaths(b []byte, header field.Value) []byte {
	b, array := Begin(b, CodeArray8)
	b = append(b, CodeMap32)
	deaths, _ := header.AsArray()
	for death := range deaths {
		if table, ok := death.AsTable(); ok {
			b = appendDeath(b, table)
			array.Count++
		}
	}
	return array.End(b)
}

func appendDeath(b []byte, death field.Table) []byte {
	b, entries := Begin(b, CodeMap8)
	key := func(name string) []byte { return entries.Key(b, CodeSymbol8, []byte(name)) }
	get := func(name string) field.Value {
		v, _ := death.Get(name)
		return v
	}
	if expiration := get("original-expiration"); expiration.Type == 'S' {
		b = appendTTL(key("ttl"), expiration.Data)
	}
	b = AppendSized(key("queue"), CodeString8, validText(get("queue").Data))
	b = AppendSized(key("reason"), CodeSymbol8, get("reason").Data)
	count, _ := get("count").AsInt()
	b = AppendUlong(key("count"), uint64(count))
	b = appendField(key("first-time"), get("time"))
	b = appendField(key("last-time"), get("time")) // the header has only one time
	b = AppendSized(key("exchange"), CodeString8, validText(get("exchange").Data))

	b, array := Begin(key("routing-keys"), CodeArray8)
	b = append(b, CodeString32)
	keys, _ := get("routing-keys").AsArray()
	for routingKey := range keys {
		text := validText(routingKey.Data)
		b = append(be.AppendUint32(b, uint32(len(text))), text...)
		array.Count++
	}
	return entries.endItem(array.End(b))
}

// addDeaths turns the annotation that lists a dead letter's deaths into x-death.
func (h *headers) addDeaths(deaths Value) {
	if deaths.Kind() != KindArray || !h.wants(headerDeath, len(deaths.Data)) {
		return
	}
	array := field.Array()
	for death := range deaths.Items() {
		if death.Kind() != KindMap {
			return
		}
		var table field.Table
		if ttl := death.Get("ttl"); ttl.Kind() == KindUint {
			table = table.Append("original-expiration", field.String(strconv.FormatUint(ttl.Unsigned(), 10)))
		}
		for _, name := range [...]string{"count", "reason", "queue", "exchange", "routing-keys"} {
			table = table.Append(name, h.convert(death.Get(name), maxHeadersSize))
		}
		table = table.Append("time", h.convert(death.Get("first-time"), maxHeadersSize))
		array.Data = append(array.Data, field.Array(field.Nested(table)).Data...)
		if h.outgrew(array.Data, maxHeadersSize) {
			return
		}
	}
	h.put(headerDeath, array)
}
