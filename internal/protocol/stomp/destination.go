package stomp

import (
	"bytes"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

const (
	prefixQueue      = "/queue/"
	prefixTopic      = "/topic/"
	prefixExchange   = "/exchange/"
	prefixAMQQueue   = "/amq/queue/"
	prefixReplyQueue = "/reply-queue/"
	prefixTempQueue  = "/temp-queue/"

	topicExchange = "amq.topic"
	// escapedSlash is a destination's only escape, as in RabbitMQ. Any other percent sign is itself.
	escapedSlash = "%2F"
)

// A destinationKind says what a destination makes if it is missing.
type destinationKind uint8

const (
	toQueue         destinationKind = iota // the queue that it names
	toExistingQueue                        // nothing
	toTopic                                // a queue for each subscription, which may be durable
	toExchange                             // an exclusive queue for each subscription
)

// A destination is an exchange and a routing key. For a queue those are the default exchange and its name.
type destination struct {
	kind          destinationKind
	exchange, key []byte
}

var topicExchangeName = []byte(topicExchange)

func cutPrefix(text []byte, prefix string) (rest []byte, found bool) {
	if len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix {
		return text[len(prefix):], true
	}
	return nil, false
}

// destinationOf returns slices of the frame, unless a name has an escape.
func destinationOf(h *frame.Head) (destination, error) {
	text, err := required(h, headerDestination)
	if err != nil {
		return destination{}, err
	}
	if name, ok := cutPrefix(text, prefixQueue); ok {
		return named(destination{kind: toQueue}, name, text)
	}
	if key, ok := cutPrefix(text, prefixTopic); ok {
		return named(destination{kind: toTopic, exchange: topicExchangeName}, key, text)
	}
	if name, ok := cutPrefix(text, prefixAMQQueue); ok {
		return named(destination{kind: toExistingQueue}, name, text)
	}
	if rest, ok := cutPrefix(text, prefixExchange); ok {
		name, key, _ := bytes.Cut(rest, []byte("/"))
		if len(name) == 0 || bytes.IndexByte(key, '/') >= 0 {
			return destination{}, invalidDestination(text)
		}
		return destination{toExchange, unescapeSlashes(name), unescapeSlashes(key)}, nil
	}
	if name, ok := cutPrefix(text, prefixReplyQueue); ok && len(name) > 0 { // a message's reply-to, as it is
		return destination{kind: toExistingQueue, key: name}, nil
	}
	if _, ok := cutPrefix(text, prefixTempQueue); ok {
		return destination{}, refuse("Invalid destination", "%s is only for the header 'reply-to', which subscribes to it", quote(text))
	}
	if len(text) > 0 && text[0] != '/' {
		return destination{kind: toQueue, key: unescapeSlashes(text)}, nil
	}
	return destination{}, refuse("Unknown destination", "%s is not a valid destination: it must be a name after %s, %s, %s, %s or %s",
		quote(text), prefixQueue, prefixTopic, prefixExchange, prefixAMQQueue, prefixReplyQueue)
}

func named(d destination, name, whole []byte) (destination, error) {
	if len(name) == 0 || bytes.IndexByte(name, '/') >= 0 {
		return d, invalidDestination(whole)
	}
	d.key = unescapeSlashes(name)
	return d, nil
}

func invalidDestination(text []byte) error {
	return refuse("Invalid destination", "%s is not a valid destination: a name cannot be empty, and a slash in it is written %s", quote(text), escapedSlash)
}

func unescapeSlashes(name []byte) []byte {
	if bytes.IndexByte(name, '%') < 0 {
		return name
	}
	return bytes.ReplaceAll(name, []byte(escapedSlash), []byte("/"))
}

// appendDestination adds the header that says where a message was sent.
func appendDestination(b []byte, v frame.Version, m message.Message) []byte {
	b = append(b, headerDestination+":"...)
	switch exchange, key := m.Exchange(), m.RoutingKey(); {
	case len(exchange) == 0:
		b = appendName(append(b, prefixQueue...), v, key)
	case string(exchange) == topicExchange:
		b = appendName(append(b, prefixTopic...), v, key)
	case len(key) == 0:
		b = appendName(append(b, prefixExchange...), v, exchange)
	default:
		b = appendName(append(b, prefixExchange...), v, exchange)
		b = appendName(append(b, '/'), v, key)
	}
	return append(b, '\n')
}

func appendName(b []byte, v frame.Version, name []byte) []byte {
	for slash := bytes.IndexByte(name, '/'); slash >= 0; slash = bytes.IndexByte(name, '/') {
		b, name = append(frame.AppendEscaped(b, v, name[:slash]), escapedSlash...), name[slash+1:]
	}
	return frame.AppendEscaped(b, v, name)
}
