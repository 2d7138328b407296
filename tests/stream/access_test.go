package stream_test

import (
	"testing"

	"github.com/rabbitmq/rabbitmq-stream-go-client/pkg/stream"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/protocol/stream/wire"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

func plain(user, password string) *wire.SASLAuthenticate {
	return &wire.SASLAuthenticate{Mechanism: "PLAIN", Data: "\x00" + user + "\x00" + password}
}

func TestRefusedSignIns(t *testing.T) {
	w := start(t)
	check.Equal(t, check.Err(stream.NewEnvironment(w.options("guest", "wrong"))), stream.AuthenticationFailure)
	check.Equal(t, codeOf(t, w.dial().SignIn("guest", "guest", "missing")), wire.VHostAccessFailure)
	for want, request := range map[wire.Code]*wire.SASLAuthenticate{
		wire.MechanismNotSupported: {Mechanism: "EXTERNAL"},
		wire.SASLError:             {Mechanism: "PLAIN", Data: "guest"},
	} {
		c := w.dial()
		c.answers(wire.OK, new(wire.PeerProperties))
		c.answers(wire.OK, new(wire.SASLHandshake))
		c.answers(want, request)
		c.isHungUpOn()
	}
}

func TestSigningInAgain(t *testing.T) {
	w := start(t)
	other := w.NewUser()
	w.Permit(other, "", "", "")
	for want, request := range map[wire.Code]*wire.SASLAuthenticate{
		wire.OK:                    plain(other, other),
		wire.CannotChangeUser:      plain("guest", "guest"),
		wire.CannotChangeMechanism: {Mechanism: "EXTERNAL"},
	} {
		w.signIn(other).answers(want, request)
	}
}

func TestPermissions(t *testing.T) {
	w := start(t)
	check.OK(t, w.env.DeclareSuperStream("x", stream.NewPartitionsOptions(2)))
	name := w.NewUser()
	w.Permit(name, "^(x|x-0|y)$", "^x", "^[xy]")
	c := w.signIn(name)
	for _, request := range []wire.Command{
		&wire.Create{Stream: "s"}, &wire.Delete{Stream: "s"}, &wire.Delete{Stream: "missing"}, &wire.StreamStats{Stream: "s"},
		&wire.DeclarePublisher{Stream: "s"}, &wire.QuerySequence{Name: "p", Stream: "s"},
		&wire.Subscribe{Stream: "s", Start: first}, &wire.QueryOffset{Name: "c", Stream: "s"},
		&wire.CreateSuperStream{Name: "y", Partitions: []string{"y-0"}, BindingKeys: []string{"0"}}, &wire.DeleteSuperStream{Name: "x"},
	} {
		c.answers(wire.AccessRefused, request)
	}
	check.OK(t, c.Send(&wire.StoreOffset{Name: "c", Stream: "s", Offset: 1}))
	c.receives(&wire.NamesResponse{To: wire.KeyPartitions, Code: wire.OK, Names: []string{"x-0", "x-1"}}, &wire.Partitions{SuperStream: "x"})
	check.Equal(t, check.Err(w.env.QueryOffset("c", "s")), stream.OffsetNotFoundError)
	c.answers(wire.OK, &wire.DeclarePublisher{Stream: "x-1"})
	c.answers(wire.OK, &wire.Subscribe{Stream: "x-1", Start: first})
}

func TestLosingARightEndsOnlyWhatNeededIt(t *testing.T) {
	w, _ := startOwn(t)
	check.OK(t, w.env.DeclareStream("kept", nil))
	name := w.NewUser()
	w.Permit(name, "", ".*", ".*")
	c := w.signIn(name)
	c.answers(wire.OK, &wire.Subscribe{Stream: "s", Start: first})
	c.answers(wire.OK, &wire.DeclarePublisher{Stream: "kept"})
	w.Permit(name, "", "kept", "kept")
	c.receives(&wire.MetadataUpdate{Code: wire.StreamNotAvailable, Stream: "s"})
	c.publish(0, entry(1, "m"))
	c.receives(&wire.PublishConfirm{IDs: []uint64{1}})
	w.Permit(name, "", "", "")
	c.receives(&wire.MetadataUpdate{Code: wire.StreamNotAvailable, Stream: "kept"})
	c.answers(wire.AccessRefused, &wire.DeclarePublisher{Stream: "kept"})
}

func TestAnEndedConsumerDoesNotHoldUpItsGroup(t *testing.T) {
	w, _ := startOwn(t)
	name := w.NewUser()
	w.Permit(name, "", ".*", ".*")
	active, waiting := w.signIn(name), w.signIn("guest")
	join := &wire.Subscribe{Stream: "s", Start: first, Properties: properties("name=c single-active-consumer=true")}
	active.answers(wire.OK, &wire.DeclarePublisher{Stream: "s"})
	active.answers(wire.OK, join)
	active.receives(&wire.ConsumerUpdate{Active: true})
	waiting.answers(wire.OK, join)
	w.Permit(name, "", "", ".*")
	active.receives(&wire.MetadataUpdate{Code: wire.StreamNotAvailable, Stream: "s"})
	waiting.receives(&wire.ConsumerUpdate{Active: true})
}

func TestANewTokenBringsItsOwnRights(t *testing.T) {
	issuer := issuertest.Start(t)
	w, _ := startOwn(t, func(c *leveret.Config) {
		c.OAuth = leveret.OAuth{Issuer: issuer.URL, ResourceServerID: issuertest.Audience}
	})
	token := func(user, scopes string) string {
		return issuer.Token(issuertest.Claims{"sub": user, "scope": issuertest.Scopes(scopes)})
	}
	c := w.dial()
	check.OK(t, c.SignIn("", token("ann", "read:*/*"), "/"))
	c.answers(wire.OK, &wire.Subscribe{Stream: "s", Start: first})
	c.answers(wire.AccessRefused, &wire.DeclarePublisher{Stream: "s"})

	c.receives(&wire.MetadataUpdate{Code: wire.StreamNotAvailable, Stream: "s"}, plain("", token("ann", "write:*/*")))
	check.OK(t, c.Await(wire.KeySASLAuthenticate))
	c.answers(wire.OK, &wire.DeclarePublisher{Stream: "s"})
	c.answers(wire.CannotChangeUser, plain("", token("bob", "write:*/*")))
	c.isHungUpOn()
}

func TestTLSAndACertificateInPlaceOfAPassword(t *testing.T) {
	server, client := nettest.MutualTLS(t, "guest")
	w, b := startOwn(t, func(c *leveret.Config) {
		c.TLS, c.HTTP, c.Stream = server, "plain://"+c.HTTP, "plain://"+c.Stream+",tls://127.0.0.1:0"
	})
	w.stream = nettest.SecureAddress(b, "stream")
	w.env = w.connect(w.options("nobody", "nothing").IsTLS(true).SetTLSConfig(client).SetSaslConfiguration(stream.SaslConfigurationExternal))
	w.producer(nil).send("a")
	w.consumer(from(offset.First())).gets("0:a")
	w.reads("GET stream/connections?columns=auth_mechanism,ssl", `{"auth_mechanism":"EXTERNAL","ssl":true}`)
	w.reads("GET overview", `"protocol":"stream"`, `"protocol":"stream/ssl"`)
}
