package mqtt_test

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

// A player plays a scenario's lines. A line that begins with a client's name is for [client.act],
// one that is an operator's is for [player.operate], and these are the rest:
//
//	refused CODE > CONNECT ...   a new client sends this, and is refused with that code if its version has it
//	dropped CODE > PACKET        a new client connects and sends this, and its connection is closed with that code
//	wait 10s                     time passes
//	restart, restart after 1h    the broker stops in good order, and starts again
//	crash, crash for 1h          the power fails, and the broker starts again
//	disk stalls, disk resumes    the journal's syncs wait in between
//	disk fills, disk empties     the alarm is on in between
//	5| LINE, 3| LINE             only in MQTT 5, or only in MQTT 3
//	repeat 3 LINE                three times, with % as 1, 2 and 3
//
// In any line, [[text]]3 stands for the text three times, with % alike. Output that a scenario leaves out fails it.
type player struct {
	version version
	broker  *coretest.Broker
	driver  *driver.Driver
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	resume  func(error) // of a disk that stalls

	clients map[string]*client
	writer  *client           // that has output gathered, if any
	named   map[string]string // what each @name stands for
	played  []string
}

func newPlayer(b *coretest.Broker, v version) *player {
	p := &player{version: v, named: map[string]string{}}
	p.serve(b)
	return p
}

func play(b *coretest.Broker, v version, lines ...string) { newPlayer(b, v).playAll(lines...) }

// playAll stops the broker afterwards.
func (p *player) playAll(lines ...string) {
	defer func() {
		cause := recover()
		p.stop()
		if cause != nil {
			p.broker.T.Fatalf("\n%s\n\n%.2000v\n\n%s", strings.Join(p.played, "\n"), cause, p.broker.Log)
		}
	}()
	for _, line := range lines {
		p.played = append(p.played, line)
		p.play(line)
	}
	p.expectSilence()
}

func (p *player) serve(b *coretest.Broker) {
	p.broker, p.driver, p.clients, p.resume = b, driver.New(b.Broker, 100), map[string]*client{}, func(error) {}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
}

func (p *player) stop() {
	p.resume(nil)
	p.broker.Stop()
	p.cancel(shutdown.ErrStopping)
	p.running.Wait()
	check.OK(p.broker.T, p.broker.Shutdown())
}

var repeatedText = regexp.MustCompile(`\[\[(.*?)\]\](\d+)`)

func numbered(text, times string) (all []string) {
	for i := range number(times) {
		all = append(all, strings.ReplaceAll(text, "%", strconv.Itoa(i+1)))
	}
	return all
}

func (p *player) play(line string) {
	line = repeatedText.ReplaceAllStringFunc(line, func(match string) string {
		parts := repeatedText.FindStringSubmatch(match)
		return strings.Join(numbered(parts[1], parts[2]), "")
	})
	first, rest, _ := strings.Cut(line, " ")
	second, tail, _ := strings.Cut(rest, " ")
	switch first {
	case "5|", "3|":
		if (first == "5|") == (p.version == v5) {
			p.play(rest)
		}
	case "repeat":
		for _, one := range numbered(tail, second) {
			p.play(one)
		}
	case "refused":
		p.dial("probe", 0).act(tail)
		p.clients["probe"].isRefused(second)
	case "dropped":
		p.play("probe connects")
		p.play("probe " + tail)
		p.play("probe closed " + second)
	case "wait":
		p.expectSilence()
		time.Sleep(must(time.ParseDuration(rest)))
	case "restart":
		p.restart(tail)
	case "crash":
		p.expectSilence()
		left := p.broker.Disk.PowerCut(0)
		p.stop()
		time.Sleep(must(time.ParseDuration(cmp.Or(tail, "0s"))))
		p.serve(p.broker.OpenOn(left))
	case "disk":
		p.changeDisk(rest)
	default:
		if operated := p.operate(first, rest); !operated {
			p.clientFor(first, second, tail).act(rest)
		}
	}
}

func (p *player) clientFor(name, verb, rest string) *client {
	if slices.Contains([]string{"dials", "connects", "resumes"}, verb) {
		return p.dial(name, wordsOf(rest).number("port"))
	}
	if p.clients[name] == nil {
		panic("no client is named " + name)
	}
	return p.clients[name]
}

func (p *player) restart(downtime string) {
	p.expectSilence()
	p.stop()
	for _, c := range p.clients {
		if !c.ended {
			c.isClosed("shutting-down")
		}
	}
	if downtime != "" {
		time.Sleep(must(time.ParseDuration(downtime)))
	}
	p.serve(p.broker.OpenOn(p.broker.Disk))
}

func (p *player) changeDisk(how string) {
	p.expectSilence()
	switch how {
	case "stalls":
		p.resume = p.broker.HoldSyncs()
	case "resumes":
		p.resume(nil)
	case "fills", "empties":
		p.broker.Disk.SetFree(map[string]int64{"fills": 48 << 20, "empties": 1 << 40}[how])
		time.Sleep(time.Second) // until the alarm measures again
	default:
		panic("a disk cannot do that")
	}
}

// settleTime is longer than the journal takes to commit unasked.
const settleTime = 20 * time.Millisecond

// settle sends what has gathered, and returns when the broker has done all that follows from it.
func (p *player) settle() {
	if p.writer != nil {
		p.writer.flush()
	}
	time.Sleep(settleTime)
	synctest.Wait()
}

func (p *player) expectSilence() {
	p.settle()
	for _, c := range p.clients {
		c.expectSilence()
	}
}

var namePattern = regexp.MustCompile(`@\w+`)

func (p *player) fillIn(line string) string {
	return namePattern.ReplaceAllStringFunc(line, func(name string) string {
		if value, known := p.named[name]; known {
			return value
		}
		return name
	})
}

// matches takes "..." for any text, and an @name for what it first matched.
func (p *player) matches(want, got string) bool {
	if want = p.fillIn(want); !strings.Contains(want, "...") && !strings.Contains(want, "@") {
		return got == want
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(want), regexp.QuoteMeta("..."), ".*")
	values := regexp.MustCompile("^" + namePattern.ReplaceAllString(pattern, `(\w+)`) + "$").FindStringSubmatch(got)
	if values == nil {
		return false
	}
	for i, name := range namePattern.FindAllString(want, -1) {
		p.named[name] = values[i+1]
	}
	return true
}

func (p *player) compare(got, want string) {
	if !p.matches(want, got) {
		panic(fmt.Sprintf("got  %.600s\nwant %.600s", got, p.fillIn(want)))
	}
}
