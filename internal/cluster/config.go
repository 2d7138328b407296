package cluster

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/cluster/peer"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/members"
)

// Config is what a node is started with.
type Config struct {
	Name  string
	Peers []Peer // with this node
	// Dial and Listener yield only connections to nodes that have the secret. The node closes the listener.
	Dial     peer.Dialer
	Listener net.Listener
	Broker   broker.Config // with its FS
	// Lead is called each time that this node begins to lead. An error stops the node.
	Lead func(*broker.Broker) (Service, error)
	// Process, unless nil, describes this node's process to the others. It is called ten times a second.
	Process func() members.Process
	// Levels are this release's unless set.
	Levels Levels
}

// A Service serves the clients of one term's broker.
type Service interface {
	// Accept takes over a stream that another node has opened with [Node.Forward]. It does not block.
	Accept(net.Conn)
	// Stop closes the clients, and returns once none uses the broker.
	Stop(cause error)
}

// Levels are the feature levels that a release can run at. A release that adds to what
// nodes store or send raises Max, and uses the addition only once the roster has that level.
type Levels struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

var thisRelease = Levels{Min: 1, Max: 1}

func (l Levels) has(level int) bool { return l.Min <= level && level <= l.Max }

func (l Levels) String() string {
	if l.Min == l.Max {
		return fmt.Sprintf("feature level %d", l.Min)
	}
	return fmt.Sprintf("feature levels %d to %d", l.Min, l.Max)
}

// maxMembers is far more than makes sense, since each holds all the data.
const maxMembers = 9

// A Peer is a node, and where the others reach it.
type Peer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,99}$`)
	validHost = regexp.MustCompile(`^[A-Za-z0-9._:%-]{1,253}$`)
)

func (p Peer) check() error {
	if !validName.MatchString(p.Name) {
		return fault.New(fault.PreconditionFailed, "%s is no name for a node: use up to 100 letters, digits and . _ @ -", fault.Quote(p.Name))
	}
	host, port, _ := net.SplitHostPort(p.Address) // both are empty after an error
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !validHost.MatchString(host) {
		return fault.New(fault.PreconditionFailed, "the address of %s is %s, which is not HOST:PORT", p.Name, fault.Quote(p.Address))
	}
	if net.ParseIP(host).IsUnspecified() {
		return fault.New(fault.PreconditionFailed,
			"the address of %s is %s, which leads every node to itself: give the one that the others reach it at, and bind with --cluster-listen", p.Name, p.Address)
	}
	return nil
}

// ParsePeers reads a list such as "n0=10.0.0.1:7888,n1=10.0.0.2:7888".
func ParsePeers(list string) (peers []Peer, err error) {
	for item := range strings.SplitSeq(list, ",") {
		name, address, found := strings.Cut(strings.TrimSpace(item), "=")
		if !found && name != "" {
			return nil, fmt.Errorf("%s is not NAME=HOST:PORT", fault.Quote(name))
		}
		if found {
			peers = append(peers, Peer{strings.TrimSpace(name), strings.TrimSpace(address)})
		}
	}
	return peers, checkPeers(peers)
}

func checkPeers(peers []Peer) error {
	if len(peers) == 0 || len(peers) > maxMembers {
		return fmt.Errorf("a cluster has 1 to %d nodes, and %d are listed", maxMembers, len(peers))
	}
	for i, p := range peers {
		if err := p.check(); err != nil {
			return err
		}
		for _, earlier := range peers[:i] {
			if earlier.Name == p.Name {
				return fmt.Errorf("%s is listed twice", p.Name)
			}
			if earlier.Address == p.Address {
				return fmt.Errorf("%s and %s have the same address", earlier.Name, p.Name)
			}
		}
	}
	return nil
}

func (c *Config) check() error {
	if err := checkPeers(c.Peers); err != nil {
		return err
	}
	c.Peers = slices.SortedFunc(slices.Values(c.Peers), func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
	c.Levels = cmp.Or(c.Levels, thisRelease)
	if c.addressOf(c.Name) == "" {
		return fmt.Errorf("this node, %s, is not among the peers, which are %s", fault.Quote(c.Name), strings.Join(c.names(), ", "))
	}
	return nil
}

func (c *Config) names() (names []string) {
	for _, p := range c.Peers {
		names = append(names, p.Name)
	}
	return names
}

// addressOf returns "" for a node that is not among the peers.
func (c *Config) addressOf(name string) string {
	if i := slices.IndexFunc(c.Peers, func(p Peer) bool { return p.Name == name }); i >= 0 {
		return c.Peers[i].Address
	}
	return ""
}

// locate prefers this node's own list, so that an operator can move a member by changing the flags.
func (c *Config) locate(name, address string) Peer {
	return Peer{name, cmp.Or(c.addressOf(name), address)}
}

func (c *Config) logFileSize() int64 { return cmp.Or(c.Broker.Store.JournalFileSize, 4<<20) }
