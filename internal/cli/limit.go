package cli

type limitCommands struct {
	Remote remote      `embed:"" group:"Broker"`
	List   limitList   `cmd:"" help:"List the limits of virtual hosts. 'user list' shows those of users."`
	Set    limitSet    `cmd:"" help:"Limit a virtual host or a user."`
	Delete limitDelete `cmd:"" help:"Lift a limit."`
}

type limitList struct{}

func (*limitList) Help() string { return "Example:\n  leveret limit list" }

func (*limitList) Run(r *remote) error {
	return r.list(r.across("vhost-limits"), "vhost", "MAX-CONNECTIONS=value.max-connections", "MAX-QUEUES=value.max-queues")
}

type namedLimit struct {
	Name   string `arg:"" enum:"max-connections,max-queues,max-channels" help:"max-connections; max-queues of a virtual host; max-channels of a user."`
	OfUser string `placeholder:"NAME" help:"The user whose limit it is. Without it, it is the virtual host's."`
}

func (l namedLimit) endpoint(r *remote) endpoint {
	if l.OfUser != "" {
		return at("user-limits", l.OfUser, l.Name)
	}
	return at("vhost-limits", r.vhost(), l.Name)
}

type limitSet struct {
	Limit namedLimit `embed:"" json:"-"`
	Value int        `arg:"" json:"value" help:"The most that is allowed."`
}

func (*limitSet) Help() string {
	return `Examples:
  leveret limit set max-queues 1000 --vhost shop
  leveret limit set max-connections 20 --of-user app`
}

func (c *limitSet) Run(r *remote) error { return r.put(c.Limit.endpoint(r), c) }

type limitDelete struct {
	Limit namedLimit `embed:""`
}

func (*limitDelete) Help() string { return "Example:\n  leveret limit delete max-queues --vhost shop" }

func (c *limitDelete) Run(r *remote) error { return r.delete(c.Limit.endpoint(r)) }
