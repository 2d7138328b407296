package cli

type vhostCommands struct {
	Remote  remote       `embed:"" group:"Broker"`
	List    vhostList    `cmd:"" help:"List virtual hosts."`
	Declare vhostDeclare `cmd:"" help:"Make a virtual host, or change its description."`
	Delete  vhostDelete  `cmd:"" help:"Delete a virtual host and all that is in it."`
}

type vhostList struct{}

func (*vhostList) Help() string { return "Example:\n  leveret vhost list" }

func (*vhostList) Run(r *remote) error {
	return r.list(at("vhosts"), "name", "messages", "default_queue_type", "tags", "description")
}

type vhostDeclare struct {
	Name             string   `arg:"" json:"-" help:"The virtual host."`
	Description      string   `json:"description,omitempty" placeholder:"TEXT" help:"What it is for."`
	Tag              []string `json:"tags,omitempty" help:"A label. May be repeated."`
	DefaultQueueType string   `json:"default_queue_type,omitempty" placeholder:"TYPE" help:"The type of queues that name none: classic or quorum."`
}

func (*vhostDeclare) Help() string {
	return "Example:\n  leveret vhost declare shop --description 'The web shop'"
}

func (c *vhostDeclare) Run(r *remote) error { return r.put(at("vhosts", c.Name), c) }

type vhostDelete struct {
	Name string `arg:"" help:"The virtual host."`
}

func (*vhostDelete) Help() string { return "Example:\n  leveret vhost delete shop" }

func (c *vhostDelete) Run(r *remote) error { return r.delete(at("vhosts", c.Name)) }
