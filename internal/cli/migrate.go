package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cli/transfer"
	"github.com/leveret-mq/leveret/internal/management/definitions"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
)

// A migration keeps nothing on this machine, so any step can be run again from anywhere. Its
// state is in the broker here: a shovel for each queue, their owner, and the offsets of streams.
//
//	migrate_link.go     the first step: report, import, link
//	migrate_finish.go   the last: move the rest, unlink
//	migrate_stream.go   streams, which both steps copy as far as they go
//	migrate_status.go   what is left
//	migrate_file.go     the source's definitions

type migrate struct {
	From             string `required:"" env:"LEVERET_MIGRATE_FROM" placeholder:"URL" help:"The other broker's management API: http[s]://USER[:PASSWORD]@HOST:PORT. The user is an administrator there"`
	FromPasswordFile string `placeholder:"FILE" help:"A file whose one line is the password there."`
	FromAMQP         string `name:"from-amqp-url" placeholder:"URL" help:"Its AMQP listener, if that is not on the same host at the port that its API names. Both this command and the broker here connect to it"`
	LinkOptions      string `placeholder:"QUERY" help:"Options for the links' URIs, such as cacertfile=/etc/leveret/ca.pem."`

	DryRun bool `xor:"step" help:"Say what would carry over, and change nothing."`
	Status bool `xor:"step" help:"Show what is left there, and change nothing."`
	Finish bool `xor:"step" help:"Move the rest, and remove the links."`
	Cancel bool `xor:"step" help:"Remove the links, and move nothing."`

	SkipRefused bool `help:"Import the rest even if some things cannot be carried over."`
	AllowGaps   bool `help:"Go on past a stream's offsets that bring no message."`
	Force       bool `help:"Finish even if consumers or messages are left there."`

	AMQP   amqpFlag `embed:"" group:"Broker"`
	Remote remote   `embed:"" group:"Broker"`
}

func (*migrate) Help() string {
	return `Imports the other broker's definitions, and links each of its queues to the one here. A link takes messages only
for a consumer here, so move the consumers first, then the publishers, and then finish.

Any step can be interrupted and run again. Nothing is deleted there but the messages that have been moved.

Examples:
  leveret migrate --from http://admin@old.example.com:15672 --dry-run
  leveret migrate --from http://admin@old.example.com:15672
  leveret migrate --from http://admin@old.example.com:15672 --status
  leveret migrate --from http://admin@old.example.com:15672 --finish`
}

// migrationUser owns the links, and moves the messages. The operator would not do: the
// import may change that user's password and permissions. Only the running command knows its password.
const migrationUser = "leveret-migrate"

// A migration is one run of the command.
type migration struct {
	*migrate
	here, there *remote
	thereID     string
	queues      []sourceQueue
	holding     map[definitions.QueueName]bool // queues there in which a move has left messages

	from, to amqpclient.Address // with no virtual host. The second signs in as migrationUser.
}

// A sourceQueue is one of the other broker's. Its figures may be some seconds old.
type sourceQueue struct {
	VHost, Name, Type string
	Exclusive         bool
	AutoDelete        bool   `json:"auto_delete"`
	Policy            string `json:"policy"`
	OperatorPolicy    string `json:"operator_policy"`
	Ready             int    `json:"messages_ready"`
	Unacked           int    `json:"messages_unacknowledged"`
	Delayed           int    `json:"messages_delayed"`
	Consumers         int
}

func (q *sourceQueue) key() definitions.QueueName {
	return definitions.QueueName{VHost: q.VHost, Name: q.Name}
}

func (q *sourceQueue) isStream() bool { return q.Type == "stream" }

func nameQueue(q definitions.QueueName) string {
	return fmt.Sprintf("queue %s in vhost %s", fault.Quote(q.Name), fault.Quote(q.VHost))
}

func (c *migrate) Run(r *remote) (err error) {
	defer func() {
		if err != nil && r.ctx.Err() != nil && !errors.Is(err, errInterrupted) && errors.Is(err, context.Cause(r.ctx)) {
			err = fmt.Errorf("%w; run the same command again to go on", errInterrupted)
		}
	}()
	if err := c.checkFlags(); err != nil {
		return err
	}
	m := &migration{migrate: c, here: r}
	if err := r.findPassword(); err != nil { // before the other broker's is asked for
		return err
	}
	if c.Cancel {
		return m.cancel()
	}
	if m.there, err = c.source(r); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if err := m.survey(); err != nil {
		return err
	}
	switch {
	case c.Status:
		return m.showStatus()
	case c.Finish:
		return m.finish()
	}
	return m.link()
}

