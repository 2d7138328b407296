package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/cli/transfer"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

type queueCopy struct {
	Name             string   `arg:"" help:"The queue at the other broker."`
	From             string   `required:"" env:"LEVERET_COPY_FROM" placeholder:"URL" help:"The other broker: amqp[s]://USER[:PASSWORD]@HOST[:PORT][/VHOST]. With no virtual host, it is that of --vhost"`
	FromPasswordFile string   `placeholder:"FILE" help:"A file whose one line is the password there."`
	Into             string   `placeholder:"QUEUE" help:"The queue here, if its name differs. It must exist."`
	Move             bool     `help:"Remove each message there once it is safe here."`
	Offset           *int64   `placeholder:"N" help:"Begin at this offset of a stream, as an earlier copy has printed it."`
	AllowGaps        bool     `help:"Go on past a stream's offsets that bring no message."`
	Subscribe        bool     `help:"Take messages as a consumer, not by pulls; an auto-delete queue goes when the consumer leaves. From RabbitMQ 3.10 or later, the queue's type decides."`
	AllowDelete      bool     `help:"Subscribe even to a queue that is known to be auto-delete."`
	AllowRequeue     bool     `help:"Give messages back even to a queue that counts that as a failed delivery, and drops them at its delivery limit."`
	AMQP             amqpFlag `embed:"" group:"Broker"`
}

func (*queueCopy) Help() string {
	return `Takes the messages that are ready when it starts, in order, with their exchanges, routing keys and properties.
An interruption loses nothing. Run a move again to carry on; a copy starts over.

A RabbitMQ quorum queue counts each message that it gets back towards its delivery limit. So a copy of one is
refused, and a move keeps what it cannot deliver in a queue beside it, QUEUE.leveret-copy, for the next run.

A stream is read as far as it goes at the start, and stays as it is. The command prints the --offset to go on from.

Examples:
  leveret queue copy orders --from amqp://admin@old.example.com --move
  leveret queue copy orders --from amqp://admin@old.example.com/shop --into orders-test
  leveret queue copy events --from amqp://admin@old.example.com --offset 120000`
}

func (c *queueCopy) Run(r *remote) (err error) {
	job := transfer.Job{FromQueue: c.Name, ToQueue: cmp.Or(c.Into, c.Name), Move: c.Move, Subscribe: c.Subscribe, AllowRequeue: c.AllowRequeue,
		Offset: c.Offset, AllowGaps: c.AllowGaps}
	if err := checkQueueNames(job.FromQueue, job.ToQueue); err != nil {
		return err
	}
	if c.AllowDelete && !c.Subscribe {
		return errors.New("--allow-delete is for --subscribe")
	}
	if c.Offset != nil && *c.Offset < 0 {
		return errors.New("--offset counts from 0")
	}
	if job.To, err = c.AMQP.address(r); err != nil {
		return err
	}
	if job.From, err = c.source(r, job.To.VHost); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if job.From.HostPort == job.To.HostPort && job.From.VHost == job.To.VHost && job.FromQueue == job.ToQueue {
		return errors.New("the source and the destination are the same queue")
	}
	if c.AMQP.URL == "" { // which is for users with no access to the API
		sourceHasThisAPI := job.From.HostPort == job.To.HostPort // AMQP alone does not tell a queue's lifecycle
		if c.Subscribe && !c.AllowDelete && sourceHasThisAPI {
			if err := r.refuseAutoDelete(job.From.VHost, job.FromQueue, "--subscribe"); err != nil {
				return fmt.Errorf("source: %w", err)
			}
		}
		if err := readDestination(r, &job); err != nil {
			return fmt.Errorf("destination: %w", err)
		}
	}
	job.Blocked = func(reason string) { r.say("waiting: the destination has blocked publishing: %s", reason) }
	bar := progress{session: r.session}
	job.Progress = bar.show
	result, err := job.Run(r.ctx)
	bar.end()
	if err != nil && result.Ready == 0 {
		return err
	}
	verb := "copied"
	if c.Move {
		verb = "moved"
	}
	printErr := r.result(result, "%s %d of %d messages", verb, result.Confirmed, result.Ready)
	if result.Vanished > 0 {
		r.say("warning: queue %s has no consumer, yet it is %s short; unless a client pulled them, they have expired",
			fault.Quote(job.ToQueue), counted(result.Vanished, "message"))
	}
	if result.Skipped > 0 {
		r.say("warning: %d of the stream's offsets brought no message; if any stand for compressed sub-batches, those were not copied", result.Skipped)
	}
	if err == nil && result.NextOffset != nil {
		r.say("for later messages, go on with --offset %d", *result.NextOffset)
	}
	if err == nil {
		return printErr
	}
	if strings.Contains(err.Error(), "user_id") {
		err = fmt.Errorf("%w; to carry other users' messages, give this user the tag impersonator", err)
	}
	return fmt.Errorf("%w; %s", err, whereabouts(result))
}

