package cli

import "github.com/leveret-mq/leveret/internal/management/schema"

type connectionCommands struct {
	Remote remote          `embed:"" group:"Broker"`
	List   connectionList  `cmd:"" help:"List connections."`
	Close  connectionClose `cmd:"" help:"Close a connection. Its unacked messages go back to their queues."`
}

// ofVHost is across, for the lists that the API keeps under their virtual host.
func (r *remote) ofVHost(kind string) endpoint {
	if r.VHost == "" {
		return at(kind)
	}
	return at("vhosts", r.VHost, kind)
}

type connectionList struct{}

func (*connectionList) Help() string { return "Example:\n  leveret connection list" }

func (*connectionList) Run(r *remote) error {
	var c schema.Connection
	return r.list(r.ofVHost("connections"), &c, []column{
		{"VHOST", &c.VHost}, {"NAME", &c.Name}, {"USER", &c.User}, {"PROTOCOL", &c.Protocol}, {"STATE", &c.State},
		{"CHANNELS", &c.Channels}, {"CLIENT", keyOf{&c.Properties, schema.ConnectionName}},
	})
}

type connectionClose struct {
	Name string `arg:"" help:"The connection, as it is listed."`
}

func (*connectionClose) Help() string {
	return "Example:\n  leveret connection close '127.0.0.1:50412 -> 127.0.0.1:5672'"
}

func (c *connectionClose) Run(r *remote) error { return r.delete(at("connections", c.Name)) }

type channelCommands struct {
	Remote remote      `embed:"" group:"Broker"`
	List   channelList `cmd:"" help:"List channels."`
}

type channelList struct{}

func (*channelList) Help() string { return "Example:\n  leveret channel list" }

func (*channelList) Run(r *remote) error {
	var ch schema.Channel
	return r.list(r.ofVHost("channels"), &ch, []column{
		{"VHOST", &ch.VHost}, {"NAME", &ch.Name}, {"USER", &ch.User}, {"CONSUMERS", &ch.Consumers},
		{"PREFETCH", &ch.Prefetch}, {"UNACKED", &ch.Unacked}, {"CONFIRM", &ch.Confirm},
	})
}

type consumerCommands struct {
	Remote remote       `embed:"" group:"Broker"`
	List   consumerList `cmd:"" help:"List consumers."`
}

type consumerList struct{}

func (*consumerList) Help() string { return "Example:\n  leveret consumer list" }

func (*consumerList) Run(r *remote) error {
	var k schema.Consumer
	return r.list(r.across("consumers"), &k, []column{
		{"VHOST", &k.Queue.VHost}, {"QUEUE", &k.Queue.Name}, {"TAG", &k.Tag}, {"CHANNEL", &k.Channel.Name},
		{"PREFETCH", &k.Prefetch}, {"ACKS", &k.AckNeeded}, {"ACTIVE", &k.Active}, {"LAG", &k.Lag},
	})
}
