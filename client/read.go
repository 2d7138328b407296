package client

import (
	"errors"
	"fmt"
	"os"

	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A reader handles the frames of one link.
type reader struct {
	conn    *Conn
	link    *link
	decoder decoder
	run     run
}

// A run is consecutive deliveries to one consumer, which gets them together.
type run struct {
	channelID, consumerTag string
	deliveries             deliveries
	pushed                 int // how many of them count against the consumer's window
}

// read handles the broker's frames until the link fails.
func (c *Conn) read(l *link) error {
	r := reader{conn: c, link: l}
	for {
		if !l.frames.Ready() {
			r.endRun()
		}
		contents, err := l.nextFrame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("missed heartbeats: nothing from the broker for %v", 2*l.heartbeat())
		}
		if err == nil {
			err = r.handle(contents)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) handle(contents []byte) error {
	var d wireDelivery
	if d.read(contents) {
		r.decoder.fill(r.add(d.channelID, d.consumerTag, d.pulled), &d)
		return nil
	}
	r.endRun() // what follows a delivery may end its consumer
	if id, receipt, ok := r.decoder.readConfirm(contents); ok && r.link.confirm(id, receipt) {
		return nil
	}
	var e pb.BrokerEnvelope
	if err := decodeEnvelope(contents, &e); err != nil {
		return err
	}
	switch kind := e.Kind.(type) {
	case *pb.BrokerEnvelope_Delivery:
		d := kind.Delivery
		r.add([]byte(d.ChannelId), []byte(d.ConsumerTag), d.Pulled).decode(d)
	case *pb.BrokerEnvelope_Response:
		if !r.link.answer(kind.Response) && !kind.Response.Ok {
			r.conn.emit(Failed, refusal(kind.Response))
		}
	case *pb.BrokerEnvelope_PublishingBlocked:
		if notice := kind.PublishingBlocked; notice.Blocked {
			r.conn.emit(Blocked, fmt.Errorf("%w: %s", ErrBlocked, notice.Reason))
		} else {
			r.conn.emit(Unblocked, nil)
		}
	default:
		r.conn.tellChannel(&e)
	}
	return nil
}

// add returns the place for a consumer's next delivery.
func (r *reader) add(channelID, consumerTag []byte, pulled bool) *Delivery {
	run := &r.run
	if run.channelID != string(channelID) || run.consumerTag != string(consumerTag) {
		r.endRun()
		frame.Reuse(&run.channelID, channelID)
		frame.Reuse(&run.consumerTag, consumerTag)
	}
	if !pulled {
		run.pushed++
	}
	d := run.deliveries.add()
	d.Tag.link = r.link
	return d
}

func (r *reader) endRun() {
	run := &r.run
	if run.deliveries.count == 0 {
		return
	}
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if consumer := r.conn.consumer(run.channelID, run.consumerTag); consumer != nil {
		consumer.receive(run)
	}
	run.deliveries, run.pushed = deliveries{}, 0
}

func (c *Conn) tellChannel(e *pb.BrokerEnvelope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch kind := e.Kind.(type) {
	case *pb.BrokerEnvelope_ConsumerCancelled:
		notice := kind.ConsumerCancelled
		if consumer := c.consumer(notice.ChannelId, notice.ConsumerTag); consumer != nil {
			consumer.finish(fmt.Errorf("%w by the broker: %s", ErrCancelled, notice.Reason))
			// Its queue was deleted, and a reconnection must not bring it back.
			consumer.channel.declared().forgetQueue(consumer.queue)
		}
	case *pb.BrokerEnvelope_ChannelClosed:
		if ch := c.channels[kind.ChannelClosed.ChannelId]; ch != nil {
			ch.lose(&Error{Code: int(kind.ChannelClosed.Code), Reason: kind.ChannelClosed.Reason})
		}
	}
}

func (c *Conn) consumer(channel, tag string) *Consumer {
	if ch := c.channels[channel]; ch != nil {
		return ch.consumers[tag]
	}
	return nil
}
