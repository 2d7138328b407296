package native

import (
	"bytes"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/envelopes"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// earlier stands for the output that a frame is appended to.
const earlier = "earlier"

func holdsEnvelope(t *testing.T, output []byte, want *pb.BrokerEnvelope) {
	t.Helper()
	check.Equal(t, string(output[:len(earlier)]), earlier)
	output = output[len(earlier):]
	check.Equal(t, int(be.Uint32(output)), len(output)-frame.PrefixSize)
	got := new(pb.BrokerEnvelope)
	check.OK(t, proto.Unmarshal(output[frame.PrefixSize:], got))
	if !proto.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestGeneratedCodeReadsADeliveryAsItWasPublished(t *testing.T) {
	s := envelopes.New(3)
	for compared := 0; compared < 500; {
		want := &pb.Delivery{Properties: new(pb.Properties)}
		s.Fill(want)
		want.Choice, want.Body = pb.DeliveryChoice(s.IntN(3)), bytes.Repeat(want.Body, 1+s.IntN(100))
		stored, err := publicationOf(&pb.BasicPublishRequest{Properties: want.Properties}).appendStored(nil)
		if err != nil { // a number is out of its range
			continue
		}
		compared++
		for _, f := range want.Properties.GetHeaders().GetFields() {
			fillVoids(f)
		}
		m := message.New(&message.Envelope{Exchange: want.ExchangeName, RoutingKey: want.RoutingKey, Properties: stored, Kind: message.Kind(want.Choice)}, 0)
		head := deliveryHead{want.ChannelId, want.ConsumerTag, want.DeliveryTag, want.Redelivered, want.Pulled}
		output := append(head.append([]byte(earlier), m, len(want.Body)), want.Body...)
		holdsEnvelope(t, output, &pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Delivery{Delivery: want}})
		check.Equal(t, proto.Equal(protoProperties(m.Properties()), want.Properties), true)
	}
}

// fillVoids gives each field that has no value the void one, as the broker does.
func fillVoids(f *pb.Field) {
	if f.Value == nil {
		f.Value = new(pb.Value)
	}
	for _, inner := range f.Value.GetTableValue().GetFields() {
		fillVoids(inner)
	}
	for _, item := range f.Value.GetArrayValue().GetValues() {
		fillVoids(&pb.Field{Value: item})
	}
}

func TestGeneratedCodeReadsAConfirm(t *testing.T) {
	s := envelopes.New(4)
	var ts tickets
	for n := range 500 {
		r := &pb.BasicPublishRequest{Properties: new(pb.Properties)}
		s.Fill(r)
		options := ts.issue(publicationOf(r)).options()
		result := &pb.PublishResult{ProducerTag: r.ProducerTag, MsgId: r.Properties.MessageId, Status: statusConfirmed}
		want := &pb.Response{ReqId: r.ReqId, ChannelId: r.ChannelId, Result: &pb.Response_Publish{Publish: result}}
		err := []error{nil, refuse(noRoute, "%s", r.ExchangeName), refuse(resourceError, "blocked")}[n%3]
		setOutcome(want, err)
		if err != nil {
			result.Status, result.Blocked = want.Reason, want.Code == uint32(resourceError)
		}
		returned := ticketOf(&session.Receipt{ID: options.ID, Memo: options.Memo})
		check.Equal(t, returned.noResponse, r.NoResponse)
		output := appendConfirm([]byte(earlier), r.ChannelId, returned, statusConfirmed, err)
		holdsEnvelope(t, output, &pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Response{Response: want}})
	}
}

func TestMessageIDsCount(t *testing.T) {
	var ids messageIDs
	prefix, _, _ := bytes.Cut(bytes.Clone(ids.next()), []byte("-"))
	for n := uint64(2); n < 2000; n++ {
		check.Equal(t, string(ids.next()), string(prefix)+"-"+strconv.FormatUint(n, 36))
	}
}
