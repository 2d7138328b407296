package stream

import (
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
)

// maxCommandSize bounds every frame but a publish. Decoded, a list of names takes several times its size.
const maxCommandSize = 256 << 10

// A connection is one client's [driver.Codec], and the [session.Output] of its only channel.
type connection struct {
	*driver.Conn
	server *server

	// Fixed by the handshake.
	awaited  wire.Key // its next command
	client   session.Client
	user     *auth.User
	frameMax int
	core     *session.Connection
	vhost    *topology.VHost

	channel     *session.Channel // nil until the first publisher or subscription, and after the broker has closed it
	correlation uint32           // of the request that is being served
	need        int              // the size of the next frame, if it is not whole
	served      int              // bytes of the next frame's entries, if it is a publish that takes several turns
	posted      int              // the weight of what this call of Serve has published

	// These change only under the output's lock. Only Serve changes the maps, so it reads them without that.
	publishers     map[uint8]*publisher
	subscriptions  map[uint8]*subscription
	deliverVersion uint16
	lastUpdate     uint32 // the correlation id of the last ConsumerUpdate
}

// Serve implements [driver.Codec].
func (c *connection) Serve(input []byte) (progress driver.Progress, err error) {
	c.posted = 0
	for {
		f, size, err := wire.ParseFrame(input[progress.Used:], c.frameMax)
		if err != nil {
			return progress, err
		}
		if size > len(input)-progress.Used {
			progress.Need, progress.Unfinished = size, size > wire.PrefixSize
			if progress.Unfinished && size != c.need {
				progress.Began = size
			}
			c.need = size
			return progress, nil
		}
		c.need = 0

		finished := true
		if f.Key == wire.KeyPublish {
			finished, err = c.publish(f)
		} else {
			err = c.serveCommand(f)
		}
		if err != nil || !finished {
			progress.Unfinished = c.served > 0
			return progress, err
		}
		progress.Used += size
		if c.posted >= turnWeight || c.Backlogged() {
			return progress, nil
		}
	}
}

func (c *connection) decode(f wire.Frame) (command wire.Command, err error) {
	if len(f.Payload) > maxCommandSize {
		return nil, wire.Errorf(wire.FrameTooLarge, "a %s frame of %d bytes is over the limit of %d", f.Key, len(f.Payload), maxCommandSize)
	}
	command, c.correlation, err = wire.Decode(f)
	return command, err
}

// serveCommand returns only the errors that close the connection.
func (c *connection) serveCommand(f wire.Frame) error {
	command, err := c.decode(f)
	if err != nil {
		return err
	}
	switch m := command.(type) {
	case *wire.Credit:
		c.credit(m)
	case *wire.Heartbeat:
	case *wire.Close:
		return driver.ErrClientClosed
	case *wire.SASLAuthenticate:
		return c.renew(m)
	case *wire.CommandVersions:
		c.exchangeVersions(m)

	case *wire.DeclarePublisher:
		c.declarePublisher(m)
	case *wire.DeletePublisher:
		c.answer(m, c.deletePublisher(m.ID))
	case *wire.QuerySequence:
		c.querySequence(m)

	case *wire.Subscribe:
		c.subscribe(m)
	case *wire.Unsubscribe:
		c.answer(m, c.unsubscribe(m.ID))
	case *wire.ConsumerUpdateResponse:
		return c.updated(m)
	case *wire.StoreOffset:
		c.report(m.Key(), c.scope().StoreOffset(m.Stream, m.Name, m.Offset))
	case *wire.QueryOffset:
		c.queryOffset(m)

	case *wire.Create:
		c.answer(m, c.create(m.Stream, m.Arguments))
	case *wire.Delete:
		c.answer(m, c.delete(m.Stream))
	case *wire.Metadata:
		c.metadata(m)
	case *wire.StreamStats:
		c.stats(m)
	case *wire.CreateSuperStream:
		c.answer(m, c.createSuperStream(m))
	case *wire.DeleteSuperStream:
		c.answer(m, c.deleteSuperStream(m.Name))
	case *wire.Partitions:
		c.listPartitions(m, m.SuperStream, nil)
	case *wire.Route:
		c.listPartitions(m, m.SuperStream, &m.RoutingKey)
	default:
		return wire.Errorf(wire.UnknownFrame, "%s is not expected here", f.Key)
	}
	return nil
}

func (c *connection) scope() session.Scope { return c.core.In(c.vhost) }

// send writes a notice, or the response to the request that is being served.
func (c *connection) send(command wire.Command) {
	c.Append(func(b []byte) []byte { return wire.Append(b, c.correlation, command) })
}

// answer writes a response that has only a code.
func (c *connection) answer(request wire.Command, err error) {
	c.send(&wire.Response{To: request.Key(), Code: c.report(request.Key(), err)})
}

// locked runs change under the output's lock.
func (c *connection) locked(change func()) {
	c.Append(func(b []byte) []byte {
		change()
		return b
	})
}

// Blocked implements [driver.Codec]. The protocol has no such notice.
func (*connection) Blocked(string) {}

// Unblocked implements [driver.Codec].
func (*connection) Unblocked() {}

// servedVersions are those of the commands that a client may send after the handshake.
var servedVersions = func() (versions []wire.Version) {
	for _, key := range []wire.Key{
		wire.KeyDeclarePublisher, wire.KeyQuerySequence, wire.KeyDeletePublisher, wire.KeySubscribe, wire.KeyCredit,
		wire.KeyStoreOffset, wire.KeyQueryOffset, wire.KeyUnsubscribe, wire.KeyCreate, wire.KeyDelete, wire.KeyMetadata,
		wire.KeyClose, wire.KeyHeartbeat, wire.KeyRoute, wire.KeyPartitions, wire.KeyStreamStats,
		wire.KeyCreateSuperStream, wire.KeyDeleteSuperStream,
	} {
		versions = append(versions, wire.Version{Key: key, Least: 1, Most: 1})
	}
	return append(versions, wire.Version{Key: wire.KeyPublish, Least: 1, Most: 2})
}()

func (c *connection) exchangeVersions(m *wire.CommandVersions) {
	for _, v := range m.Versions {
		if v.Key == wire.KeyDeliver && v.Least <= 2 && v.Most >= 2 {
			c.locked(func() { c.deliverVersion = 2 })
		}
	}
	c.send(&wire.CommandVersionsResponse{Code: wire.OK, Versions: servedVersions})
}
