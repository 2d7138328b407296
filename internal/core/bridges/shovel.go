package bridges

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// An AckMode says when a message is acked at its source.
type AckMode string

// The modes.
const (
	OnConfirm AckMode = "on-confirm"
	OnPublish AckMode = "on-publish"
	NoAck     AckMode = "no-ack"
)

// Pace is the settings that every bridge has.
type Pace struct {
	AckMode        AckMode
	Prefetch       int // 0 for no limit
	ReconnectDelay time.Duration
}

func defaultPace() Pace {
	return Pace{AckMode: OnConfirm, Prefetch: 1000, ReconnectDelay: 5 * time.Second}
}

func (p *Pace) read(r *reader) {
	choose(r, "ack-mode", &p.AckMode, string(OnConfirm), string(OnPublish), string(NoAck))
	number(r, "prefetch-count", &p.Prefetch, 0, math.MaxUint16)
	r.seconds("reconnect-delay", &p.ReconnectDelay)
}

// The keys of a shovel that RabbitMQ lacks.
const (
	KeyOnDemand = "leveret-on-demand"
	KeyVerbatim = "leveret-verbatim"
)

// A Shovel is the value of a shovel's parameter.
type Shovel struct {
	Pace
	Source, Target    ShovelEnd
	ConsumerArguments field.Table

	// It deletes itself after Count messages if that is not nil, or with CountsQueue after those that wait when it starts.
	Count       *int64
	CountsQueue bool

	AddsHeaders, AddsTimestamp bool
	Properties                 message.Properties // those that replace a message's own

	OnDemand bool // it takes messages only while a consumer of the target queue has room
	Verbatim bool // they keep their exchange and routing key, which needs a Leveret as the target
}

// ReadsAs reports whether two shovels consume one queue in the same way, so that a place in a stream holds for both.
func (s *Shovel) ReadsAs(other *Shovel) bool {
	shared := func(u URI) bool {
		return slices.ContainsFunc(other.Source.URIs, func(v URI) bool { return u.HostPort == v.HostPort && u.VHost == v.VHost })
	}
	return s.Source.Queue == other.Source.Queue && slices.Equal(s.ConsumerArguments, other.ConsumerArguments) && slices.ContainsFunc(s.Source.URIs, shared)
}

// A ShovelEnd is a queue or an exchange. A target with neither is where each message was published to.
type ShovelEnd struct {
	URIs           []URI
	Queue          string
	QueueArguments field.Table
	Predeclared    bool
	Exchange, Key  *string
}

