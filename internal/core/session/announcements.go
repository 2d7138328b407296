package session

import (
	"fmt"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is what the event exchange is told of clients, with RabbitMQ's keys and headers.
// Where RabbitMQ gives an Erlang process, by which a subscriber pairs events, these give a name.

// MaySwitchEvents implements [topology.Rights]. No client may, or an application that
// declares the exchange because RabbitMQ has it could turn it on by accident.
func (r *rights) MaySwitchEvents() bool { return r.operator && r.user.Is(auth.Administrator) }

func (c *Client) describeTo(h events.Headers) events.Headers {
	protocol := string(c.Via)
	if c.Via == spec.ViaAMQP {
		protocol = "{0,9,1}"
	}
	if c.Via == spec.ViaAMQP10 {
		protocol = "{1,0}"
	}
	local, remote := c.Socket.Local(), c.Socket.Remote()
	return h.Text("protocol", protocol).Text("auth_mechanism", c.Mechanism).Bool("ssl", c.Socket.Encrypted()).
		Address("host", local.Addr()).Int("port", int64(local.Port())).Address("peer_host", remote.Addr()).Int("peer_port", int64(remote.Port()))
}

// AnnounceSignIn follows a client's [Registry.SignIn], with what that returned.
func (r *Registry) AnnounceSignIn(client Client, credentials Credentials, user *auth.User, err error) {
	headers := func(name string) events.Headers {
		client.Mechanism = "PLAIN"
		if credentials.Certified {
			client.Mechanism = "EXTERNAL"
		}
		return client.describeTo(nil).Text("name", name).Text("connection_name", client.actor(name).Connection).Text("connection_type", "network")
	}
	switch {
	case err == nil:
		r.env.Announce("user.authentication.success", func() events.Headers { return headers(user.Name) })
	case fault.Of(err).Kind == fault.AccessRefused:
		r.env.Announce("user.authentication.failure", func() events.Headers {
			name := "(unknown)" // as in the log, since it may be a password in the wrong field
			if r.users.Find(credentials.User) != nil {
				name = credentials.User
			}
			return headers(name).Text("error", "user "+fault.Quote(name)+" - invalid credentials")
		})
	}
}

// Opened follows the handshake. It is called before the first request is served.
func (c *Connection) Opened() {
	c.opened = true
	c.env.Announce("connection.created", func() events.Headers {
		client := &c.client
		return client.describeTo(c.headers()).Text("type", "network").Int("connected_at", c.since.UnixMilli()).
			Int("timeout", int64(client.Heartbeat.Seconds())).Int("frame_max", int64(client.FrameMax)).Int("channel_max", int64(client.ChannelMax))
	})
}

func (c *Connection) announceClosed() {
	if c.opened {
		c.opened = false
		c.env.Announce("connection.closed", c.headers)
	}
}

// userHeaders are only for the goroutine that acts for the connection, which is the one that sets its home.
func (c *Connection) userHeaders() events.Headers {
	var vhost string
	if c.home != nil {
		vhost = c.home.Name()
	}
	return events.By(&c.who).Text("user", c.who.User).Text("vhost", vhost)
}

func (c *Connection) headers() events.Headers {
	h := c.userHeaders().Text("name", c.Name()).Text("pid", c.Name()).Terms("client_properties", c.client.Properties)
	if given, ok := c.client.Properties.Text("connection_name"); ok {
		h = h.Text("user_provided_name", given)
	}
	return h
}

func (ch *Channel) name() string { return fmt.Sprintf("%s (%d)", ch.conn.Name(), ch.id) }

// announce leaves out the channels of an operator's requests.
func (ch *Channel) announce(key string) {
	if c := ch.conn; c.opened {
		c.env.Announce(key, func() events.Headers {
			return c.userHeaders().Text("name", ch.name()).Text("pid", ch.name()).Text("connection", c.Name()).Int("number", int64(ch.id))
		})
	}
}

// announce is called with Connection.mu held. It leaves out direct reply-to, whose address is a secret.
func (k *Consumer) announce(key string) {
	c := k.channel.conn
	if !c.env.Announcing() || topology.IsReplyAddress(k.Queue()) {
		return
	}
	c.env.Announce(key, func() events.Headers {
		return events.By(&c.who).Text("vhost", k.VHost()).Text("queue", k.Queue()).Text("consumer_tag", k.tag).Text("channel", k.channel.name()).
			Bool("ack_required", !k.AutoAck()).Bool("exclusive", k.subscription.Exclusive).Int("prefetch_count", int64(k.prefetch)).
			Terms("arguments", k.arguments)
	})
}