func (c *migrate) checkFlags() error {
	switch {
	case c.Force && !c.Finish:
		return errors.New("--force is for --finish")
	case c.AllowGaps && (c.Status || c.Cancel):
		return errors.New("--allow-gaps is for the steps that copy streams, which --status and --cancel do not")
	case c.SkipRefused && (c.Status || c.Cancel):
		return errors.New("--skip-refused is for the steps that import, which --status and --cancel do not")
	}
	return nil
}

// source returns the other broker's API, which is reached with the same TLS settings.
func (c *migrate) source(r *remote) (*remote, error) {
	base, err := amqpclient.ParseURL(c.From, "http", "https")
	if err != nil {
		return nil, fmt.Errorf("%w; it is the address of the management API", err)
	}
	password, _ := base.User.Password()
	there := &remote{
		User: base.User.Username(), Password: secret(password), PasswordFile: c.FromPasswordFile, VHost: r.VHost,
		session: r.session, base: base, secure: r.secure, client: r.client,
	}
	base.User = nil
	if there.User != "" && password == "" && c.FromPasswordFile == "" {
		if !isTerminal(os.Stdin) {
			return nil, errors.New("the user has no password; put it in the URL, or pass --from-password-file")
		}
		if password, err = r.ask("Password of " + there.User + " at " + base.Host); err != nil {
			return nil, err
		}
		there.Password = secret(password)
	}
	return there, there.findPassword()
}

func isNotFound(err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.status == http.StatusNotFound
}

// global reads a global parameter, and leaves into as it is if there is none.
func (r *remote) global(name string, into any) error {
	err := r.get(at("global-parameters", name), &struct{ Value any }{into})
	if isNotFound(err) {
		return nil
	}
	return err
}

// survey learns what the other broker has, and how to reach both over AMQP.
func (m *migration) survey() (err error) {
	var hereID string
	if err := m.here.global("internal_cluster_id", &hereID); err != nil {
		return err
	}
	list := m.there.across("queues")
	list.query.Set("columns", "vhost,name,type,exclusive,auto_delete,policy,operator_policy,messages_ready,messages_unacknowledged,messages_delayed,consumers")
	if err = m.there.global("internal_cluster_id", &m.thereID); err == nil {
		err = m.there.get(list, &m.queues)
	}
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	if m.thereID = cmp.Or(m.thereID, m.there.base.Host); m.thereID == hereID {
		return errors.New("--from and --url name the same broker, or one and its backup")
	}
	m.holding = map[definitions.QueueName]bool{}
	m.queues = slices.DeleteFunc(m.queues, func(q sourceQueue) bool {
		m.holding[q.key()] = transfer.IsHolding(q.Name)
		return m.holding[q.key()] || q.Exclusive // which only its own connection can read
	})
	slices.SortFunc(m.queues, func(a, b sourceQueue) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Name, b.Name)) })
	if m.Status {
		return nil
	}
	if m.from, err = (amqpFlag{m.FromAMQP}).listener(m.there); err != nil {
		return errors.New("source: " + strings.ReplaceAll(err.Error(), "--amqp-url", "--from-amqp-url"))
	}
	if m.from.User == "" {
		m.from.User, m.from.Password = m.there.User, string(m.there.Password)
	}
	m.to, err = m.AMQP.listener(m.here)
	m.to.User, m.to.Password = migrationUser, rand.Text()
	return err
}

func inVHost(a amqpclient.Address, vhost string) amqpclient.Address {
	a.VHost = vhost
	return a
}

// actAsMigrationUser follows the import that has set its password.
func (m *migration) actAsMigrationUser() {
	here := *m.here
	here.User, here.Password, here.Token, here.TokenFile = m.to.User, secret(m.to.Password), "", ""
	m.here = &here
}

// importFile always skips what is refused, which the report lists.
func (r *remote) importFile(route string, f definitionsFile) (report definitions.Report, err error) {
	text, err := json.Marshal(f)
	if err == nil {
		err = r.call(http.MethodPost, at(route).when(true, "skip_refused"), text, &report)
	}
	return report, err
}

// transferJob is for one queue or stream, and shows its progress.
func (m *migration) transferJob(q *sourceQueue) (transfer.Job, *progress) {
	bar := &progress{session: m.here.session}
	return transfer.Job{
		From: inVHost(m.from, q.VHost), To: inVHost(m.to, q.VHost), FromQueue: q.Name, ToQueue: q.Name, AllowGaps: m.AllowGaps, Progress: bar.show,
		Blocked: func(reason string) { m.here.say("waiting: the destination has blocked publishing: %s", reason) },
	}, bar
}
