package mqtt_test

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// This file is how packets are written in scenarios. It shares no code with package packet, so that a
// fault there cannot cancel out. What is in braces exists only in MQTT 5, and is left out for MQTT 3.
//
//	CONNECT id=a lasting keep keepalive=10 user=ann password=x will=topic will-qos=1 will-retain {will.delay=5}
//	CONNACK new, CONNACK present, CONNACK bad-credentials {reason=...}
//	PUBLISH topic payload qos=1 id=7 dup retain {expiry=60 user=name:value}
//	PUBACK 7 {no-subscribers}, and PUBREC, PUBREL and PUBCOMP alike
//	SUBSCRIBE 7 a/+ 1 b 2,no-local,as-published,if-new {subscription-id=3}
//	SUBACK 7 1 failed, UNSUBSCRIBE 7 a/+ b, UNSUBACK 7 {success no-subscription}
//	PINGREQ, PINGRESP, DISCONNECT {with-will session-expiry=0}
//	RAW 32 "topic" 0007 P   a first byte and a body, of hex, "strings", P for no properties and MQTT for the name and level
//	BYTES c08000            hex, with no length added
//
// A line that cannot be encoded, and output that no server may send, cause a panic.

type version byte

const v31, v311, v5 version = 3, 4, 5

var versions = map[string]version{"3.1": v31, "3.1.1": v311, "5": v5}

var packetNames = strings.Fields(`RESERVED CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP
	SUBSCRIBE SUBACK UNSUBSCRIBE UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH`)

// firstByte is that of any packet but a PUBLISH.
func firstByte(kind string) byte {
	first := byte(slices.Index(packetNames, kind)) << 4
	if kind == "PUBREL" || kind == "SUBSCRIBE" || kind == "UNSUBSCRIBE" {
		first |= 2
	}
	return first
}

// A code is a reason code of MQTT 5, with the packets that may have it.
type code struct {
	number   byte
	name, in string
}

var codes = []code{
	{0x00, "success", "PUBACK PUBREC PUBREL PUBCOMP UNSUBACK DISCONNECT"},
	{0x04, "with-will", ""},
	{0x10, "no-subscribers", "PUBACK PUBREC"},
	{0x11, "no-subscription", "UNSUBACK"},
	{0x80, "unspecified", "CONNACK PUBACK PUBREC SUBACK UNSUBACK DISCONNECT"},
	{0x81, "malformed", "CONNACK DISCONNECT"},
	{0x82, "protocol-error", "CONNACK DISCONNECT"},
	{0x83, "implementation-error", "CONNACK PUBACK PUBREC SUBACK UNSUBACK DISCONNECT"},
	{0x84, "unsupported-version", "CONNACK"},
	{0x85, "invalid-client-id", "CONNACK"},
	{0x86, "bad-credentials", "CONNACK"},
	{0x87, "not-authorized", "CONNACK PUBACK PUBREC SUBACK UNSUBACK DISCONNECT"},
	{0x88, "unavailable", "CONNACK"},
	{0x8B, "shutting-down", "DISCONNECT"},
	{0x8C, "bad-method", "CONNACK"},
	{0x8D, "keep-alive-timeout", "DISCONNECT"},
	{0x8E, "taken-over", "DISCONNECT"},
	{0x8F, "invalid-filter", "SUBACK UNSUBACK DISCONNECT"},
	{0x90, "invalid-topic", "CONNACK PUBACK PUBREC DISCONNECT"},
	{0x92, "id-not-found", "PUBREL PUBCOMP"},
	{0x94, "invalid-alias", "DISCONNECT"},
	{0x95, "too-large", "CONNACK DISCONNECT"},
	{0x97, "quota-exceeded", "CONNACK PUBACK PUBREC SUBACK DISCONNECT"},
	{0x98, "administrative", "DISCONNECT"},
}

// oldRefusals are the return codes of a CONNACK in MQTT 3, from 1 on.
var oldRefusals = []string{"unsupported-version", "invalid-client-id", "unavailable", "bad-credentials", "not-authorized"}

// A property's shape is its size in bytes, or else v for a variable number, s for a string, b for bytes or p for a pair.
type property struct {
	id    byte
	name  string
	shape byte
}

