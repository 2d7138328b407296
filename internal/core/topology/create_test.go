package topology_test

import (
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

func create(t *testing.T, c *coretest.Client, declarations ...topology.Declaration) (created int) {
	check.OK(t, c.Ask(func(s session.Scope) error {
		created = s.Create(slices.Values(declarations))
		return nil
	}))
	return created
}

func durableQueue(name string) topology.Declaration {
	return topology.Declaration{Queue: &spec.Queue{Name: name, Durable: true}}
}

func TestPipelinedDeclarationsShareOneCommit(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		b.AddUser("app", auth.Patterns{"^own", ".*", ".*"})
		c, before := b.ConnectAs("app"), b.Catalog.Commits()
		bind := topology.Declaration{Binding: &spec.Binding{Source: "own-x", Destination: "own-q", Key: "k"}}
		created := create(t, c,
			topology.Declaration{Exchange: &spec.Exchange{Name: "own-x", Type: "direct", Durable: true}},
			topology.Declaration{Queue: &spec.Queue{Name: "own-q", Durable: true, Exclusive: true}},
			bind, bind, durableQueue("forbidden"), durableQueue("own-later"))
		check.Equal(t, []int{created, b.Catalog.Commits() - before}, []int{4, 1})
		check.Equal(t, create(t, c, durableQueue("own-twice"), durableQueue("own-twice")), 1)
		check.Mentions(t, b.Connect().DeleteQueue("own-q"), "locked")

		v := b.AfterPowerCut().Hosts.Find("/")
		check.Equal(t, []int{len(v.Queues()), v.FindExchange("own-x").Outgoing().Count()}, []int{2, 1})

		b.Catalog.FailAll()
		check.Equal(t, create(t, c, durableQueue("own-a"), durableQueue("own-b")), 0)
		check.Equal(t, len(c.VHost.Queues()), 2)
	})
}

func TestPipelinedQueuesKeepToTheQuota(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		check.OK(t, b.Admin.Define(&admin.Definitions{VHostQuotas: map[string]spec.Quotas{"/": {spec.MaxQueues: 2}}}))
		check.Equal(t, create(t, b.Connect(), durableQueue("a"), durableQueue("b"), durableQueue("c")), 2)
	})
}

func TestDeclarationsThatComeDuringACommitShareTheNext(t *testing.T) {
	const clients = 20
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		var declaring sync.WaitGroup
		first, before := b.Connect(), b.Catalog.Commits()
		b.Catalog.Intercept(func() error {
			b.Catalog.Intercept(nil)
			for n := range clients {
				c := b.Connect()
				declaring.Go(func() { check.OK(t, c.DeclareQueue(*durableQueue(strconv.Itoa(n)).Queue)) })
			}
			for first.VHost.WaitingCreations() < clients { // synctest cannot wait for the one that waits for a lock
				runtime.Gosched()
			}
			return nil
		})
		check.OK(t, first.DeclareQueue(*durableQueue("first").Queue))
		declaring.Wait()
		check.Equal(t, []int{len(first.VHost.Queues()), b.Catalog.Commits() - before}, []int{1 + clients, 2})
	})
}
