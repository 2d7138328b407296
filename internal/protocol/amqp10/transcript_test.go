package amqp10

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/amqp10"
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/amqp10/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/transcript"
)

// TestTranscripts reads a frame as its performative's name, its channel as #1 unless that is 0, its fields
// in JSON, and a payload after a bar. Windows are wide unless they are given. A payload is one of
//
//	text, durable text   a message with that data
//	600 bytes            the same, with so much
//	hex 0053             those bytes
//	GET /queues/q        a request
func TestTranscripts(t *testing.T) {
	encode := func(t *testing.T, line string) []byte { return encodeLine(t, line) }
	transcript.Run(t, transcript.Notation{Protocol: protocolOf, Encode: encode, Decode: decodeLine})
}

func protocolOf(b *broker.Broker) driver.Protocol { return Protocol(b, false) }

var headerNames = map[string]string{"SASL": wire.HeaderSASL, "AMQP": wire.HeaderAMQP, "heartbeat": string(wire.Heartbeat)}

func encodeLine(t testing.TB, line string) []byte {
	if header, ok := headerNames[line]; ok {
		return []byte(header)
	}
	if strings.HasPrefix(line, "hex ") {
		return encodePayload(t, line)
	}
	line, payload, _ := strings.Cut(line, " | ")
	head, fields, _ := strings.Cut(line, " {")
	name, number, _ := strings.Cut(head, " #")
	channel, _ := strconv.Atoi(number)
	p := usual(name)
	decoder := json.NewDecoder(strings.NewReader("{" + cmp.Or(fields, "}")))
	decoder.DisallowUnknownFields()
	check.OK(t, decoder.Decode(p))
	switch m := p.(type) {
	case *wire.Init:
		m.Response = encodePayload(t, payload)
		return wire.Append(nil, 0, m)
	case *wire.Response:
		return wire.Append(nil, 0, &wire.Response{Data: encodePayload(t, payload)})
	case *wire.Attach:
		m.Properties = paired
	case *wire.Flow:
		m.HasHandle = strings.Contains(fields, `"Handle"`)
		m.HasCredit = m.HasHandle
	case *wire.Disposition:
		m.Last = max(m.Last, m.First)
	}
	frame, rest := wire.Append(nil, uint16(channel), p), encodePayload(t, payload)
	wire.AddPayload(frame, len(rest))
	return append(frame, rest...)
}

func usual(name string) wire.Performative {
	for _, outcome := range []wire.Key{wire.Received, wire.Accepted, wire.Rejected, wire.Released, wire.Modified} {
		if name == outcome.String() {
			return &wire.Disposition{Receiver: true, Settled: true, State: wire.State{Key: outcome}}
		}
	}
	return map[string]wire.Performative{
		"sasl-init": &wire.Init{Mechanism: "PLAIN"}, "sasl-response": new(wire.Response),
		"open": &wire.Open{MaxFrameSize: math.MaxUint32, ChannelMax: math.MaxUint16}, "close": new(wire.Close),
		"begin": &wire.Begin{IncomingWindow: window, HandleMax: math.MaxUint32}, "end": new(wire.End),
		"attach": new(wire.Attach), "detach": &wire.Detach{Closed: true},
		"flow": &wire.Flow{IncomingWindow: window}, "transfer": &wire.Transfer{HasID: true, Tag: []byte("t")},
	}[name]
}

func encodePayload(t testing.TB, text string) (b []byte) {
	first, rest, _ := strings.Cut(text, " ")
	switch {
	case text == "":
		return nil
	case first == "hex":
		b, err := hex.DecodeString(strings.ReplaceAll(rest, " ", ""))
		check.OK(t, err)
		return b
	case first == "user":
		return []byte("\x00" + strings.ReplaceAll(rest, " ", "\x00"))
	case first == "GET" || first == "DELETE":
		b = append(amqp10.Describe(nil, amqp10.SectionProperties), amqp10.CodeList8, byte(7+len(text)-1), 4, amqp10.CodeUlong0, amqp10.CodeNull)
		b = amqp10.AppendSized(amqp10.AppendSized(b, amqp10.CodeString8, rest), amqp10.CodeString8, first)
		return append(amqp10.Describe(b, amqp10.SectionValue), amqp10.CodeNull)
	case first == "durable":
		return append(encodePayload(t, "hex 005370 c00201 41"), encodePayload(t, rest)...)
	case rest == "bytes":
		size, _ := strconv.Atoi(first)
		text = strings.Repeat("x", size)
	}
	return amqp10.AppendSized(amqp10.Describe(nil, amqp10.SectionData), amqp10.CodeBinary8, text)
}

