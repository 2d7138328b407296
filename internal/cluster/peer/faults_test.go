package peer

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/simnet"
)

func simulate(t *testing.T, test func(*testing.T, *simnet.Network, node)) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New()
		plain, err := network.Host("n0").Listen(":7888")
		check.OK(t, err)
		test(t, network, secure(t, plain))
	})
}

func TestSilenceEndsAHandshakeAtBothEnds(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network, n node) {
		dialThenCut := func(ctx context.Context, address string) (net.Conn, error) {
			defer network.Cut("n1", "n0")
			defer network.Cut("n0", "n1") // or one end's close could arrive at the instant of the other's deadline
			return network.Host("n1").Dial(ctx, address)
		}
		_, err := keyOf(t, ours).Dialer(dialThenCut)(t.Context(), "n0:7888")
		for _, err := range []error{err, <-n.refusals} {
			if !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("an end failed with %v, not at its deadline", err)
			}
		}
	})
}

func TestFloodFromOneAddressSparesASlowMember(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network, n node) {
		network.Delay("n1", "n0", time.Second)
		time.AfterFunc(1500*time.Millisecond, func() { // amid the member's handshake
			for range 2 * maxHandshakes {
				_, _ = network.Host("stranger").Dial(t.Context(), "n0:7888")
			}
		})
		n.connect(t, network.Host("n1").Dial)
		check.Equal(t, len(n.refusals), maxHandshakes+1)
	})
}

func TestClosingDoesNotWaitForAFrozenPeer(t *testing.T) {
	simulate(t, func(t *testing.T, network *simnet.Network, n node) {
		dialed, _ := n.connect(t, network.Host("n1").Dial)
		check.OK(t, dialed.SetWriteDeadline(time.Now().Add(time.Second)))
		check.Mentions(t, check.Err(dialed.Write(make([]byte, 1<<20))), "timeout")
		start := time.Now()
		check.OK(t, errors.Join(dialed.(interface{ CloseWrite() error }).CloseWrite(), dialed.Close()))
		check.Equal(t, time.Since(start), 0)
	})
}
