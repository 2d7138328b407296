//go:build !race

package cost_test

import (
	"encoding/binary"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/stream"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const replayed, replayedSize = 40_000, 256

func TestReplayIsOneReadAndOneWriteForEachChunkAndAllocatesNoBuffers(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		protocol := stream.Protocol(r.broker, stream.Config{})
		publisher := r.record(protocol, wire.Append(streamGreeting(&wire.Create{Stream: "s"}), 1, &wire.DeclarePublisher{Stream: "s"}))
		publisher.send(numberedPublishes())
		time.Sleep(time.Hour) // for the keeper to finish
		synctest.Wait()

		reader := r.record(protocol, streamGreeting(&wire.Heartbeat{}))
		replay(t, reader, 0) // which fills the pools
		reader.take()
		opens, reads, bytesRead := r.disk.opens.Load(), r.disk.reads.Load(), r.disk.bytesRead.Load()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		chunks, _ := replay(t, reader, 1)
		runtime.ReadMemStats(&after)

		opens, reads, bytesRead = r.disk.opens.Load()-opens, r.disk.reads.Load()-reads, r.disk.bytesRead.Load()-bytesRead
		const size = replayed * replayedSize
		for _, count := range []struct {
			what             string
			got, least, most int64
		}{
			{"chunks", chunks, 1, size / (112 << 10)},
			{"writes", int64(reader.take().Writes), 1, chunks + 1},
			{"reads", reads, 1, bytesRead / (160 << 10)},
			{"bytes read", bytesRead, size / 2, size * 5 / 4}, // the newest are still in memory
			{"opens", opens, 1, reads * 3 / 4},                // the chunks of one credit share one
			{"files left open", r.disk.opens.Load() - r.disk.closes.Load(), 0, 0},
			{"allocations", int64(after.Mallocs - before.Mallocs), 0, 20 * chunks},
			{"bytes allocated", int64(after.TotalAlloc - before.TotalAlloc), 0, size / 2}, // each processor has its own pools
		} {
			if count.got < count.least || count.got > count.most {
				t.Errorf("%d %s, want from %d to %d", count.got, count.what, count.least, count.most)
			}
		}
	})
}

func TestChunksFitTheFrameSizeThatTheClientAgreedTo(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		protocol := stream.Protocol(r.broker, stream.Config{})
		r.record(protocol, wire.Append(streamGreeting(&wire.Create{Stream: "s"}), 1, &wire.DeclarePublisher{Stream: "s"})).send(numberedPublishes())
		time.Sleep(time.Hour) // so that some are on disk
		synctest.Wait()
		reader := r.record(protocol, streamGreetingWith(wire.Tune{FrameMax: 64 << 10}, &wire.Heartbeat{}))
		if _, largest := replay(t, reader, 0); largest > 64<<10 {
			t.Errorf("a frame had %d bytes", largest)
		}
	})
}

// numberedPublishes returns frames whose messages each end with their number.
func numberedPublishes() (b []byte) {
	var frame wire.PublishBuilder
	data := make([]byte, replayedSize)
	for n := uint64(0); n < replayed; {
		b = frame.Begin(b, 0)
		for range smallBatch {
			binary.BigEndian.PutUint64(data[replayedSize-8:], n)
			b = frame.Add(b, &wire.Entry{ID: n, Data: data})
			n++
		}
		b = frame.End(b)
	}
	return b
}

// replay reads and checks the whole stream. It gives credit for two chunks at a time, which a socket never refuses.
func replay(t *testing.T, c *recorder, subscription uint8) (chunks int64, largest int) {
	c.send(wire.Append(nil, 1, &wire.Subscribe{ID: subscription, Stream: "s", Start: wire.Start{Kind: wire.First}}))
	credit := wire.Append(nil, 0, &wire.Credit{ID: subscription, Credit: 2})
	for next := uint64(0); next < replayed; {
		c.output = c.output[:0]
		c.send(credit)
		if len(c.output) == 0 {
			t.Fatalf("nothing came after %d messages", next)
		}
		for rest := c.output; len(rest) > 0; chunks++ {
			f, size, err := wire.ParseFrame(rest, len(rest))
			check.OK(t, err)
			largest = max(largest, size)
			_, entries, err := wire.ParseDeliver(f)
			check.OK(t, err)
			for rest = rest[size:]; len(entries) > 0; next++ {
				var m []byte
				m, entries, _ = wire.CutMessage(entries)
				if got := binary.BigEndian.Uint64(m[replayedSize-8:]); got != next {
					t.Fatalf("message %d came in place of %d", got, next)
				}
			}
		}
	}
	return chunks, largest
}
