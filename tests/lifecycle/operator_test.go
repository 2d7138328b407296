package lifecycle_test

import (
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/field"
)

func TestPolicyChoosesForNewQueuesWhoseFlagsAllowIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, overAMQP)
	auto := func(name string) queue { return queue{name: name, durable: true, autoDelete: true} }
	s := w.connect()
	s.declare(auto("earlier"))
	safe := field.Table{}.Append("auto-delete-when", field.String("drained")).Append("on-owner-exit", field.String("park"))
	s.must(w.node.Broker.Define(&broker.Definitions{Policies: []broker.Policy{{VHost: "/", Name: "safe", Definition: safe}}}))
	s.declare(auto("later"), unused("named"), durable("plain"), exclusive("transient"), queue{name: "owned", durable: true, exclusive: true})
	s.must(w.node.Broker.DeletePolicy("/", "safe", false))
	s.consume("plain")
	s.close()
	w.lacks("transient")
	w.restart()

	w.has("owned", "plain")
	for name, when := range map[string]string{"earlier": "unused", "later": "drained", "named": "unused"} {
		w.behavesAs(when, w.connect(), name)
	}
}

func TestX8AdministratorDeletesAQueueOnlyWhileItHasNoOwner(t *testing.T) {
	overBoth(t, func(w *world) {
		b := w.node.Broker
		deleteQueue := func() error {
			return b.Act(t.Context(), b.FindUser("guest"), func(c *broker.Connection) error {
				v, err := c.VHost("/")
				if err != nil {
					return err
				}
				return check.Err(c.DeleteQueue(v, "q", false, false))
			})
		}
		w.park(parking("q"), "m")
		owner := w.connect()
		owner.declare(parking("q"))
		w.refuses(deleteQueue(), failed, "RESOURCE_LOCKED")
		owner.close()
		check.OK(w.t, deleteQueue())
		w.stores("")
	})
}
