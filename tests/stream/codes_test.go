package stream_test

import (
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var first = wire.Start{Kind: wire.First}

// properties takes words such as name=value.
func properties(words string) (all []wire.Property) {
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		all = append(all, wire.Property{Name: name, Value: value})
	}
	return all
}

func TestResponseCodes(t *testing.T) {
	w := start(t)
	w.overAMQP().Queue("classic", nil)
	c, long := w.signIn("guest"), strings.Repeat("n", 257)

	c.answers(wire.OK, &wire.Create{Stream: "a\r\nb", Arguments: properties("unknown=1")})
	c.answers(wire.StreamExists, &wire.Create{Stream: "ab"})
	for _, name := range []string{"", "amq.s", "classic"} {
		c.answers(wire.PreconditionFailed, &wire.Create{Stream: name})
	}
	for argument := range strings.FieldsSeq("queue-leader-locator=x initial-cluster-size=0 stream-filter-size-bytes=1") {
		c.answers(wire.PreconditionFailed, &wire.Create{Stream: "bad", Arguments: properties(argument)})
	}
	for _, name := range []string{"missing", "classic"} {
		for _, request := range []wire.Command{
			&wire.Delete{Stream: name}, &wire.DeclarePublisher{Stream: name}, &wire.QuerySequence{Name: "p", Stream: name},
			&wire.Subscribe{Stream: name, Start: first}, &wire.QueryOffset{Name: "c", Stream: name}, &wire.StreamStats{Stream: name},
			&wire.Partitions{SuperStream: name}, &wire.Route{SuperStream: name}, &wire.DeleteSuperStream{Name: name},
		} {
			c.answers(wire.StreamDoesNotExist, request)
		}
	}

	c.answers(wire.OK, &wire.DeclarePublisher{ID: 1, Name: "p", Stream: "s"})
	c.answers(wire.PreconditionFailed, &wire.DeclarePublisher{ID: 1, Stream: "s"})
	c.answers(wire.PreconditionFailed, &wire.DeclarePublisher{ID: 2, Name: "p", Stream: "s"})
	c.answers(wire.PreconditionFailed, &wire.DeclarePublisher{ID: 2, Name: long, Stream: "s"})
	c.answers(wire.OK, &wire.DeletePublisher{ID: 1})
	c.answers(wire.PublisherDoesNotExist, &wire.DeletePublisher{ID: 1})
	c.publish(1, entry(5, "m"))
	c.receives(&wire.PublishError{Publisher: 1, Failures: []wire.Failure{{ID: 5, Code: wire.PublisherDoesNotExist}}})

	c.answers(wire.OK, &wire.Subscribe{ID: 1, Stream: "s", Start: first})
	c.answers(wire.SubscriptionExists, &wire.Subscribe{ID: 1, Stream: "s", Start: first})
	c.answers(wire.PreconditionFailed, &wire.Subscribe{ID: 2, Stream: "s", Start: first, Properties: properties("single-active-consumer=true")})
	c.answers(wire.PreconditionFailed, &wire.Subscribe{ID: 2, Stream: "s", Start: first, Properties: properties("name=" + long)})
	c.answers(wire.OK, &wire.Unsubscribe{ID: 1})
	c.answers(wire.SubscriptionDoesNotExist, &wire.Unsubscribe{ID: 1})
	c.receives(&wire.CreditResponse{Code: wire.SubscriptionDoesNotExist, ID: 1}, &wire.Credit{ID: 1, Credit: 1})
	c.answers(wire.NoOffset, &wire.QueryOffset{Name: "c", Stream: "s"})
	c.answers(wire.OK, &wire.Close{Code: wire.OK})
}

func TestDeliverVersion2HasTheCommittedOffset(t *testing.T) {
	w := start(t)
	p := w.producer(nil)
	p.send("a")
	p.send("b")
	for version := uint16(1); version <= 2; version++ {
		c := w.signIn("guest")
		check.OK(t, c.Call(&wire.CommandVersions{Versions: []wire.Version{{Key: wire.KeyDeliver, Least: 1, Most: version}}}))
		c.answers(wire.OK, &wire.Subscribe{ID: 9, Stream: "s", Start: wire.Start{Kind: wire.AtOffset, Value: 1}, Credit: 1})
		d, _ := c.chunk()
		if age := time.Since(time.UnixMilli(d.Time)); age.Abs() > time.Minute {
			t.Errorf("the chunk is %v old", age)
		}
		check.Equal(t, d, wire.Deliver{Version: version, Subscription: 9, Committed: uint64(version - 1), Time: d.Time, Offset: 1, Count: 1})
	}
}

func TestOneUpdateEndsAllThatAConnectionHasOfAStream(t *testing.T) {
	w := start(t)
	c := w.signIn("guest")
	setUp := func() {
		for id := range uint8(2) {
			c.answers(wire.OK, &wire.DeclarePublisher{ID: id, Stream: "s"})
			c.answers(wire.OK, &wire.Subscribe{ID: id, Stream: "s", Start: first})
		}
	}
	setUp()
	check.OK(t, w.env.DeleteStream("s"))
	c.receives(&wire.MetadataUpdate{Code: wire.StreamNotAvailable, Stream: "s"})
	c.receives(&wire.Response{To: wire.KeyCreate, Code: wire.OK}, &wire.Create{Stream: "s"})
	setUp()
	c.publish(1, entry(1, "m"))
	c.receives(&wire.PublishConfirm{Publisher: 1, IDs: []uint64{1}})
}

func TestAnUnknownFrameClosesTheConnection(t *testing.T) {
	c := start(t).signIn("guest")
	check.OK(t, check.Err(c.Write([]byte{0, 0, 0, 4, 0, 99, 0, 1})))
	check.Equal(t, codeOf(t, c.Await(wire.KeyClose)), wire.UnknownFrame)
}
