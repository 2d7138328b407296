package mqtt_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"path"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs/sim"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

var cutSeeds = flag.Int("cut-seeds", 2, "how many runs of power cuts to make")

// serveDevices serves them until nothing more happens, and stops the broker. It returns what a power
// cut before the disk's cutAt-th operation left, or else one at the end. The devices hear nothing after that.
func serveDevices(b *coretest.Broker, cutAt int64, seed uint64, devices ...*device) (left *sim.Disk) {
	var deaf atomic.Bool
	var operations atomic.Int64
	cut := sync.OnceFunc(func() {
		deaf.Store(true)
		left = b.Disk.PowerCut(seed)
	})
	b.Disk.Intercept(func(sim.Op) error {
		if operations.Add(1) == cutAt {
			cut()
		}
		return nil
	})
	ctx, stop := context.WithCancelCause(context.Background())
	server, protocol := driver.New(b.Broker, len(devices)), mqtt.Protocol(b.Broker)
	var running sync.WaitGroup
	for _, d := range devices {
		near, far := net.Pipe()
		running.Go(func() { server.ServeConn(ctx, farEnd{Conn: far}, protocol) })
		running.Go(func() { d.run(near, &deaf) })
	}
	time.Sleep(time.Second)
	cut()
	b.Stop()
	stop(shutdown.ErrStopping)
	running.Wait()
	check.OK(b.T, b.Shutdown())
	return left
}

func TestPowerCutsNeitherLoseNorRepeatQoS2(t *testing.T) {
	const cuts, perCut = 25, 30
	for seed := range uint64(*cutSeeds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
				random := rand.New(rand.NewPCG(seed, 0))
				source := &device{name: "source"}
				once, away := &device{name: "once", filter: "numbers/#", qos: 2}, &device{name: "away", filter: "numbers/+", qos: 2}
				leastOnce, shared := &device{name: "least", filter: "#", qos: 1}, &device{name: "shared", filter: "$share/g/#", qos: 1}
				all := []*device{source, once, leastOnce, shared, away}
				b = b.OpenOn(serveDevices(b, 0, seed, all...))
				for i := range cuts {
					source.end = source.next + perCut
					b = b.OpenOn(serveDevices(b, 1+random.Int64N(50), random.Uint64(), all[:len(all)-min(i%4, 1)]...))
				}
				b = b.OpenOn(serveDevices(b, 0, seed, all...))
				late := &device{name: "late", filter: "+/source", qos: 2}
				serveDevices(b, 0, seed, late)

				want := make([]int, source.end)
				for i := range want {
					want[i] = i
				}
				check.Equal(t, source.completed, len(want))
				check.Equal(t, once.got, want)
				check.Equal(t, away.got, want)
				check.Equal(t, late.got, want[len(want)-1:])
				for _, d := range all {
					check.Equal(t, []int{d.wasNew, len(d.held)}, []int{1, 0})
					if d.qos == 1 {
						check.Equal(t, slices.Compact(slices.Sorted(slices.Values(d.got))), want)
					}
				}
			})
		})
	}
}

// A publisher sends again all that it had sent. Each queue must then have each message once, so a cut may leave
// neither a copy without the row of its packet id, nor that row without one of the copies.
func TestAQoS2MessageAndItsPacketIDAreStoredTogether(t *testing.T) {
	const publishAll = "repeat 2 p > PUBLISH t [[x]]450 qos=2 id=% dup" // in one read, and so one batch, which spans sectors
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		play(b, v311, "repeat 3 s% connects lasting", "repeat 3 s% subscribes t 2", "repeat 3 s% leaves", "p connects lasting")
		b = b.OpenOn(b.Disk)
		begun, stored := b.Disk.Now(), map[int]bool{}
		play(b, v311, "p resumes", publishAll, "repeat 2 p < PUBREC %")
		for _, left := range crashesOf(t, b.Disk, begun) {
			after := b.OpenOn(left)
			stored[after.Hosts.Find("/").FindQueue("mqtt-subscription-s1qos1").Stats().Messages] = true
			play(after, v311, "p resumes", publishAll, "repeat 2 p < PUBREC %", "queues[[ mqtt-subscription-s%qos1:2]]3")
		}
		check.Equal(t, stored, map[int]bool{0: true, 2: true})
	})
}

// crashesOf returns what a power cut could leave after each operation from begun on, and each write to the journal torn at each sector.
func crashesOf(t *testing.T, history *sim.Disk, begun int) (all []*sim.Disk) {
	const sector = 512
	var before map[string][]byte
	for cut := range history.Cuts() {
		if cut.After < begun {
			continue
		}
		name, now := cut.Last.Name, cut.Kill().Files()
		if cut.After > begun && cut.Last.Kind == sim.Write && path.Dir(name) == format.JournalDir {
			old := make([]byte, len(now[name]))
			copy(old, before[name])
			for at := 0; at < len(old) && !bytes.Equal(old[at:], now[name][at:]); at += sector {
				if bytes.Equal(old[:at], now[name][:at]) {
					continue
				}
				torn := cut.Kill()
				f, err := torn.Open(name)
				check.OK(t, err)
				check.OK(t, errors.Join(check.Err(f.WriteAt(old[at:], int64(at))), f.Close()))
				all = append(all, torn)
			}
		}
		all, before = append(all, cut.PowerCut(0)), now
	}
	return all
}

func TestAMessageForManyAbsentSessionsIsWrittenOnce(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		const size = 4000
		play(b, v5, "repeat 10 s% connects lasting", "repeat 10 s% subscribes t 2", "repeat 10 s% leaves")
		for qos := 1; qos <= 2; qos++ {
			b = b.OpenOn(b.Disk)
			play(b, v5, fmt.Sprintf("p%d connects lasting", qos), fmt.Sprintf("p%d publishes t [[%d]]%d qos=%d", qos, qos, size, qos))
			copies := map[string]int{}
			for name, data := range b.Disk.Files() {
				copies[path.Dir(name)] += bytes.Count(data, bytes.Repeat([]byte{'0' + byte(qos)}, size))
			}
			check.Equal(t, []int{copies[format.JournalDir], copies[format.SegmentDir]}, []int{1, 1})
		}
	})
}

func TestTheFiltersOfASubscribeShareTheirSyncs(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		var syncs atomic.Int64
		b.Disk.Intercept(func(op sim.Op) error {
			if op.Kind == sim.Sync {
				syncs.Add(1)
			}
			return nil
		})
		p := newPlayer(b, v311)
		syncsOf := func(lines ...string) int64 {
			before := syncs.Load()
			for _, line := range lines {
				p.play(line)
			}
			return syncs.Load() - before
		}
		syncsOf("s connects lasting", "s subscribes first 1")
		own := syncsOf("s > SUBSCRIBE 1[[ t% 1]]50", "s < SUBACK 1[[ 1]]50")
		shared := syncsOf("s > SUBSCRIBE 2[[ $share/g/u% 1]]50", "s < SUBACK 2[[ 1]]50")
		p.playAll("crash", "s resumes", "p connects", "p publishes t50 m qos=1", "s gets t50 m qos=1", "p publishes u50 m qos=1", "s gets u50 m qos=1")
		if max(own, shared) > 6 { // the groups' queues, the rows and the bindings each have a commit, of up to two syncs
			t.Errorf("50 filters took %d syncs, and 50 shared ones %d", own, shared)
		}
	})
}
