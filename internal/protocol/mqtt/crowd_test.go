package mqtt_test

import (
	"flag"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/mqtt"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

var crowdVisits = flag.Int("crowd-visits", 25, "how often each client of a crowd connects")

// Each of these stands for what a client may send, with one choice for each group of alternatives.
var (
	crowdConnects = []string{
		"CONNECT id=c(1|2|3) (keep|keep|clean) (will=t/1|will=t/2 will-qos=2 will-retain|) {session-expiry=(0|1|100) will.delay=(0|1) receive-maximum=(1|9)}",
	}
	crowdPackets = []string{
		"PUBLISH t/(1|2) m qos=(0|1|2) id=(1|2|3) (retain|) {(expiry=1|)}",
		"PUBLISH t/(1|2) m qos=2 id=(1|2|3)",
		"SUBSCRIBE 1 (t/1|t/+|#|$share/g/t/+) (0|1|2)",
		"UNSUBSCRIBE 1 (t/1|t/+|#|$share/g/t/+)",
		"(PUBACK|PUBREC|PUBREL|PUBCOMP) (2|3|4|5|60001)",
		"PUBREC (2|3|4) {(success|unspecified)}",
	}
)

func choose(random *rand.Rand, lines []string) (line string) {
	for part := range strings.SplitSeq(lines[random.IntN(len(lines))], ")") {
		text, alternatives, _ := strings.Cut(part, "(")
		choices := strings.Split(alternatives, "|")
		line += text + choices[random.IntN(len(choices))]
	}
	return line
}

func (p *player) visit(random *rand.Rand) {
	near, far := net.Pipe()
	defer near.Close()
	p.running.Go(func() { p.driver.ServeConn(p.ctx, farEnd{Conn: far}, mqtt.Protocol(p.broker.Broker)) })
	p.running.Go(func() { _, _ = io.Copy(io.Discard, near) }) // which ends with either side's close
	_, err := near.Write(encode(v5, choose(random, crowdConnects)))
	for n := random.IntN(20); n > 0 && err == nil; n-- { // an error is a takeover
		_, err = near.Write(encode(v5, choose(random, crowdPackets)))
	}
}

// Clients take each other's sessions, while those expire and an operator deletes their queues. It is also for the race detector.
func TestACrowdLeavesNothingBehind(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		p := newPlayer(b, v5)
		var crowd sync.WaitGroup
		for seed := range uint64(6) {
			random := rand.New(rand.NewPCG(seed, 0))
			crowd.Go(func() {
				for range *crowdVisits {
					p.visit(random)
					// It is refused if a client has the queue.
					_ = p.remove([]string{"delete", "purge"}[random.IntN(2)], "mqtt-subscription-c"+strconv.Itoa(1+random.IntN(3))+"qos1")
					time.Sleep(time.Duration(random.IntN(2)) * time.Second)
				}
			})
		}
		crowd.Wait()
		p.playAll("wait 101s", "sessions", "queues", "p connects", `repeat 2 p publishes t/% "" qos=1 retain`, "p leaves", "memory 0 0", "restart", "memory 0 0")
		if log := b.Log.String(); strings.Contains(log, "level=ERROR") {
			t.Fatal(log)
		}
	})
}
