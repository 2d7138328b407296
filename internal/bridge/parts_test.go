package bridge

import (
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/protocol/amqp/amqpclient"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestThePoolBoundsAllAndStarvesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		p := &pool{limit: 64 * size, waiting: map[*account]struct{}{}}
		var stuck []*account
		for range 20 { // each reads on, and none gives anything back
			a := p.open()
			stuck = append(stuck, a)
			go func() {
				for a.take(size) {
				}
			}()
			synctest.Wait()
		}
		check.Equal(t, []int{stuck[0].held, stuck[19].held}, []int{8 * size, size})
		check.Equal(t, p.open().take(100), true)

		taken := make(chan bool, 1)
		go func() { taken <- p.open().take(p.largest()) }()
		synctest.Wait()
		check.Equal(t, []bool{len(taken) == 0, p.used <= p.limit}, []bool{true, true})
		for _, a := range stuck {
			a.close()
		}
		check.Equal(t, <-taken, true)
		synctest.Wait()
		check.Equal(t, p.used, borrowed(p.largest()))
	})
}

func TestAReturnHoldsTheRightMessage(t *testing.T) {
	type message struct{ properties, body string }
	for name, c := range map[string]struct {
		sent     []message
		returned message
		confirms []uint64
		held     []uint64
	}{
		"by its properties":             {[]message{{"a", "x"}, {"b", "x"}}, message{"b", "x"}, []uint64{1, 2}, []uint64{2}},
		"a twin that is answered first": {[]message{{"a", "x"}, {"a", "x"}}, message{"a", "x"}, []uint64{2, 1}, []uint64{2}},
		"with changed properties":       {[]message{{"a", "x"}, {"b", "x"}, {"a", "y"}}, message{"c", "x"}, []uint64{1, 2, 3}, []uint64{1, 2}},
		"beyond recognition":            {[]message{{"a", "x"}, {"a", "y"}}, message{"c", "z"}, []uint64{1, 2, 2, 9}, []uint64{1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			var f flights
			for i, m := range c.sent {
				f.add(&parcel{tag: uint64(i + 1), properties: []byte(m.properties), body: []byte(m.body)})
			}
			f.noteReturn(&wire.BasicReturn{}, amqpclient.DigestOf([]byte(c.returned.properties), []byte(c.returned.body)))
			var held []uint64
			for _, number := range c.confirms {
				f.answer(number, false, func(p *parcel) {
					if p.returned {
						held = append(held, p.tag)
					}
				})
			}
			check.Equal(t, held, c.held)
			check.Equal(t, []int{f.count, f.returned, len(f.parcels)}, []int{0, 0, 0})
		})
	}
}
