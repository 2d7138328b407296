package native

import (
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/envelopes"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

func randomPublish(s envelopes.Source) []byte {
	r := new(pb.BasicPublishRequest)
	s.Fill(r)
	return appendMessage(nil, &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Publish{Publish: r}})
}

func randomAck(s envelopes.Source) []byte {
	r := new(pb.BasicAckRequest)
	s.Fill(r)
	if s.IntN(4) > 0 {
		r.QueueName, r.MsgId, r.ConnectionId = "", "", ""
	}
	return appendMessage(nil, &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Ack{Ack: r}})
}

func TestRequestsAreReadAsGeneratedCodeReadsThem(t *testing.T) {
	s := envelopes.New(1)
	var d decoder
	for range 1000 {
		publish, ack := randomPublish(s), randomAck(s)
		if !new(publication).read(publish, len(publish)) {
			t.Fatalf("the usual form %x was left to generated code", publish)
		}
		for _, contents := range [][]byte{publish, ack, s.Distort(publish), s.Distort(s.Distort(publish)), s.Distort(ack)} {
			compareDecoding(t, &d, contents)
		}
	}
}

func TestNestingIsBoundedAsInGeneratedCode(t *testing.T) {
	value := new(pb.Value)
	for range maxNesting / 2 {
		value = &pb.Value{Kind: &pb.Value_ArrayValue{ArrayValue: &pb.Array{Values: []*pb.Value{value}}}}
		r := &pb.BasicPublishRequest{Properties: &pb.Properties{Headers: &pb.Table{Fields: []*pb.Field{{Value: value}}}}}
		compareDecoding(t, new(decoder), appendMessage(nil, &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Publish{Publish: r}}))
	}
}

func FuzzDecode(f *testing.F) {
	s := envelopes.New(2)
	head := appendMessage(nil, &pb.BasicPublishRequest{ReqId: "1", Properties: &pb.Properties{Type: []byte{}}})
	body := appendMessage(nil, &pb.BasicPublishRequest{Body: []byte("body")})
	enclose := func(fields ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, protowire.Number(frame.Publish), protowire.BytesType), slices.Concat(fields...))
	}
	for _, seed := range [][]byte{
		enclose(), enclose(head), enclose(head, body), enclose(body, head), enclose(body, head, frame.AppendHead(nil, frame.Body, 0)),
		append(enclose(head), enclose(body)...), enclose(head, body[:3]), randomPublish(s), randomPublish(s), randomAck(s), randomAck(s),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, contents []byte) { compareDecoding(t, new(decoder), contents) })
}

// compareDecoding checks each short cut against generated code, and that headers come back as they went in.
func compareDecoding(t *testing.T, d *decoder, contents []byte) {
	t.Helper()
	want := new(pb.ClientEnvelope)
	wantErr := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxNesting}.Unmarshal(contents, want)
	got, err := d.decode(contents, len(contents))
	if (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
		t.Fatalf("%x: got %v, %v; want %v, %v", contents, got, err, want, wantErr)
	}
	var p publication
	if !p.read(contents, len(contents)) {
		return
	}
	check.OK(t, wantErr)
	wantP := publicationOf(want.GetPublish())
	if !proto.Equal(p.headers, wantP.headers) || !reflect.DeepEqual(plain(p), plain(*wantP)) {
		t.Fatalf("%x: got %+v, want %+v", contents, p, *wantP)
	}
	if new(publication).read(contents, len(contents)-len(p.body)-1) {
		t.Fatalf("%x was read though it is over the limit", contents)
	}
	if table, err := tableOf(p.headers); err == nil {
		if again, err := tableOf(protoTable(table)); err != nil || !slices.Equal(again, table) {
			t.Fatalf("the headers %x came back as %x, %v", table, again, err)
		}
	}
}

// plain leaves out what DeepEqual must not see: generated state, and nil where that is the same as empty.
func plain(p publication) publication {
	p.headers = nil
	for _, field := range []*[]byte{&p.reqID, &p.channelID, &p.vhost, &p.exchange, &p.routingKey, &p.producerTag, &p.body} {
		*field = append([]byte{}, *field...)
	}
	return p
}
