package bench

// A Workload is something to measure.
type Workload struct {
	Name, About string
	// NeedsPID says that it measures only memory, and so passes over a target
	// whose process is unknown.
	NeedsPID bool
	// Streams says that it needs only streams. No other workload can use the stream protocol.
	Streams bool
	// Exchanges says that it declares one, which not every protocol can.
	Exchanges bool
	// MQTT says that it is for that protocol, and no other.
	MQTT bool

	run func(*trial) error
}

// A Shape describes a flow of messages through durable queues. Publishers and
// consumers each have a connection, and are dealt out to the queues in turn, so
// there must be at least as many of each as there are queues.
type Shape struct {
	Publishers, Consumers, Queues int
	Size                          int // of a body; at least MinSize
	Persistent                    bool
	Window                        int // a publisher's unconfirmed messages; 0 asks for no confirms
	Prefetch                      int // 0 is auto-ack; otherwise each message is acked by itself
	Rate                          int // a publisher's messages per second; 0 is as fast as it can
	// Streams makes the queues streams, whose consumers each get every message. It needs a Window and a Prefetch.
	Streams bool

	topics   bool   // the queues are MQTT's topics, whose consumers each get every message
	exchange string // a type; with one, every queue gets every message
	keys     int    // with an exchange, the routing keys, and each queue's bindings
}

// broadcasts reports whether each consumer gets every message of its queue.
func (s Shape) broadcasts() bool { return s.Streams || s.topics }

// mqttShape has a window that fits the 20 publishes that Mosquitto takes at once.
func mqttShape(publishers, subscribers int, qos1 bool) Shape {
	s := Shape{Publishers: publishers, Consumers: subscribers, Queues: 1, Size: 64, topics: true}
	if qos1 {
		s.Window, s.Prefetch = 16, 1000
	}
	return s
}

var (
	backlogShape = Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 256, Persistent: true, Window: 10_000, Prefetch: 1000}
	streamShape  = Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 256, Persistent: true, Window: 10_000, Prefetch: 1000, Streams: true}
)

// Custom returns the workload that a shape describes.
func Custom(s Shape) Workload { return Workload{Name: "custom", Streams: s.Streams, run: s.run} }

// Workloads returns the named workloads.
func Workloads() []Workload {
	return []Workload{
		{Name: "stream", About: "16 B transient, one publisher, one auto-ack consumer",
			run: Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 16}.run},
		{Name: "work", About: "1 KiB persistent, 1,000 unconfirmed, prefetch 1,000, one ack each",
			run: Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 1024, Persistent: true, Window: 1000, Prefetch: 1000}.run},
		{Name: "commit", About: "256 B persistent, 64 publishers that wait for every confirm",
			run: Shape{Publishers: 64, Consumers: 1, Queues: 1, Size: 256, Persistent: true, Window: 1, Prefetch: 1000}.run},
		{Name: "spread", About: "As commit, with a queue and a consumer for each publisher",
			run: Shape{Publishers: 64, Consumers: 64, Queues: 64, Size: 256, Persistent: true, Window: 1, Prefetch: 1000}.run},
		{Name: "large", About: "64 KiB transient, auto-ack",
			run: Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 64 << 10}.run},
		{Name: "fanout", About: "256 B transient to 10 queues; deliveries are counted", Exchanges: true,
			run: Shape{Publishers: 1, Consumers: 10, Queues: 10, Size: 256, exchange: "fanout", keys: 1}.run},
		{Name: "topic", About: "256 B transient, 1,000 routing keys over 1,000 wildcard bindings", Exchanges: true,
			run: Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 256, exchange: "topic", keys: 1000}.run},
		{Name: "ping", About: "One 256 B transient message at a time, from publish to delivery", run: ping},
		{Name: "churn", About: "8 clients connect, declare an exclusive queue, bind, consume, close", Exchanges: true, run: churn},
		{Name: "backlog", About: "Queue a backlog of persistent 256 B messages, then drain it", run: backlogShape.backlog},
		{Name: "mixed", About: "A quiet queue's latency while another queue builds a backlog", run: mixed},
		{Name: "tail", About: "256 B to a stream, 10,000 unconfirmed, while one reader follows", Streams: true, run: streamShape.run},
		{Name: "replay", About: "Write a backlog of 256 B messages to a stream, then read it", Streams: true, run: streamShape.backlog},
		{Name: "idle", About: "Memory per connection that consumes an empty queue", run: idle, NeedsPID: true},
		{Name: "mqtt-in-0", About: "64 B with QoS 0, from 100 publishers to one subscriber", MQTT: true, run: mqttShape(100, 1, false).run},
		{Name: "mqtt-in-1", About: "The same with QoS 1, to a lasting session", MQTT: true, run: mqttShape(100, 1, true).run},
		{Name: "mqtt-out-0", About: "64 B with QoS 0 to 100 subscribers; deliveries are counted", MQTT: true, run: mqttShape(1, 100, false).run},
		{Name: "mqtt-out-1", About: "The same with QoS 1, to lasting sessions", MQTT: true, run: mqttShape(1, 100, true).run},
		{Name: "mqtt-sessions", About: "Make many idle sessions, publish while all are away, resume", MQTT: true, run: sessions},
	}
}

// Suits reports whether the workload can run on a target.
func (w Workload) Suits(t Target) bool { return w.Speaks(t.Protocol) && (t.PID != 0 || !w.NeedsPID) }

// Speaks reports whether a protocol can do all that the workload needs.
func (w Workload) Speaks(p Protocol) bool {
	switch p {
	case Stream:
		return w.Streams
	case STOMP:
		return !w.Streams && !w.Exchanges && !w.MQTT
	default:
		return w.MQTT == (p == MQTT)
	}
}