var properties = []property{
	{0x01, "format", 1}, {0x02, "expiry", 4}, {0x03, "content-type", 's'}, {0x08, "response-topic", 's'}, {0x09, "correlation", 'b'},
	{0x0B, "subscription-id", 'v'}, {0x11, "session-expiry", 4}, {0x12, "assigned-id", 's'}, {0x15, "method", 's'}, {0x16, "auth-data", 'b'},
	{0x17, "problem-info", 1}, {0x18, "delay", 4}, {0x19, "response-info", 1}, {0x1F, "reason", 's'}, {0x21, "receive-maximum", 2},
	{0x22, "alias-maximum", 2}, {0x23, "alias", 2}, {0x26, "user", 'p'}, {0x27, "packet-maximum", 4},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func find[T any](table []T, is func(T) bool, what string) T {
	i := slices.IndexFunc(table, is)
	if i < 0 {
		panic("there is no " + what)
	}
	return table[i]
}

var (
	wordPattern   = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^\s"])+`)
	quotedPattern = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
)

func unquote(word string) string {
	return quotedPattern.ReplaceAllStringFunc(word, func(quoted string) string { return must(strconv.Unquote(quoted)) })
}

// words are those of a line, which quotes keep together.
type words []string

func wordsOf(text string) (all words) {
	if !strings.Contains(text, `"`) { // some lines are long, and patterns are slow under the race detector
		return strings.Fields(text)
	}
	for _, word := range wordPattern.FindAllString(text, -1) {
		all = append(all, unquote(word))
	}
	return all
}

func (w words) has(flag string) bool { return slices.Contains(w, flag) }

// get returns the value of the last word that is name=value.
func (w words) get(name string) (value string, found bool) {
	for _, word := range w {
		if rest, ok := strings.CutPrefix(word, name+"="); ok {
			value, found = rest, true
		}
	}
	return value, found
}

func (w words) number(name string) int {
	value, _ := w.get(name)
	return number(cmp.Or(value, "0"))
}

func (w words) bit(flag string, value byte) byte {
	if w.has(flag) {
		return value
	}
	return 0
}

func number(text string) int { return must(strconv.Atoi(text)) }

// cutBraces returns a line without what is in braces, and that.
func cutBraces(line string) (plain, inBraces string) {
	plain, inBraces, _ = strings.Cut(" "+line, " {")
	return strings.TrimSpace(plain), strings.TrimSuffix(inBraces, "}")
}

// An encoder builds a packet's body.
type encoder struct {
	version version
	body    []byte
}

func (e *encoder) bytes(b ...byte) { e.body = append(e.body, b...) }

func (e *encoder) fixed(n, size int) {
	e.bytes(binary.BigEndian.AppendUint32(nil, uint32(n))[4-size:]...)
}

func (e *encoder) variable(n int) { e.body = binary.AppendUvarint(e.body, uint64(n)) }

func (e *encoder) text(s string) {
	e.fixed(len(s), 2)
	e.bytes([]byte(s)...)
}

func (e *encoder) protocol() {
	e.text(map[version]string{v31: "MQIsdp", v311: "MQTT", v5: "MQTT"}[e.version])
	e.bytes(byte(e.version))
}

func (e *encoder) properties(all words) {
	if e.version != v5 {
		return
	}
	var inner encoder
	for _, word := range all {
		name, value, _ := strings.Cut(word, "=")
		p := find(properties, func(p property) bool { return p.name == name }, "property "+name)
		inner.bytes(p.id)
		switch p.shape {
		case 'v':
			inner.variable(number(value))
		case 's', 'b':
			inner.text(value)
		case 'p':
			key, text, _ := strings.Cut(value, ":")
			inner.text(key)
			inner.text(text)
		default:
			inner.fixed(number(value), int(p.shape))
		}
	}
	e.variable(len(inner.body))
	e.bytes(inner.body...)
}

func (e *encoder) outcome(all words) {
	if e.version == v5 && len(all) > 0 {
		e.bytes(find(codes, func(c code) bool { return c.name == all[0] }, "code "+all[0]).number)
		e.properties(all[1:])
	}
}

func (e *encoder) connect(w, all words) {
	var own, ofWill words
	for _, word := range all {
		if rest, ok := strings.CutPrefix(word, "will."); ok {
			ofWill = append(ofWill, rest)
		} else {
			own = append(own, word)
		}
	}
	if _, given := own.get("session-expiry"); w.has("lasting") && !given {
		own = append(own, "session-expiry=4294967295")
	}
	flags := 0xc2 &^ w.bit("lasting", 2) &^ w.bit("keep", 2)
	willTopic, hasWill := w.get("will")
	if hasWill {
		flags |= 4 | byte(w.number("will-qos"))<<3 | w.bit("will-retain", 0x20)
	}
	e.protocol()
	e.bytes(flags)
	e.fixed(w.number("keepalive"), 2)
	e.properties(own)
	id, _ := w.get("id")
	e.text(id)
	if hasWill {
		e.properties(ofWill)
		e.text(willTopic)
		e.text("gone")
	}
	user, _ := w.get("user")
	user = cmp.Or(user, "guest")
	password, _ := w.get("password")
	e.text(user)
	e.text(cmp.Or(password, user[strings.LastIndex(user, ":")+1:]))
}

func (e *encoder) subscriptions(w words) {
	for pair := range slices.Chunk(w, 2) {
		options := words(strings.Split(pair[1], ","))
		e.text(pair[0])
		e.bytes(byte(number(options[0])) | options.bit("no-local", 4) | options.bit("as-published", 8) | options.bit("if-new", 16) | options.bit("never", 32))
	}
}

func (e *encoder) raw(text string) {
	for _, word := range wordPattern.FindAllString(text, -1) {
		switch {
		case word == "MQTT":
			e.protocol()
		case word == "P":
			e.properties(nil)
		case word[0] == '"':
			e.text(unquote(word))
		default:
			e.bytes(must(hex.DecodeString(word))...)
		}
	}
}

// encode returns the bytes of a client's packet.
func encode(v version, line string) []byte {
	plain, inBraces := cutBraces(line)
	kind, rest, _ := strings.Cut(plain, " ")
	if kind == "BYTES" {
		return must(hex.DecodeString(strings.ReplaceAll(rest, " ", "")))
	}
	w, all := wordsOf(rest), wordsOf(inBraces)
	e, first := &encoder{version: v}, firstByte(kind)
	switch kind {
	case "RAW":
		e.raw(rest)
		first, e.body = e.body[0], e.body[1:]
	case "CONNECT":
		e.connect(w, all)
	case "PUBLISH":
		options := w[2:]
		first |= options.bit("dup", 8) | byte(options.number("qos"))<<1 | options.bit("retain", 1)
		e.text(w[0])
		if options.number("qos") > 0 {
			e.fixed(options.number("id"), 2)
		}
		e.properties(all)
		e.bytes([]byte(w[1])...)
	case "PUBACK", "PUBREC", "PUBREL", "PUBCOMP":
		e.fixed(number(w[0]), 2)
		e.outcome(all)
	case "SUBSCRIBE":
		e.fixed(number(w[0]), 2)
		e.properties(all)
		e.subscriptions(w[1:])
	case "UNSUBSCRIBE":
		e.fixed(number(w[0]), 2)
		e.properties(all)
		for _, filter := range w[1:] {
			e.text(filter)
		}
	case "PINGREQ", "DISCONNECT":
		e.outcome(all)
	default:
		panic("cannot encode " + line)
	}
	return append(binary.AppendUvarint([]byte{first}, uint64(len(e.body))), e.body...)
}

// A decoder reads a server's packet, and gathers its words.
type decoder struct {
	version         version
	kind            string
	rest            []byte
	plain, inBraces []string
}

func (d *decoder) insist(holds bool, otherwise string) {
	if !holds {
		panic(fmt.Sprintf("the broker's %s %s, after %q %q", d.kind, otherwise, d.plain, d.inBraces))
	}
}

func (d *decoder) take(n int) (b []byte) {
	d.insist(n <= len(d.rest), "is cut short")
	b, d.rest = d.rest[:n], d.rest[n:]
	return b
}

func (d *decoder) fixed(size int) (n int) {
	for _, b := range d.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

func (d *decoder) variable() int {
	n, size := binary.Uvarint(d.rest)
	d.insist(size <= 4 && size == len(binary.AppendUvarint(nil, n)), "has a number that is not in its shortest form")
	d.take(size)
	return int(n)
}

func (d *decoder) text() string {
	b := d.take(d.fixed(2))
	d.insist(utf8.Valid(b) && !slices.Contains(b, 0), "has a string that is not valid")
	return quote(string(b))
}

func quote(s string) string {
	if quoted := strconv.QuoteToASCII(s); s == "" || strings.ContainsAny(s, " {}") || len(quoted) != len(s)+2 {
		return quoted
	}
	return s
}

func (d *decoder) packetID() string {
	id := d.fixed(2)
	d.insist(id != 0, "has the packet id 0")
	return strconv.Itoa(id)
}

func (d *decoder) code() string {
	n := byte(d.fixed(1))
	return find(codes, func(c code) bool { return c.number == n && wordsOf(c.in).has(d.kind) }, fmt.Sprintf("code %#x in a %s", n, d.kind)).name
}

func (d *decoder) properties() (all []string) {
	if d.version != v5 {
		return nil
	}
	for inner := (decoder{kind: d.kind, rest: d.take(d.variable())}); len(inner.rest) > 0; {
		id := byte(inner.fixed(1))
		p := find(properties, func(p property) bool { return p.id == id }, fmt.Sprintf("property %#x that Leveret sends", id))
		var value string
		switch p.shape {
		case 'v':
			value = strconv.Itoa(inner.variable())
		case 's':
			value = inner.text()
		case 'b':
			value = quote(string(inner.take(inner.fixed(2))))
		case 'p':
			value = inner.text() + ":" + inner.text()
		default:
			value = strconv.Itoa(inner.fixed(int(p.shape)))
		}
		all = append(all, p.name+"="+value)
	}
	return all
}

func (d *decoder) outcome() {
	if d.version == v5 && len(d.rest) > 0 {
		d.inBraces = []string{d.code()}
	}
	if len(d.rest) > 0 {
		d.inBraces = append(d.inBraces, d.properties()...)
	}
}

func (d *decoder) connack() {
	flags, result := d.fixed(1), d.rest[0]
	d.insist(flags == 0 || flags == 1 && result == 0, "has flags that it may not have")
	if result == 1 { // which a client of any version must understand
		d.version = v311
	}
	switch {
	case result == 0:
		d.plain = []string{[]string{"new", "present"}[flags]}
		d.take(1)
	case d.version == v5:
		d.plain = []string{d.code()}
	default:
		d.plain = []string{oldRefusals[d.fixed(1)-1]}
	}
	d.inBraces = d.properties()
}

func (d *decoder) publish(flags byte) {
	d.plain = []string{d.text(), ""}
	if qos := flags >> 1 & 3; qos > 0 {
		d.plain = append(d.plain, fmt.Sprint("qos=", qos), "id="+d.packetID())
	}
	if flags&8 != 0 {
		d.plain = append(d.plain, "dup")
	}
	if flags&1 != 0 {
		d.plain = append(d.plain, "retain")
	}
	d.inBraces = d.properties()
	d.plain[1] = quote(string(d.take(len(d.rest))))
}

func (d *decoder) suback() {
	d.plain, d.inBraces = []string{d.packetID()}, d.properties()
	for len(d.rest) > 0 {
		switch {
		case d.rest[0] <= 2:
			d.plain = append(d.plain, strconv.Itoa(d.fixed(1)))
		case d.version == v5:
			d.plain = append(d.plain, d.code())
		default:
			d.insist(d.fixed(1) == 0x80, "has a reserved code")
			d.plain = append(d.plain, "failed")
		}
	}
}

func (d *decoder) unsuback() {
	d.plain = []string{d.packetID()}
	all := d.properties()
	for d.version == v5 && len(d.rest) > 0 {
		d.inBraces = append(d.inBraces, d.code())
	}
	d.inBraces = append(d.inBraces, all...)
}

// decode returns the packet that a server's output begins with, and its size.
func decode(v version, output []byte) (line string, size int) {
	first := output[0]
	d := &decoder{version: v, kind: packetNames[first>>4], rest: output[1:]}
	body := d.take(d.variable())
	size, d.rest = len(output)-len(d.rest), body
	d.insist(d.kind == "PUBLISH" || first == firstByte(d.kind), "has reserved flags")
	switch d.kind {
	case "CONNACK":
		d.connack()
	case "PUBLISH":
		d.publish(first & 15)
	case "PUBACK", "PUBREC", "PUBREL", "PUBCOMP":
		d.plain = []string{d.packetID()}
		d.outcome()
	case "SUBACK":
		d.suback()
	case "UNSUBACK":
		d.unsuback()
	case "DISCONNECT":
		d.outcome()
	}
	d.insist(len(d.rest) == 0, "goes on after its last field")
	line = strings.Join(append([]string{d.kind}, d.plain...), " ")
	if len(d.inBraces) > 0 {
		line += " {" + strings.Join(d.inBraces, " ") + "}"
	}
	return line, size
}
