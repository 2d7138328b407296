package cli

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
	return r.list(r.ofVHost("connections"), "vhost", "name", "user", "protocol", "state", "channels", "CLIENT=client_properties.connection_name")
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
	return r.list(r.ofVHost("channels"), "vhost", "name", "user", "CONSUMERS=consumer_count", "PREFETCH=prefetch_count", "UNACKED=messages_unacknowledged", "confirm")
}

type consumerCommands struct {
	Remote remote       `embed:"" group:"Broker"`
	List   consumerList `cmd:"" help:"List consumers."`
}

type consumerList struct{}

func (*consumerList) Help() string { return "Example:\n  leveret consumer list" }

func (*consumerList) Run(r *remote) error {
	return r.list(r.across("consumers"), "VHOST=queue.vhost", "QUEUE=queue.name", "TAG=consumer_tag", "CHANNEL=channel_details.name", "PREFETCH=prefetch_count", "ACKS=ack_required", "active")
}
