package topology_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/admin"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/coretest"
)

// subscribe binds the queue "events" to the event exchange.
func subscribe(b *coretest.Broker, key string) {
	check.OK(b.T, b.Admin.Define(&admin.Definitions{
		Exchanges: []admin.In[spec.Exchange]{{VHost: "/", Spec: spec.EventExchange}},
		Queues:    []admin.In[spec.Queue]{{VHost: "/", Spec: coretest.Durable("events")}},
		Bindings:  []admin.In[spec.Binding]{{VHost: "/", Spec: spec.Binding{Source: spec.EventExchange.Name, Destination: "events", Key: key}}},
	}))
	synctest.Wait()
}

func announced(t *testing.T, c *coretest.Client) (keys []string) {
	synctest.Wait()
	check.OK(t, c.Ask(func(s session.Scope) error {
		page, err := s.Peek("events", "", topology.MaxPage)
		for _, m := range page.Messages {
			keys = append(keys, string(m.Message.RoutingKey()))
		}
		return err
	}))
	return keys
}

func TestOnlyAlarmsAreAnnouncedWhileTheDiskIsLow(t *testing.T) {
	coretest.Run(t, func(t *testing.T, b *coretest.Broker) {
		c := b.Connect()
		subscribe(b, "#")
		b.Disk.SetFree(4 << 20)
		time.Sleep(time.Second)
		c.HasQueue(coretest.Durable("unheard"))
		time.Sleep(2 * time.Minute)
		b.Disk.SetFree(100 << 30)
		time.Sleep(time.Second)
		check.OK(t, c.DeleteQueue("unheard"))
		check.Equal(t, announced(t, c), []string{"binding.created", "alarm.set", "alarm.cleared", "queue.deleted"})
		check.Equal(t, strings.Contains(b.Log.String(), "exchange=amq.rabbitmq.event events=1"), true)
	})
}

func TestNothingIsMadeForAnEventExchangeThatHasLostItsBindings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := (&coretest.Broker{T: t}).OpenOn(coretest.NewDisk(t))
		c := b.Connect()
		c.HasQueue(spec.Queue{Name: "q"})
		allocations := func() float64 {
			return testing.AllocsPerRun(100, func() {
				c.Consume(session.ConsumerSpec{Queue: "q", Tag: "k"})
				c.Do(func() { c.Channel.Cancel("k") })
			})
		}
		before := allocations()
		subscribe(b, "nothing")
		check.Equal(t, allocations() > before, true)
		check.OK(t, c.DeleteQueue("events"))
		synctest.Wait()
		check.Equal(t, allocations(), before)
	})
}
