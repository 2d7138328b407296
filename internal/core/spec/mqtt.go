package spec

import "github.com/leveret-mq/leveret/internal/base/field"

// argMQTTQoS marks a queue that holds the messages of MQTT subscriptions: 0 for those of QoS 0, and 1 for the others.
const argMQTTQoS = "x-mqtt-qos"

// mqttBounds are a marked queue's, by its mark. They are not arguments, so that a policy can raise them too.
// Only what was asked for at most once may be dropped to make room.
var mqttBounds = [...]field.Table{
	boundsOf(100_000, 64<<20, DropHead),
	boundsOf(1_000_000, 256<<20, RejectPublish),
}

func boundsOf(messages, bytes int64, overflow Overflow) field.Table {
	return field.Table(nil).Append(argMaxLength, field.Int(messages)).Append(argMaxBytes, field.Int(bytes)).
		Append(argOverflow, field.String(overflowNames[overflow]))
}

// MQTTQueue returns the declaration of a queue for MQTT subscriptions. Unless it is
// shared it is a session's own, and if it is durable it collects while its client is away (X9).
func MQTTQueue(name string, qos uint8, durable, shared bool) Queue {
	arguments := field.Table(nil).Append(argMQTTQoS, field.Int32(int32(min(qos, 1)))).Append(argQueueType, field.String(Classic.String()))
	if durable && !shared {
		arguments = arguments.Append(argOnOwnerExit, field.String(string(Keep)))
	}
	return Queue{Name: name, Durable: durable, Exclusive: !shared, Arguments: arguments}
}

// ForMQTT reports whether the queue is from MQTTQueue.
func (q *Queue) ForMQTT() bool { return intArgument(q.Arguments, argMQTTQoS, -1) >= 0 }

// withMQTTBounds adds the bounds that neither a marked queue's arguments nor its policies set.
func withMQTTBounds(arguments field.Table) field.Table {
	qos := intArgument(arguments, argMQTTQoS, -1)
	if qos < 0 {
		return arguments
	}
	for name, value := range mqttBounds[min(qos, 1)].All() {
		if _, set := arguments.Get(string(name)); !set {
			arguments = arguments.With(string(name), value)
		}
	}
	return arguments
}
