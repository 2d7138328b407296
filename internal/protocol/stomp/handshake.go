package stomp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

const (
	allVersions = "1.0,1.1,1.2"
	// minHeartbeat is RabbitMQ's.
	minHeartbeat = time.Second
)

var heartbeat = []byte{'\n'}

// Handshake implements [driver.Codec]. It is one CONNECT or STOMP frame.
func (c *connection) Handshake(input []byte) (driver.Progress, error) {
	defer c.parser.Release()
	skipped := frame.Skip(input)
	h, size, err := c.parser.Head(input[skipped:])
	switch {
	case err != nil:
		return driver.Progress{}, err
	case h == nil:
		return driver.Progress{Used: skipped, Need: c.parser.Need(len(input) - skipped)}, nil
	case h.Command != frame.Connect && h.Command != frame.Stomp:
		return driver.Progress{}, refuse("Illegal command", "a client must sign in with CONNECT before it sends %s", h.Command)
	}
	return driver.Progress{Used: skipped + size}, c.connect(h)
}

func (c *connection) connect(h *frame.Head) (err error) {
	c.version, err = agreeOnVersion(h)
	if err != nil {
		return err
	}
	fromClient, toClient, err := agreeOnHeartbeats(h)
	if err != nil {
		return err
	}
	if err := c.open(h, cmp.Or(fromClient, toClient)); err != nil {
		if kind := fault.Of(err).Kind; kind == fault.AccessRefused || kind == fault.NotFound {
			return refuse("Bad CONNECT", "%v", err)
		}
		return err
	}
	c.parser.Version, c.parser.MaxHead = c.version, c.server.limits.FrameSize
	c.session = spec.RandomName("session-")
	c.Append(func(b []byte) []byte {
		return frame.AppendNoBody(fmt.Appendf(frame.AppendCommand(b, frame.Connected), "server:%s\nsession:%s\nheart-beat:%d,%d\nversion:%s\n",
			c.server.name, c.session, toClient.Milliseconds(), fromClient.Milliseconds(), c.version))
	})
	c.ExpectInput(2 * fromClient)
	if toClient > 0 {
		c.SendBeats(toClient, heartbeat)
	}
	return nil
}

func agreeOnVersion(h *frame.Head) (frame.Version, error) {
	accepted := cmp.Or(h.Text("accept-version"), frame.V10.String())
	versions := strings.Split(strings.ReplaceAll(accepted, " ", ""), ",")
	for _, v := range []frame.Version{frame.V12, frame.V11, frame.V10} {
		if slices.Contains(versions, v.String()) {
			return v, nil
		}
	}
	return frame.V10, refuse("Version mismatch", "the client accepts %s, and the supported versions are %s", quote(accepted), allVersions)
}

// agreeOnHeartbeats returns each direction's interval, or 0 for none.
func agreeOnHeartbeats(h *frame.Head) (fromClient, toClient time.Duration, err error) {
	const name = "heart-beat"
	text := cmp.Or(h.Text(name), "0,0")
	interval := func(millis string) time.Duration {
		n, parseErr := strconv.ParseUint(strings.TrimSpace(millis), 10, 32)
		if parseErr != nil {
			err = invalidHeader(name, []byte(text), "two numbers of milliseconds, such as 10000,10000")
		}
		if n == 0 {
			return 0
		}
		return max(time.Duration(n)*time.Millisecond, minHeartbeat)
	}
	sends, wants, _ := strings.Cut(text, ",")
	fromClient, toClient = interval(sends), interval(wants)
	return fromClient, toClient, err
}

func (c *connection) open(h *frame.Head, heartbeat time.Duration) error {
	client := session.Client{Protocol: "STOMP " + c.version.String(), Mechanism: "PLAIN", Heartbeat: heartbeat, ChannelMax: 1}
	if c.OverWebSocket() {
		client.Protocol = "Web " + client.Protocol
	}
	credentials := session.Credentials{User: h.Text("login"), Password: h.Text("passcode")}
	if credentials.User == "" && credentials.Password == "" {
		var err error
		credentials, err = c.Certificate()
		if err != nil {
			return fault.New(fault.AccessRefused, "%s must include the headers 'login' and 'passcode', unless the client has a TLS certificate", h.Command)
		}
		client.Mechanism = "EXTERNAL"
	}
	user, err := c.SignIn(credentials)
	if err != nil {
		return err
	}
	c.core, err = c.Open(session.ConnectionSpec{User: user, Client: client, OrderedConfirms: true, Lifecycle: spec.RabbitMQLifecycle})
	if err != nil {
		return err
	}
	c.vhost, err = c.core.Enter(cmp.Or(h.Text("host"), "/"))
	if err != nil {
		if f := fault.Of(err); f.Kind == fault.NotFound { // many clients put the server's name there unless told otherwise
			return fault.New(f.Kind, "%s; the header 'host' must name a virtual host, such as /", f.Reason)
		}
		return err
	}
	c.channel, err = c.core.OpenChannel(1, c)
	return err
}
