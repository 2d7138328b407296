package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cli/bench"
)

type benchmark struct {
	Targets []string `arg:"" name:"target" help:"[LABEL=]URL of a broker: amqp[s]://, amqp10[+tls]://, leveret[s]:// or rabbitmq-stream[+tls]://, then [USER[:PASSWORD]@]HOST[:PORT][/VHOST]"`

	Workload    []string      `short:"w" placeholder:"NAME" help:"The workloads to run, by default all."`
	Duration    time.Duration `default:"2s" placeholder:"DURATION" help:"How long one run publishes (${default})."`
	Rounds      int           `default:"3" placeholder:"N" help:"Runs of each workload on each target (${default})."`
	Backlog     int           `default:"1000000" placeholder:"N" help:"The messages that backlog, mixed and replay queue up (${default})."`
	Connections int           `default:"2000" placeholder:"N" help:"The connections that idle and mqtt-sessions open (${default})."`
	Interval    time.Duration `placeholder:"DURATION" help:"Also print the rates of each such stretch of a run."`
	JSON        bool          `name:"json" help:"Print JSON, for scripts."`

	Shape  benchShape  `embed:"" group:"A workload of your own"`
	Remote benchRemote `embed:"" group:"Brokers"`

	plan bench.Plan
}

type benchRemote struct {
	Quorum  []string       `placeholder:"LABEL" help:"Declare quorum queues at this target, not classic ones."`
	PID     map[string]int `name:"pid" placeholder:"LABEL=PID" help:"The target's process on this Linux machine, to measure its CPU time and memory."`
	Timeout time.Duration  `default:"30s" placeholder:"DURATION" help:"How long a broker may do nothing (${default})."`
	CA      string         `name:"ca" env:"LEVERET_CA" placeholder:"FILE" help:"PEM authorities to trust, in place of the system's"`
	Cert    string         `env:"LEVERET_CERT" placeholder:"FILE" help:"A PEM certificate to show to the brokers"`
	Key     string         `name:"cert-key" env:"LEVERET_CERT_KEY" placeholder:"FILE" help:"Its PEM private key"`
}

func (*benchmark) Help() string {
	var list strings.Builder
	for _, w := range bench.Workloads() {
		fmt.Fprintf(&list, "  %-8s %s\n", w.Name, w.About)
	}
	return `Loads each broker in turn as hard as it can, so keep it away from one that is in service.
It checks that every message arrives once, and removes what it declared. A figure is the median of the rounds.

Workloads:
` + list.String() + `
Examples:
  leveret bench amqp://127.0.0.1 leveret://127.0.0.1 --workload stream,work
  leveret bench new=amqp://127.0.0.1 old=amqp://127.0.0.1:5673 --quorum old
  leveret bench rabbitmq-stream://127.0.0.1 amqp://127.0.0.1 --workload tail,replay
  leveret bench amqp://127.0.0.1 --persistent --confirm 100 --rate 5000`
}

// AfterApply is called by kong, and makes the plan.
func (c *benchmark) AfterApply() (err error) {
	c.plan = bench.Plan{Rounds: c.Rounds, Duration: c.Duration, Backlog: c.Backlog, Connections: c.Connections,
		Timeout: c.Remote.Timeout, Interval: c.Interval}
	err = cmp.Or(
		within("--rounds", c.Rounds, 1, 1000),
		within("--duration", c.Duration, time.Millisecond, 24*time.Hour),
		within("--backlog", c.Backlog, 1, 2_000_000_000),
		within("--connections", c.Connections, 1, 1_000_000),
		within("--interval", cmp.Or(c.Interval, time.Second), 10*time.Millisecond, 24*time.Hour),
		within("--timeout", c.Remote.Timeout, 2*time.Second, 24*time.Hour), // --rate 1 does nothing for a second
	)
	if err != nil {
		return err
	}
	c.plan.Targets, err = c.targets()
	if err != nil {
		return err
	}
	c.plan.Workloads, err = c.workloads()
	if err != nil {
		return err
	}
	for _, t := range c.plan.Targets {
		if !slices.ContainsFunc(c.plan.Workloads, func(w bench.Workload) bool { return w.Speaks(t.Protocol) }) {
			return fmt.Errorf("%s speaks %s", t.Label, cmp.Or(t.Protocol.Limitation(), "no MQTT, which all of these workloads need"))
		}
	}
	return nil
}

func within[N int | time.Duration](flag string, n, least, most N) error {
	if n < least || n > most {
		return fmt.Errorf("%s must be from %v to %v, not %v", flag, least, most, n)
	}
	return nil
}

// targets repeats no argument in an error, since it may hold a password.
func (c *benchmark) targets() ([]bench.Target, error) {
	secure, err := (&remote{CA: c.Remote.CA, Cert: c.Remote.Cert, Key: c.Remote.Key}).tlsConfig()
	if err != nil {
		return nil, err
	}
	targets, labelled := make([]bench.Target, len(c.Targets)), map[string]*bench.Target{}
	for i, text := range c.Targets {
		t := &targets[i]
		*t, err = bench.ParseTarget(text, secure)
		if err != nil {
			return nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		if labelled[t.Label] != nil {
			return nil, fmt.Errorf("two targets are called %s; give each its own label, as in LABEL=URL", fault.Quote(t.Label))
		}
		labelled[t.Label] = t
	}
	for _, label := range c.Remote.Quorum {
		if labelled[label] == nil {
			return nil, errors.New("--quorum takes the label of a target that is given as LABEL=URL")
		}
		labelled[label].Quorum = true
	}
	for label, pid := range c.Remote.PID {
		if labelled[label] == nil || pid <= 0 {
			return nil, errors.New("--pid takes the label of a target that is given as LABEL=URL, then = and a process id")
		}
		labelled[label].PID = pid
	}
	return targets, nil
}

func (c *benchmark) workloads() (chosen []bench.Workload, err error) {
	all := bench.Workloads()
	switch described := c.Shape != (benchShape{}); {
	case described && len(c.Workload) > 0:
		return nil, errors.New("name workloads with --workload, or describe one with flags such as --size, but not both")
	case described:
		shape, err := c.Shape.shape()
		return []bench.Workload{bench.Custom(shape)}, err
	case len(c.Workload) == 0:
		return all, nil
	}
	var names []string
	for _, w := range all {
		names = append(names, w.Name)
	}
	for _, name := range c.Workload {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no workload %s; there are %s", fault.Quote(name), strings.Join(names, ", "))
		}
		if all[i].NeedsPID && len(c.Remote.PID) == 0 {
			return nil, fmt.Errorf("%s measures a broker's memory, so it needs --pid", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (c *benchmark) Run(s *session) (err error) {
	for i := range c.plan.Targets {
		t := &c.plan.Targets[i]
		switch a := &t.Address; {
		case a.User == "":
			a.User, a.Password = "guest", cmp.Or(a.Password, "guest")
		case a.Password != "":
		case !isTerminal(os.Stdin):
			return fmt.Errorf("%s: the user has no password; put it in the URL", t.Label)
		default:
			a.Password, err = s.ask("Password of " + a.User + " at " + t.Label)
			if err != nil {
				return err
			}
		}
	}
	view := newBenchView(s, &c.plan, c.JSON)
	rows, err := c.plan.Run(s.ctx)
	return cmp.Or(err, view.finish(rows))
}
