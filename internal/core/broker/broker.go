// Package broker puts the core together: it opens a data directory, restores what
// is in it, and closes it again. It decides no rule, and has no locks.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/alarm"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/history"
	"github.com/leveret-mq/leveret/internal/core/members"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/storage/catalog"
	"github.com/leveret-mq/leveret/internal/storage/store"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
)

// Config is what a broker is opened with.
type Config struct {
	FS        vfs.FS
	Logger    *slog.Logger
	Limits    spec.Limits
	Store     store.Options    // see [Config.StoreOptions]
	WallClock func() time.Time // time.Now if nil
	FirstUser admin.FirstUser
	Tokens    auth.Tokens // nil if only local users may sign in
	// These are zero for a single node.
	Node    string
	Cluster members.Cluster
	Term    *durable.Term
	History *history.Store
}

// StoreOptions returns Store, with what follows from the rest.
func (c Config) StoreOptions() store.Options {
	options, limits := c.Store, c.Limits.WithDefaults()
	options.MemoryBudget = cmp.Or(options.MemoryBudget, limits.Share(8, 256<<20))
	options.LowSpace, options.Logger = limits.DiskFree, c.Logger
	return options
}

// OpenHistory opens the directory's history.
func (c Config) OpenHistory() *history.Store {
	return history.Open(c.FS, c.Limits.WithDefaults().DiskFree, c.Logger)
}

// A Broker is everything but the listeners.
type Broker struct {
	Hosts    *topology.Hosts
	Sessions *session.Registry
	Admin    *admin.Admin
	MQTT     *pubsub.Service
	History  *history.Recorder
	Cluster  members.Cluster // nil for a single node

	env *topology.Env
}

// Open recovers the broker in a data directory, or starts a new one.
func Open(config Config) (*Broker, error) {
	if err := spec.CheckName("user", config.FirstUser.Name); err != nil {
		return nil, err
	}
	c, rows, err := durable.OpenCatalog(config.FS, config.FirstUser.Seed)
	if err != nil {
		return nil, err
	}
	return OpenWith(config, c, rows)
}

// OpenWith is the rest of Open, for a catalog that is open and holds rows. It takes the catalog over.
func OpenWith(config Config, c durable.Catalog, rows *catalog.Definitions) (*Broker, error) {
	env := &topology.Env{Logger: config.Logger, Limits: config.Limits.WithDefaults(), Gate: shutdown.NewGate()}
	storage, logs, err := durable.Open(c, rows, durable.Options{
		FS: config.FS, Logger: env.Logger, Gate: env.Gate, Store: config.StoreOptions(), WallClock: config.WallClock, Term: config.Term,
	})
	if err != nil {
		return nil, err
	}
	env.Storage, env.Clock, env.Node = storage, storage.Clock, cmp.Or(config.Node, members.SingleNodeName())
	env.Events = events.NewLog(storage, env.Gate, env.Logger, rows)
	env.Alarm = alarm.New(storage, env.Gate, env.Limits, env.Logger)

	b := &Broker{Cluster: config.Cluster, MQTT: pubsub.New(env), env: env}
	b.startHistory(config)
	if err = env.Gate.Alone(func() error { return b.restore(rows, logs, config.Tokens) }); err != nil {
		err = fmt.Errorf("%s holds a row that makes no sense: %w", config.FS.Path(catalog.FileName), err)
	} else {
		err = b.start(rows, config.FirstUser)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) startHistory(config Config) {
	env, files := b.env, config.History
	if files == nil {
		files = config.OpenHistory()
	}
	b.History = history.NewRecorder(history.Options{
		Store: files, Clock: env.Clock, Background: env.Gate.Background,
		Confirmed: func() uint64 { return env.Intake.Read(env.Clock.Now())[meter.Confirmed].Total },
		Live:      func() []history.Key { return b.Hosts.HistoryKeys() },
	})
	env.History = b.History
}

func (b *Broker) restore(rows *catalog.Definitions, logs durable.Logs, tokens auth.Tokens) (err error) {
	if b.Hosts, err = topology.Restore(b.env, rows, logs); err != nil {
		return err
	}
	users := auth.NewDirectory()
	users.Trust(tokens)
	b.Sessions = session.NewRegistry(b.env, b.Hosts, users)
	if b.Admin, err = admin.Restore(b.env, b.Hosts, b.Sessions, users, rows); err != nil {
		return err
	}
	b.MQTT.Restore(b.Hosts)
	return nil
}

func (b *Broker) start(rows *catalog.Definitions, first admin.FirstUser) error {
	b.env.Events.Add(events.Event{Kind: spec.KindBroker, Name: b.Admin.ClusterName(), Action: events.Started, Rule: events.ByStart}, false)
	if err := b.Hosts.Start(rows); err != nil {
		return err
	}
	b.Hosts.OnErased = b.MQTT.Forget
	b.MQTT.Start(b.Hosts)
	return b.Admin.SettleFirstUser(first)
}

// Limits returns the limits in force.
func (b *Broker) Limits() spec.Limits { return b.env.Limits }

// Logger returns the broker's log.
func (b *Broker) Logger() *slog.Logger { return b.env.Logger }

// AwaitLease must pass after a request is read and before it is served; see [durable.Storage.AwaitLease].
func (b *Broker) AwaitLease(cancel <-chan struct{}) error { return b.env.Storage.AwaitLease(cancel) }

// Stop comes before the connections are closed for a shutdown. From now on
// their going deletes nothing (A2), and nothing more is delivered.
func (b *Broker) Stop() { b.env.Gate.Stop() }

// Close stops the broker, once every connection has been closed.
func (b *Broker) Close() error {
	b.Stop()
	return b.env.Gate.Alone(func() error {
		b.env.Alarm.Stop()
		b.MQTT.Close()
		err := b.Hosts.Close()
		b.History.Close()
		b.env.Events.Close()
		return errors.Join(err, b.env.Storage.Close())
	})
}
