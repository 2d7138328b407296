package client

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// Deliveries and confirms are read by hand if they are in the usual form; see [frame.Fields].
// Generated code reads any other, and everything else.

// A wireDelivery is a Delivery of leveret.proto that points into its frame. An absent property is nil.
type wireDelivery struct {
	channelID, consumerTag     []byte
	tag                        uint64
	redelivered, pulled        bool
	choice                     Choice
	exchange, routingKey, body []byte

	texts                             [textCount][]byte // in the order of Message.texts
	id, clusterID                     []byte
	headers                           *pb.Table
	deliveryMode, priority, timestamp optional
}

// An optional is a number that may be absent.
type optional struct {
	present bool
	value   uint64
}

func readOptional(f *frame.Fields, n frame.Number) optional {
	if !f.HasUint(n) {
		return optional{}
	}
	return optional{true, f.Uint(n)}
}

// read fills in a zero d, and reports whether it could.
func (d *wireDelivery) read(envelope []byte) bool {
	var f frame.Fields
	if !f.Open(envelope, frame.Delivery) {
		return false
	}
	d.channelID = f.Text(1)
	d.consumerTag = f.Text(2)
	d.tag = f.Uint(3)
	d.redelivered = f.Uint(4) != 0
	d.exchange = f.Bytes(5)
	d.routingKey = f.Bytes(6)
	properties := f.Bytes(7)
	d.choice = Choice(f.Uint(8))
	d.pulled = f.Uint(9) != 0
	d.body = f.Bytes(frame.Body)
	return f.Done() && d.readProperties(properties)
}

func (d *wireDelivery) readProperties(encoded []byte) bool {
	var f frame.Fields
	f.Start(encoded)
	d.texts[0] = f.Bytes(1)
	d.texts[1] = f.Bytes(2)
	headers := f.Bytes(3)
	d.deliveryMode = readOptional(&f, 4)
	d.priority = readOptional(&f, 5)
	d.texts[2] = f.Bytes(6)
	d.texts[3] = f.Bytes(7)
	d.texts[4] = f.Bytes(8)
	d.id = f.Bytes(9)
	d.timestamp = readOptional(&f, 10)
	d.texts[5] = f.Bytes(11)
	d.texts[6] = f.Bytes(12)
	d.texts[7] = f.Bytes(13)
	d.clusterID = f.Bytes(14)
	if headers == nil || !f.Done() {
		return f.Done()
	}
	d.headers = new(pb.Table)
	return proto.Unmarshal(headers, d.headers) == nil
}

// A decoder remembers the strings that tend to repeat from one frame to the next.
type decoder struct {
	exchange, routingKey, status string
	texts                        [textCount]string
}

// fill copies what was read into a zero delivery. Each has its own body, so keeping one keeps no other.
func (dec *decoder) fill(d *Delivery, w *wireDelivery) {
	d.Tag.number, d.Redelivered, d.Choice = w.tag, w.redelivered, w.choice
	d.Exchange = frame.Reuse(&dec.exchange, w.exchange)
	d.RoutingKey = frame.Reuse(&dec.routingKey, w.routingKey)
	if from := w.body; len(from) > 0 {
		body := make([]byte, len(from))
		copy(body, from)
		d.Body = body
	}
	d.ID, d.Headers, d.arrived.clusterID = string(w.id), decodeTable(w.headers), bytes.Clone(w.clusterID)
	for i := range w.texts {
		if text := w.texts[i]; text != nil {
			d.setText(i, frame.Reuse(&dec.texts[i], text))
		}
	}
	if w.deliveryMode.present {
		d.setDeliveryMode(uint32(w.deliveryMode.value))
	}
	if w.priority.present {
		d.setPriority(uint32(w.priority.value))
	}
	if w.timestamp.present {
		d.setTimestamp(w.timestamp.value)
	}
}

// readConfirm reads the response to a publish that has succeeded.
func (dec *decoder) readConfirm(envelope []byte) (id uint64, _ receipt, ok bool) {
	var f, result frame.Fields
	if !f.Open(envelope, frame.Response) {
		return 0, receipt{}, false
	}
	reqID := f.Text(1)
	f.Text(2) // channel_id
	succeeded := f.Uint(3) != 0
	encoded := f.Bytes(6)
	result.Start(encoded)
	result.Text(1) // producer_tag
	msgID := result.Bytes(2)
	status := result.Text(3)
	if !succeeded || encoded == nil || !f.Done() || !result.Done() {
		return 0, receipt{}, false
	}
	return idNumber(string(reqID)), receipt{msgID, frame.Reuse(&dec.status, status)}, true
}
