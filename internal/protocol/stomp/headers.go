package stomp

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// The headers that more than one file reads or writes.
const (
	headerAck          = "ack"
	headerDestination  = "destination"
	headerID           = "id"
	headerMessageID    = "message-id"
	headerPersistent   = "persistent"
	headerReceipt      = "receipt"
	headerReceiptID    = "receipt-id"
	headerRedelivered  = "redelivered"
	headerSubscription = "subscription"
	headerTransaction  = "transaction"
)

func required(h *frame.Head, name string) ([]byte, error) {
	value, ok := h.Get(name)
	if !ok {
		return nil, refuse("Missing "+name, "%s must include the header '%s'", h.Command, name)
	}
	return value, nil
}

// flag returns a header that is true or false. Python's clients write True.
func flag(h *frame.Head, name string, absent bool) (bool, error) {
	value, ok := h.Get(name)
	if !ok {
		return absent, nil
	}
	return parseFlag(name, value)
}

func parseFlag(name string, value []byte) (bool, error) {
	yes, err := strconv.ParseBool(string(value))
	if err != nil {
		return false, invalidHeader(name, value, "true or false")
	}
	return yes, nil
}

func parseNumber(name string, value []byte, most uint64) (uint64, error) {
	n, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || n > most {
		return 0, invalidHeader(name, value, "a whole number from 0 to "+strconv.FormatUint(most, 10))
	}
	return n, nil
}

// checkShort is for a value that is kept as a name, or as a short string of AMQP.
func checkShort(name string, value []byte) error {
	if len(value) > spec.MaxNameSize {
		return refuse("Invalid header", "the header '%s' is at most %d bytes, not %d", name, spec.MaxNameSize, len(value))
	}
	return nil
}

func invalidHeader(name string, value []byte, wanted string) error {
	return refuse("Invalid header", "the header '%s' is %s, and must be %s", name, quote(value), wanted)
}

// quote is [fault.Quote] for a value that may be as long as a frame.
func quote[T ~string | ~[]byte](value T) string {
	return fault.Quote(value[:min(len(value), 2*spec.MaxNameSize)])
}
