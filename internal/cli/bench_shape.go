package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/leveret-mq/leveret/internal/cli/bench"
)

// A benchShape is the flags that describe a workload. One that is not given is nil.
type benchShape struct {
	Queues     *int    `placeholder:"N" help:"Durable queues (1)."`
	Publishers *int    `placeholder:"N" help:"Publishing connections, dealt out to the queues (one for each)."`
	Consumers  *int    `placeholder:"N" help:"Consuming connections, dealt out to the queues (one for each)."`
	Size       *string `placeholder:"BYTES" help:"The size of a body, as in 100 or 4KiB (256)."`
	Streams    bool    `help:"Use streams, whose consumers each read every message. --confirm is then 10,000 and --prefetch 1,000, unless given."`
	Persistent bool    `help:"Publish persistent messages."`
	Confirm    *int    `placeholder:"N" help:"Ask for confirms, with at most N outstanding for each publisher."`
	Prefetch   *int    `placeholder:"N" help:"Ack each message, with this prefetch. Without it, consumers auto-ack."`
	Rate       *int    `placeholder:"N" help:"Messages a second from each publisher. Without it, as many as it can."`
}

func (f benchShape) shape() (bench.Shape, error) {
	const mostConnections, mostSize = 1000, 64 << 20
	var errs []error
	number := func(flag string, given *int, otherwise, least, most int) int {
		if given == nil {
			return otherwise
		}
		errs = append(errs, within(flag, *given, least, most))
		return *given
	}
	s := bench.Shape{Size: 256, Persistent: f.Persistent || f.Streams, Streams: f.Streams}
	s.Queues = number("--queues", f.Queues, 1, 1, mostConnections)
	s.Publishers = number("--publishers", f.Publishers, s.Queues, 1, mostConnections)
	s.Consumers = number("--consumers", f.Consumers, s.Queues, 1, mostConnections)
	var window, prefetch, least int
	if f.Streams { // which cannot do without either
		window, prefetch, least = 10_000, 1000, 1
	}
	s.Window = number("--confirm", f.Confirm, window, least, 1_000_000)
	s.Prefetch = number("--prefetch", f.Prefetch, prefetch, least, math.MaxUint16)
	s.Rate = number("--rate", f.Rate, 0, 0, 1_000_000_000)
	if min(s.Publishers, s.Consumers) < s.Queues {
		errs = append(errs, errors.New("each queue needs a publisher and a consumer, so --publishers and --consumers cannot be less than --queues"))
	}
	if f.Size != nil {
		size, err := humanize.ParseBytes(*f.Size)
		s.Size = int(size)
		if err != nil || size < bench.MinSize || size > mostSize {
			errs = append(errs, fmt.Errorf("--size must be from %d bytes to %s", bench.MinSize, humanize.IBytes(mostSize)))
		}
	}
	return s, cmp.Or(errs...)
}
