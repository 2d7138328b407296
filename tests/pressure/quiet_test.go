//go:build linux

package pressure_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A quietPublisher has nothing to do with the load. It sends one persistent
// message at a time to a queue of its own. A nil one does nothing.
//
// It is a process of its own. In this one it would also wait behind the goroutines of a thousand clients.
type quietPublisher struct {
	process *exec.Cmd
	stop    io.Closer
	output  *bufio.Reader
	took    []time.Duration // until it was last paused
}

// quietURL is the variable that makes the test binary a quiet publisher.
const quietURL = "LEVERET_TEST_QUIET_URL"

func (q *quietPublisher) resume(t *trial) {
	if q == nil {
		return
	}
	c := t.dial(1)
	t.declare(c, "quiet", nil)
	c.Drop()
	self, err := os.Executable()
	check.OK(t, err)
	q.process = exec.CommandContext(t.Context(), self)
	q.process.Env, q.process.Stderr = append(os.Environ(), quietURL+"="+t.server.URL), t.Output()
	q.stop, err = q.process.StdinPipe()
	check.OK(t, err)
	output, err := q.process.StdoutPipe()
	check.OK(t, err)
	check.OK(t, q.process.Start())
	q.output = bufio.NewReader(output)
	check.OK(t, check.Err(q.output.ReadString('\n')))
}

// publishQuietly prints a line once it is connected, and how long each confirm took once its input has ended.
func publishQuietly(url string) error {
	ctx := context.Background()
	address, err := amqpclient.Address{VHost: "/"}.At(url, nil)
	if err != nil {
		return err
	}
	c, err := amqpclient.Dial(ctx, address, 1)
	if err != nil {
		return err
	}
	defer c.Drop()
	c.Send(&wire.ConfirmSelect{NoWait: true})
	running, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	fmt.Println("connected")
	var took []time.Duration
	for ; running.Err() == nil; time.Sleep(5 * time.Millisecond) {
		start := time.Now()
		c.Publish("", "quiet", persistent, nil)
		for confirmed := false; !confirmed; {
			e, err := c.Next(ctx) // the last confirm may be the slowest
			if err != nil {
				return err
			}
			_, confirmed = e.Method.(*wire.BasicAck)
		}
		took = append(took, time.Since(start))
	}
	return json.NewEncoder(os.Stdout).Encode(took)
}

func (q *quietPublisher) pause(t *trial) {
	if q == nil {
		return
	}
	var took []time.Duration
	check.OK(t, q.stop.Close())
	check.OK(t, json.NewDecoder(q.output).Decode(&took))
	check.OK(t, q.process.Wait())
	q.took = append(q.took, took...)
}

// take returns a quantile of the confirms since it was last called, in milliseconds. 1 is the slowest.
func (q *quietPublisher) take(quantile float64) float64 {
	took := q.took
	q.took = nil
	slices.Sort(took)
	return took[int(quantile*float64(len(took)-1))].Seconds() * 1000
}
