//go:build !race

package cost_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/protocol/native"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A nativeClient counts the frames of the native protocol. Each response that is ok counts as a confirm.
type nativeClient struct{ *client }

func (c nativeClient) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes++
	for rest := b; len(rest) > 0; {
		end := frame.PrefixSize + int(binary.BigEndian.Uint32(rest))
		envelope := rest[frame.PrefixSize:end]
		rest = rest[end:]
		var f frame.Fields
		if f.Open(envelope, frame.Delivery) {
			c.delivered++
		} else if f.Open(envelope, frame.Response) {
			f.Text(1) // req_id
			f.Text(2) // channel_id
			c.confirms += int(f.Uint(3))
		}
	}
	return len(b), nil
}

func envelopes(all ...*pb.ClientEnvelope) (b []byte) {
	for _, e := range all {
		start := len(b)
		b, _ = proto.MarshalOptions{}.MarshalAppend(frame.Begin(b), e)
		frame.End(b[start:])
	}
	return b
}

func (r *rig) connectNative(requests ...*pb.ClientEnvelope) *client {
	c, done := &client{input: make(chan []byte)}, make(chan struct{})
	go func() {
		defer close(done)
		r.driver.ServeConn(r.t.Context(), nativeClient{c}, native.Protocol(r.broker))
	}()
	r.t.Cleanup(func() { close(c.input); <-done })
	c.send(envelopes(append([]*pb.ClientEnvelope{
		{Kind: &pb.ClientEnvelope_OpenConnection{OpenConnection: &pb.OpenConnectionRequest{Version: 1, User: "guest", Password: []byte("guest"), HeartbeatMs: new(uint32(0))}}},
		{Kind: &pb.ClientEnvelope_OpenChannel{OpenChannel: &pb.OpenChannelRequest{ChannelId: "c"}}},
	}, requests...)...))
	c.send(bytes.Repeat(envelopes(&pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Heartbeat{}}), 100_000)) // so that the broker's input buffer has grown
	check.Equal(r.t, c.take().Confirms, 2+len(requests))
	return c
}

func (r *rig) nativeConsumer(autoAck bool) *client {
	return r.connectNative(
		&pb.ClientEnvelope{Kind: &pb.ClientEnvelope_DeclareQueue{DeclareQueue: &pb.DeclareMsgQueueRequest{ChannelId: "c", VhostName: "/", QueueName: "q", Durable: true}}},
		&pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Consume{Consume: &pb.BasicConsumeRequest{ChannelId: "c", VhostName: "/", QueueName: "q", AutoAck: autoAck}}},
	)
}

// nativePublishes are persistent and ask for confirms, or neither.
func nativePublishes(n int, safe bool) []byte {
	r := &pb.BasicPublishRequest{ChannelId: "c", VhostName: "/", RoutingKey: []byte("q"), Body: make([]byte, 256), NoResponse: !safe}
	if safe {
		r.ReqId, r.Properties = "request", &pb.Properties{DeliveryMode: new(uint32(2))}
	}
	return bytes.Repeat(envelopes(&pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Publish{Publish: r}}), n)
}

func nativeAcks(after, n int) (b []byte) {
	for tag := after + 1; tag <= after+n; tag++ {
		r := &pb.BasicAckRequest{ChannelId: "c", VhostName: "/", DeliveryTag: uint64(tag), NoResponse: true}
		b = append(b, envelopes(&pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Ack{Ack: r}})...)
	}
	return b
}

func TestAllocationsOfATransientNativeMessage(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		consumer, publisher, input := r.nativeConsumer(true), r.connectNative(), nativePublishes(batch, false)
		allocatesOnlyTheMessage(t, func(int) { publisher.send(input) }, consumer)
		check.Equal(t, publisher.take(), tally{})
	})
}

func TestAllocationsOfAPersistentNativeMessageWithItsConfirmAndAck(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		consumer, publisher, input := r.nativeConsumer(false), r.connectNative(), nativePublishes(batch, true)
		var answers [][]byte
		for n := range 2 * batches {
			answers = append(answers, nativeAcks(n*batch, batch))
		}
		allocatesOnlyTheMessage(t, func(n int) {
			publisher.send(input)
			consumer.send(answers[n])
		}, consumer)
		check.Equal(t, publisher.take().Confirms, 2*batches*batch)
	})
}

func TestOneReadOfNativeMessagesIsOneSyncAndOneWriteToEachClient(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startJournal()
		consumer, publisher := r.nativeConsumer(false), r.connectNative()
		publisher.send(nativePublishes(200, true))
		check.Equal(t, consumer.take(), tally{Writes: 1, Delivered: 200})
		check.Equal(t, publisher.take(), tally{Writes: 1, Confirms: 200})
		check.Equal(t, r.disk.take(), diskTally{Writes: 1, Syncs: 1})

		consumer.send(nativeAcks(0, 200))
		check.Equal(t, consumer.take(), tally{})
	})
}
