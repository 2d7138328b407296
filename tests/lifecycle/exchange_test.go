package lifecycle_test

import "testing"

func TestE1ExchangeGoesWithItsLastBindingWhateverRemovesIt(t *testing.T) {
	type ending struct {
		destination queue // or else the exchange x.next
		end         func(*session)
	}
	eachOverBoth(t, map[string]ending{
		"unbind":           {durable("q"), func(s *session) { s.unbind("x.a", "q") }},
		"queue deleted":    {durable("q"), func(s *session) { s.must(s.try.deleteQueue("q")) }},
		"queue unused":     {unused("q"), func(s *session) { s.consume("q").cancel() }},
		"owner gone":       {exclusive("q"), (*session).close},
		"exchange unbound": {end: func(s *session) { s.unbind("x.a", "x.next") }},
		"exchange deleted": {end: func(s *session) { s.must(s.try.deleteExchange("x.next")) }},
	}, func(w *world, e ending) {
		s := w.connect()
		s.exchanges(autoDelete, "x.a", "x.next")
		s.declare(durable("first"))
		s.bind("x.a", "first")
		if e.destination.name == "" {
			s.bind("x.a", "x.next")
		} else {
			s.declare(e.destination)
			s.bind("x.a", "q")
		}
		s.unbind("x.a", "first")
		w.has("x.a")
		e.end(s)
		w.lacks("x.a")
	})
}

func TestE2ExchangeThatNeverHadABindingStays(t *testing.T) {
	overBoth(t, func(w *world) {
		s := w.connect()
		s.exchanges(lasting, "x.source")
		s.exchanges(autoDelete, "x.a")
		s.declare(durable("q"))
		s.unbind("x.a", "q")      // there is no such binding
		s.bind("x.source", "x.a") // and one that leads to it is not its own
		s.unbind("x.source", "x.a")
		s.close()
		w.restart()
		w.has("x.a", "x.source")
	})
}

func TestE3DurableExchangeLeavesSQLiteAndStaysGone(t *testing.T) {
	eachOverBoth(t, restarts, func(w *world, restart func(*world)) {
		s := w.connect()
		s.exchanges(autoDelete, "x.a")
		s.declare(durable("q"))
		s.bind("x.a", "q")
		w.stores("q x.a x.a>q")
		restart(w) // the flag and the binding are stored

		w.connect().unbind("x.a", "q")
		w.lacks("x.a")
		w.stores("q")
		restart(w)
		w.lacks("x.a")
	})
}