// whereabouts says where the messages are after a job has failed.
func whereabouts(result transfer.Result) string {
	switch next := result.NextOffset; {
	case next != nil && result.InDoubt > 0:
		return fmt.Sprintf("go on with --offset %d, after which up to %s may arrive twice", *next, counted(result.InDoubt, "message"))
	case next != nil:
		return fmt.Sprintf("go on with --offset %d", *next)
	}
	var parts []string
	if result.InDoubt > 0 {
		parts = append(parts, "up to "+counted(result.InDoubt, "message")+" may be at both brokers, and would arrive twice")
	}
	if result.Held > 0 {
		parts = append(parts, fmt.Sprintf("the source keeps %s in queue %s, which the next move takes first",
			counted(result.Held, "message"), fault.Quote(result.HoldingQueue)))
	}
	if result.Charged > 0 {
		parts = append(parts, "up to "+counted(result.Charged, "message")+" went back as failed deliveries, and the source drops or dead-letters any that passed its delivery limit")
	}
	return strings.Join(append(parts, "the rest are still at the source"), "; ")
}

// readDestination gives the job its queue's length limit, and refuses a queue that keeps nothing.
func readDestination(r *remote, job *transfer.Job) error {
	var queue struct {
		Arguments field.Table `json:"arguments"`
		Policy    field.Table `json:"effective_policy_definition"`
	}
	err := r.get(at("queues", job.To.VHost, job.ToQueue), &queue)
	if _, refused := errors.AsType[*refusal](err); refused {
		return nil // if the queue is missing or out of reach, AMQP will say so more plainly
	}
	if err != nil {
		return err
	}
	// Of an argument and a policy, the lower holds.
	limit := func(key string) int64 {
		lowest := int64(math.MaxInt64)
		argument, _ := queue.Arguments.Get("x-" + key)
		policy, _ := queue.Policy.Get(key)
		for _, value := range []field.Value{argument, policy} {
			if n, ok := value.AsInt(); ok {
				lowest = min(lowest, n)
			}
		}
		return lowest
	}
	if limit("message-ttl") == 0 {
		return fmt.Errorf("queue %s has a message TTL of 0, so it would drop what it is sent; choose another with --into", fault.Quote(job.ToQueue))
	}
	if length := limit("max-length"); length < math.MaxInt32 {
		job.MaxLength = new(int(length))
	}
	return nil
}

func (c *queueCopy) source(r *remote, vhost string) (amqpclient.Address, error) {
	a, err := amqpclient.Address{VHost: vhost}.At(c.From, r.secure)
	switch {
	case err != nil:
	case c.FromPasswordFile != "" && a.Password != "":
		err = errors.New("it has a password, and so has --from-password-file; keep one")
	case c.FromPasswordFile != "":
		a.Password, err = readPassword(c.FromPasswordFile)
	case a.Password != "":
	case a.User == "":
		a.Password = "guest"
	case isTerminal(os.Stdin):
		a.Password, err = r.ask("Password of " + a.User + " at " + a.HostPort)
	default:
		err = errors.New("the user has no password; put it in the URL, or pass --from-password-file")
	}
	a.User = cmp.Or(a.User, "guest")
	return a, err
}

// checkQueueNames refuses names that would mean another queue in an AMQP frame.
func checkQueueNames(names ...string) error {
	for _, name := range names {
		if name == "" || len(name) > 255 {
			return errors.New("a queue's name has 1 to 255 bytes")
		}
	}
	return nil
}
