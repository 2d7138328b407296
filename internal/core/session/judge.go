package session

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
)

// A Judge is an Output that decides for each message whether it needs an ack, and has credit of its own, as MQTT does.
// Only a stream's messages still go to its Deliver.
type Judge interface {
	Output
	// Judge is called under the same locks as Deliver.
	Judge(k *Consumer, o Offer) Verdict
}

// An Offer is a message that a [Judge] may take.
type Offer struct {
	Message     message.Message
	Tag         uint64 // that it has if it awaits an ack
	Seq         uint64 // see [queue.Ref.Seq]
	Now         int64
	Redelivered bool
}

// A Verdict is what a [Judge] has done with an offer.
type Verdict uint8

// The verdicts. After each of the last three, the message stays in its queue.
const (
	AwaitsAck Verdict = iota
	Settled           // it was sent at most once, or is not wanted
	NoRoom            // in the output; [Connection.Resume] must follow
	NoCredit          // for any consumer, until an ack or [Channel.Wake]
	HeldBack          // from this consumer, until its ack, [Channel.Wake] or [Consumer.Resume]
)

// submit is send for a channel with a judge.
func (k *Consumer) submit(judge Judge, d *queue.Delivery, now int64) (taken bool) {
	ch := k.channel
	switch judge.Judge(k, Offer{d.Message, ch.lastTag + 1, d.Ref.Seq(), now, d.Redelivered}) {
	case AwaitsAck:
		k.noteSent(d, true, now)
		return true
	case Settled:
		k.subscription.NeedsNoAck()
		k.noteSent(d, false, now)
		return true
	case NoRoom:
		k.waitIn(&ch.conn.awaitingRoom)
	case NoCredit:
		k.waitIn(&ch.awaitingCredit)
	case HeldBack:
		k.stalled = true
	}
	return false
}

// NextSeq is called inside [Judge.Judge]. All that its queue has been given so far has a lower [Offer.Seq].
func (k *Consumer) NextSeq() uint64 { return k.subscription.NextSeq() }

// Resume offers the consumer messages again. It is called outside Do.
func (k *Consumer) Resume() {
	c := k.channel.conn
	c.contain(func() { c.env.Background(func(fx *queue.Effects) { k.queue.Messages().Resume(&k.subscription, fx) }) })
}

// Wake says that the judge has more credit. k, unless nil, may have been held back.
func (ch *Channel) Wake(k *Consumer) {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.openBatch()
	b.wakeList(&ch.awaitingCredit)
	if k != nil {
		b.wake(k)
	}
}