// decodeLine leaves out the fields that are zero or that hardly ever differ.
func decodeLine(t *testing.T, output []byte) (string, int) {
	for name, header := range headerNames {
		if bytes.HasPrefix(output, []byte(header)) {
			return name, len(header)
		}
	}
	var f wire.Frame
	size, err := f.Parse(output, len(output))
	check.OK(t, err)
	p, err := f.Decode()
	check.OK(t, err)
	line := f.Key.String()
	switch m := p.(type) {
	case *wire.Disposition:
		line, m.State.Key, m.Receiver, m.Settled = m.State.Key.String(), 0, false, false
		if m.Last == m.First {
			m.Last = 0
		}
	case *wire.Transfer:
		m.Tag, m.HasID = nil, false
	case *wire.Flow:
		if m.IncomingWindow == 0 {
			line += " shut"
		}
		m.NextIncomingID, m.IncomingWindow, m.NextOutgoingID, m.OutgoingWindow, m.HasHandle, m.HasCredit = 0, 0, 0, 0, false, false
	}
	if f.Channel != 0 {
		line += fmt.Sprint(" #", f.Channel)
	}
	return line + showFields(reflect.ValueOf(p).Elem()) + showPayload(f.Payload), size
}

func showFields(of reflect.Value) (text string) {
	for name, v := range of.Fields() {
		switch shown := v.Interface().(type) {
		case wire.State:
			text += showFields(v)
		case *wire.Terminus:
			if shown != nil {
				text += " " + name.Name + "=" + shown.Address
			}
		default:
			if !v.IsZero() {
				text += fmt.Sprintf(" %s=%v", name.Name, shown)
			}
		}
	}
	return text
}

func showPayload(payload []byte) string {
	var m amqp10.View
	switch err := m.Read(payload); {
	case len(payload) == 0:
		return ""
	case err != nil || len(m.Body.Data) > 500:
		return fmt.Sprintf(" | %d bytes", len(payload))
	case m.Body.Kind() != amqp10.KindBinary:
		return " | " + m.Properties[amqp10.PropertySubject].String()
	}
	var header [5]amqp10.Value
	amqp10.Of(payload).Content().Fields(header[:])
	if header[3].Unsigned() == 0 {
		return fmt.Sprintf(" | %s again", m.Body.Data)
	}
	return fmt.Sprintf(" | %s", m.Body.Data)
}

func TestEveryKindOfFaultHasACondition(t *testing.T) {
	for kind, condition := range conditions {
		if condition == "" {
			t.Errorf("kind %d of %d has none", kind, fault.Kinds)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]address{
		"/queues/a%2Fb+c":       {key: "a/b+c", hasKey: true},
		"/exchanges/x":          {exchange: "x"},
		"/exchanges/x%20y/k%23": {exchange: "x y", key: "k#", hasKey: true},
		"a%2Fb%20":              {key: "a/b%20", hasKey: true, declares: true},
		"/queue/q":              {key: "q", hasKey: true, declares: true},
		"/queue":                {keyIsSubject: true},
		"/amq/queue/q":          {key: "q", hasKey: true},
		"/topic/a.*":            {exchange: "amq.topic", key: "a.*", hasKey: true},
		"/exchange/x":           {exchange: "x", keyIsSubject: true},
		"/exchange/x/k":         {exchange: "x", key: "k", hasKey: true},
	} {
		got, err := parseAddress(text)
		check.OK(t, err)
		check.Equal(t, got, want)
	}
	for text := range strings.FieldsSeq("/queues/ /queues/%z /exchanges/ /exchanges//k /exchanges/amq.default/q /exchanges/x/k/l " +
		"a/b /topic/ /queue/a/b /exchange//k /exchange/x/k/l /queues/" + strings.Repeat("q", 256)) {
		check.Mentions(t, check.Err(parseAddress(text)), wire.InvalidField)
	}
}
