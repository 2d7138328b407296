package client

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/envelopes"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

func marshal(t testing.TB, e *pb.BrokerEnvelope) []byte {
	b, err := proto.Marshal(e)
	check.OK(t, err)
	return b
}

func randomDelivery(t testing.TB, s envelopes.Source) []byte {
	d := new(pb.Delivery)
	s.Fill(d)
	return marshal(t, &pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Delivery{Delivery: d}})
}

func randomConfirm(t testing.TB, s envelopes.Source) []byte {
	result := new(pb.PublishResult)
	s.Fill(result)
	result.Blocked = false
	r := &pb.Response{ReqId: strconv.FormatUint(s.Uint64(), idBase), ChannelId: "c", Ok: true, Result: &pb.Response_Publish{Publish: result}}
	return marshal(t, &pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Response{Response: r}})
}

func TestEnvelopesAreReadAsGeneratedCodeReadsThem(t *testing.T) {
	s := envelopes.New(1)
	var dec decoder
	for range 1000 {
		for _, usual := range [][]byte{randomDelivery(t, s), randomConfirm(t, s)} {
			if !compareDecoding(t, &dec, usual) {
				t.Fatalf("the usual form %x was left to generated code", usual)
			}
			compareDecoding(t, &dec, s.Distort(usual))
			compareDecoding(t, &dec, s.Distort(s.Distort(usual)))
		}
	}
}

func FuzzDecode(f *testing.F) {
	s := envelopes.New(2)
	for range 4 {
		f.Add(randomDelivery(f, s))
		f.Add(randomConfirm(f, s))
	}
	f.Fuzz(func(t *testing.T, contents []byte) { compareDecoding(t, new(decoder), contents) })
}

// compareDecoding reports whether the envelope was read by hand.
func compareDecoding(t *testing.T, dec *decoder, contents []byte) bool {
	t.Helper()
	var e pb.BrokerEnvelope
	err := proto.Unmarshal(contents, &e)
	if id, got, ok := dec.readConfirm(contents); ok {
		r := e.GetResponse()
		if err != nil || r.GetPublish() == nil || !r.Ok || r.Code != 0 || id != idNumber(r.ReqId) ||
			!bytes.Equal(got.msgID, r.GetPublish().MsgId) || got.status != r.GetPublish().Status {
			t.Fatalf("%x: got %d, %+v; want %v, %v", contents, id, got, r, err)
		}
		return true
	}
	var w wireDelivery
	input := bytes.Clone(contents)
	if !w.read(input) {
		return false
	}
	check.OK(t, err)
	from := e.GetDelivery()
	check.Equal(t, []string{string(w.channelID), string(w.consumerTag)}, []string{from.ChannelId, from.ConsumerTag})
	check.Equal(t, w.pulled, from.Pulled)
	var got, want Delivery
	dec.fill(&got, &w)
	want.decode(from)
	clear(input) // as the next read does
	sameHeaders := proto.Equal(encodeTable(got.Headers), encodeTable(want.Headers))
	got.Headers, want.Headers = nil, nil // DeepEqual fails on a NaN
	if !sameHeaders || !reflect.DeepEqual(got, want) {
		t.Fatalf("%x: got %+v, want %+v", contents, got, want)
	}
	return true
}

// earlier stands for the unsent bytes that a frame is appended to.
const earlier = "earlier"

func holdsEnvelope(t *testing.T, output []byte, want *pb.ClientEnvelope) {
	t.Helper()
	check.Equal(t, string(output[:len(earlier)]), earlier)
	output = output[len(earlier):]
	check.Equal(t, int(binary.BigEndian.Uint32(output)), len(output)-frame.PrefixSize)
	encoded, err := proto.Marshal(want)
	check.OK(t, err)
	check.Equal(t, output[frame.PrefixSize:], encoded)
}

func TestRequestsAreWrittenAsGeneratedCodeWritesThem(t *testing.T) {
	s := envelopes.New(3)
	for range 1000 {
		r := &pb.BasicPublishRequest{Properties: new(pb.Properties)}
		s.Fill(r)
		narrow(r)
		r.Body = bytes.Repeat(r.Body, 1+s.IntN(100))
		ch := &Channel{id: r.ChannelId, vhost: r.VhostName}
		p := publication{producerTag: r.ProducerTag}
		r.ReqId = ""
		if !r.NoResponse {
			p.id = 1 + s.Uint64()>>(1+s.IntN(63))
			r.ReqId = strconv.FormatUint(p.id, idBase)
		}
		p.message = Message{Exchange: r.ExchangeName, RoutingKey: string(r.RoutingKey), Body: r.Body, Choice: Choice(r.Choice)}
		p.message.decodeProperties(r.Properties)
		check.OK(t, p.prepare())
		holdsEnvelope(t, append(p.appendHead([]byte(earlier), ch), r.Body...), &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Publish{Publish: r}})

		ack := &pb.BasicAckRequest{ChannelId: ch.id, VhostName: ch.vhost, DeliveryTag: 1 + p.id, NoResponse: true}
		holdsEnvelope(t, ch.appendAck([]byte(earlier), ack.DeliveryTag), &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Ack{Ack: ack}})
	}
}

// narrow keeps a request to what a Message can hold.
func narrow(r *pb.BasicPublishRequest) {
	p := r.Properties
	r.Choice &= 0xff
	for _, n := range []*uint32{p.DeliveryMode, p.Priority} {
		if n != nil {
			*n &= 0xff
		}
	}
	if len(p.MessageId) == 0 {
		p.MessageId = nil
	}
	p.Headers = encodeTable(decodeTable(p.Headers))
}

func TestDeliveriesKeepTheirOrderInBlocksThatAreHalfFull(t *testing.T) {
	s := envelopes.New(4)
	var q deliveries
	var added, taken uint64
	for range 2000 {
		var run deliveries
		for range 1 + s.IntN(1+s.IntN(3*blockSize)) {
			d := run.add()
			check.Equal(t, d.Offset, 0)
			added++
			d.Offset = added
		}
		q.addAll(&run)
		batch := make([]Delivery, s.IntN(2*blockSize))
		for _, d := range batch[:q.take(batch)] {
			taken++
			check.Equal(t, d.Offset, taken)
		}
		check.Equal(t, q.count, int(added-taken))
		used := 0
		for b := q.first; b != nil; b = b.next {
			used++
		}
		if used > 3+2*q.count/blockSize {
			t.Fatalf("%d blocks for %d deliveries", used, q.count)
		}
	}
}
