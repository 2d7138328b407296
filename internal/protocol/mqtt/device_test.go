package mqtt_test

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// A device is a client of MQTT 3.1.1 whose own half of a session never fails. It publishes the
// numbers from 0 on with QoS 2, and reuses its few packet ids as soon as it may.
type device struct {
	name   string
	filter string // that it subscribes to, if any
	qos    byte

	subscribed bool
	wasNew     int // how often it was told that it has no session
	held       map[uint16]bool
	got        []int

	next, end int
	completed int
	sending   map[uint16]*sending
}

type sending struct {
	number   int
	received bool
}

const deviceWindow = 6

func appendPacket(b []byte, t packet.Type, body []byte) []byte {
	return append(packet.AppendHead(b, t, len(body)), body...)
}

func appendAck(b []byte, t packet.Type, id uint16) []byte {
	return packet.AppendAck(b, packet.V311, t, id, packet.Success, nil)
}

// run serves one connection. Once deaf is set, what the broker sends counts as lost.
func (d *device) run(conn net.Conn, deaf *atomic.Bool) {
	defer conn.Close()
	connect := append(packet.AppendSized(nil, "MQTT"), byte(packet.V311), 0xc0, 0, 0)
	output := appendPacket(nil, packet.TypeConnect, packet.AppendSized(packet.AppendSized(packet.AppendSized(connect, d.name), "guest"), "guest"))
	var input []byte
	room := make([]byte, 4096)
	for {
		if len(output) > 0 {
			if _, err := conn.Write(output); err != nil {
				return
			}
		}
		n, err := conn.Read(room)
		if err != nil || deaf.Load() {
			return
		}
		input, output = append(input, room[:n]...), nil
		for p, size, _ := packet.Cut(input); size <= len(input); p, size, _ = packet.Cut(input) {
			input, output = input[size:], d.answer(output, p)
		}
		output = d.publishMore(output)
	}
}

func (d *device) answer(b []byte, p packet.Packet) []byte {
	id, _, _ := p.Ack(packet.V311)
	switch p.Type {
	case packet.TypeConnack:
		return d.resume(b, p.Body[0] == 1)
	case packet.TypeSuback:
		d.subscribed = true
	case packet.TypePublish:
		return d.receive(b, p)
	case packet.TypePubrel:
		delete(d.held, id)
		return appendAck(b, packet.TypePubcomp, id)
	case packet.TypePubrec:
		d.sending[id].received = true
		return appendAck(b, packet.TypePubrel, id)
	case packet.TypePubcomp:
		delete(d.sending, id)
		d.completed++
	}
	return b
}

func (d *device) resume(b []byte, sessionPresent bool) []byte {
	if !sessionPresent {
		d.wasNew++
		d.held, d.sending = map[uint16]bool{}, map[uint16]*sending{}
	}
	if d.filter != "" && !d.subscribed {
		b = appendPacket(b, packet.TypeSubscribe, append(packet.AppendSized([]byte{0, 1}, d.filter), d.qos))
	}
	for _, id := range slices.SortedFunc(maps.Keys(d.sending), func(a, b uint16) int { return cmp.Compare(d.sending[a].number, d.sending[b].number) }) {
		if d.sending[id].received {
			b = appendAck(b, packet.TypePubrel, id)
		} else {
			b = d.appendPublish(b, id, true)
		}
	}
	return b
}

func (d *device) receive(b []byte, p packet.Packet) []byte {
	var m packet.Publish
	_ = p.Publish(packet.V311, &m) // or the number is missing
	if number, err := strconv.Atoi(strings.TrimSpace(string(m.Payload))); err == nil && !d.held[m.PacketID] {
		d.got = append(d.got, number)
	}
	if m.QoS == 1 {
		return appendAck(b, packet.TypePuback, m.PacketID)
	}
	d.held[m.PacketID] = true
	return appendAck(b, packet.TypePubrec, m.PacketID)
}

func (d *device) publishMore(b []byte) []byte {
	for id := uint16(1); id <= deviceWindow && d.next < d.end; id++ {
		if d.sending[id] == nil {
			d.sending[id] = &sending{number: d.next}
			d.next++
			b = d.appendPublish(b, id, false)
		}
	}
	return b
}

func (d *device) appendPublish(b []byte, id uint16, again bool) []byte {
	number := d.sending[id].number
	payload := fmt.Appendf(nil, "%700d", number) // so that a batch spans sectors, and can tear
	m := packet.Publish{Topic: []byte("numbers/" + d.name), QoS: 2, Retain: number == d.end-1, Dup: again, PacketID: id, Payload: payload}
	return append(m.AppendHead(b, packet.V311), m.Payload...)
}