func parseShovel(value json.RawMessage) (*Shovel, error) {
	s, r := &Shovel{Pace: defaultPace()}, newReader(value)
	s.Source.read(r, "src-")
	s.Target.read(r, "dest-")
	s.read(r)
	number(r, "src-prefetch-count", &s.Prefetch, 0, math.MaxUint16)
	r.table("src-consumer-args", &s.ConsumerArguments)
	s.readDeleteAfter(r, "delete-after")
	s.readDeleteAfter(r, "src-delete-after")
	for _, prefix := range []string{"", "dest-"} { // the first is the older spelling
		r.flag(prefix+"add-forward-headers", &s.AddsHeaders)
		r.flag(prefix+"add-timestamp-header", &s.AddsTimestamp)
		s.readProperties(r, prefix+"publish-properties")
	}
	r.flag(KeyOnDemand, &s.OnDemand)
	r.flag(KeyVerbatim, &s.Verbatim)
	var internal bool
	if r.flag("internal", &internal) && internal {
		r.fail("internal", "Leveret does not protect a shovel from deletion")
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return s, s.check()
}

func (e *ShovelEnd) read(r *reader, prefix string) {
	var protocol string
	choose(r, prefix+"protocol", &protocol, "amqp091", "local")
	e.URIs = r.uris(prefix + "uri")
	if protocol == "local" && !allLocal(e.URIs) {
		r.fail(prefix+"protocol", "local needs a URI with no host")
	}
	if r.name(prefix+"queue", &e.Queue) && e.Queue == "" {
		r.fail(prefix+"queue", "it is empty")
	}
	r.table(prefix+"queue-args", &e.QueueArguments)
	r.flag(prefix+"predeclared", &e.Predeclared)
	e.Exchange, e.Key = r.optionalName(prefix+"exchange"), r.optionalName(prefix+"exchange-key")
	switch {
	case e.Queue != "" && e.Exchange != nil:
		r.fail(prefix+"exchange", "it cannot go with %squeue", prefix)
	case e.Queue == "" && len(e.QueueArguments) > 0:
		r.fail(prefix+"queue-args", "it needs %squeue", prefix)
	}
}

func allLocal(uris []URI) bool {
	return !slices.ContainsFunc(uris, func(u URI) bool { return !u.Local() })
}

func (s *Shovel) readDeleteAfter(r *reader, key string) {
	value, given := r.take(key)
	if !given {
		return
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // a number stays as it is
	s.Count, s.CountsQueue = nil, text == "queue-length"
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n >= 0 {
		s.Count = &n
	} else if !s.CountsQueue && text != "never" {
		r.fail(key, "it must be never, queue-length or a number of messages")
	}
}

func (s *Shovel) readProperties(outer *reader, key string) {
	value, given := outer.take(key)
	if !given {
		return
	}
	r, p := newReader(value), &s.Properties
	for _, each := range TextProperties(p) {
		if text := r.optionalName(each.Name); text != nil {
			*each.Value, p.Flags = []byte(*text), p.Flags|each.Flag
		}
	}
	var n int64
	if number(r, "delivery_mode", &n, 1, 2) {
		p.DeliveryMode, p.Flags = uint8(n), p.Flags|message.HasDeliveryMode
	}
	if number(r, "priority", &n, 0, math.MaxUint8) {
		p.Priority, p.Flags = uint8(n), p.Flags|message.HasPriority
	}
	if number(r, "timestamp", &n, 0, math.MaxInt64) {
		p.Timestamp, p.Flags = uint64(n), p.Flags|message.HasTimestamp
	}
	if ttl, err := strconv.ParseUint(string(p.Expiration), 10, 64); p.Flags&message.HasExpiration != 0 && (err != nil || ttl > spec.MaxMillis) {
		r.fail("expiration", "it must be a number of milliseconds, in a string")
	}
	if err := r.finish(); err != nil {
		outer.fail(key, "%v", err)
	}
}

// A TextProperty points to one of a message's properties.
type TextProperty struct {
	Name  string
	Flag  message.Flags
	Value *[]byte
}

// TextProperties lists those of p, always in the same order.
func TextProperties(p *message.Properties) [10]TextProperty {
	return [...]TextProperty{
		{"content_type", message.HasContentType, &p.ContentType}, {"content_encoding", message.HasContentEncoding, &p.ContentEncoding},
		{"correlation_id", message.HasCorrelationID, &p.CorrelationID}, {"reply_to", message.HasReplyTo, &p.ReplyTo},
		{"expiration", message.HasExpiration, &p.Expiration}, {"message_id", message.HasMessageID, &p.MessageID},
		{"type", message.HasType, &p.Type}, {"user_id", message.HasUserID, &p.UserID},
		{"app_id", message.HasAppID, &p.AppID}, {"cluster_id", message.HasClusterID, &p.ClusterID},
	}
}

// Ends reports whether the shovel deletes itself.
func (s *Shovel) Ends() bool { return s.Count != nil || s.CountsQueue }

func (s *Shovel) check() error {
	from, to := &s.Source, &s.Target
	switch {
	case from.Queue == "" && from.Exchange == nil:
		return invalid("a shovel needs 'src-queue' or 'src-exchange'")
	case s.Count != nil && s.AckMode == NoAck:
		return invalid("a number in 'src-delete-after' cannot go with no-ack, which would lose the messages that were sent beyond it")
	case s.OnDemand && (to.Queue == "" || !allLocal(to.URIs)):
		return invalid("'%s' needs a 'dest-queue', and a 'dest-uri' with no host", KeyOnDemand)
	case s.Verbatim && to.Queue == "":
		return invalid("'%s' needs a 'dest-queue'", KeyVerbatim)
	case from.Queue != "" && from.Queue == to.Queue && !s.Ends() && from.URIs[0].String() == to.URIs[0].String():
		return invalid("the source and the destination are the same queue, so its messages would go round for ever")
	}
	return nil
}
