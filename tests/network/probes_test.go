package network_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/cluster/peer"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/server"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/amqptest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

// A disk is a real one that can hold up a start, fill up, and fail.
type disk struct {
	vfs.FS
	slow         sync.RWMutex // nothing is listed while it is locked
	full, broken atomic.Bool
	// freed is set once the store has cut its reserve. That makes room for all but a refill, unless the disk is hopeless.
	freed, hopeless atomic.Bool
}

func (d *disk) List(dir string) ([]string, error) {
	d.slow.RLock()
	defer d.slow.RUnlock()
	return d.FS.List(dir)
}

func (d *disk) Free() (int64, error) {
	if d.full.Load() {
		return 0, nil
	}
	return d.FS.Free()
}

func (d *disk) Create(name string) (vfs.File, error) { return d.watch(d.FS.Create, name) }
func (d *disk) Open(name string) (vfs.File, error)   { return d.watch(d.FS.Open, name) }

func (d *disk) watch(open func(string) (vfs.File, error), name string) (vfs.File, error) {
	f, err := open(name)
	if err != nil {
		return nil, err
	}
	return file{f, d, name}, nil
}

type file struct {
	vfs.File
	disk *disk
	name string
}

func (f file) WriteAt(b []byte, offset int64) (int, error) {
	if f.disk.full.Load() && (!f.disk.freed.Load() || strings.HasPrefix(f.name, "reserve")) {
		return 0, syscall.ENOSPC
	}
	return f.File.WriteAt(b, offset)
}

func (f file) Truncate(size int64) error {
	if f.name == "reserve" && f.disk.full.Load() && !f.disk.hopeless.Load() {
		f.disk.freed.Store(true)
	}
	return f.File.Truncate(size)
}

func (f file) Sync() error {
	if f.disk.broken.Load() {
		return vfs.Final(syscall.EIO)
	}
	return f.File.Sync()
}

// A node is a server on such a disk.
type node struct {
	*server.Server
	t      *testing.T
	disk   *disk
	log    *check.Log
	config server.Config
}

func newNode(t *testing.T) *node {
	dir, err := vfs.OpenDisk(t.TempDir())
	check.OK(t, err)
	n := &node{t: t, disk: &disk{FS: dir}, log: new(check.Log)}
	n.config = server.Config{
		AMQP: anyPort, HTTP: anyPort, Monitor: anyPort, Definitions: server.Definitions{Text: nettest.Administrators("ann", "guest")},
		Broker: broker.Config{FS: n.disk, Logger: slog.New(slog.NewTextHandler(n.log, nil))},
	}
	return n
}

func (n *node) start() (err error) {
	n.Server, err = server.Start(n.config)
	if err == nil {
		n.t.Cleanup(func() {
			if n.t.Failed() {
				n.t.Log(n.Unready(), "\n", n.log)
			}
			n.disk.full.Store(false)
			if n.Member != nil {
				n.Member.Kill()
			}
			n.Close()
		})
	}
	return err
}

// monitor finds the port in the log, as it must during a start.
func (n *node) monitor() *nettest.Caller {
	n.log.Await(n.t, "answering probes")
	return nettest.Call(n.t, "http://"+regexp.MustCompile(`probes" address=(\S+)`).FindStringSubmatch(n.log.String())[1])
}

func (n *node) web() *nettest.Caller { return nettest.Call(n.t, "http://"+n.HTTP.String()) }

func (n *node) dial() *amqptest.Client { return amqptest.Dial(n.t, "amqp://"+n.AMQP.String()) }

func TestTheMonitorPortAnswersDuringRecovery(t *testing.T) {
	t.Parallel()
	n, started := newNode(t), make(chan error, 1)
	n.disk.slow.Lock()
	go func() { started <- n.start() }()
	monitor := n.monitor()
	monitor.Reads(200, "/healthz")
	monitor.Reads(503, "/readyz", "recovering")
	monitor.Reads(503, "/metrics", "recovering")
	n.disk.slow.Unlock()
	check.OK(t, check.Receive(t, started))
	monitor.Reads(200, "/readyz")
	monitor.Reads(200, "/metrics", "rabbitmq_queues")
}

func TestTheMonitorPortAnswersWhileTheHTTPPortIsFull(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	check.OK(t, n.start())
	for range 513 { // one more than an address has places for
		conn, err := net.Dial("tcp", n.HTTP.String())
		check.OK(t, err)
		defer conn.Close()
	}
	n.log.Await(t, "clients from 127.0.0.1 wait")
	n.monitor().Reads(200, "/readyz")
	n.monitor().Reads(200, "/metrics")
}

func TestAFailedDiskFailsBothProbes(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	check.OK(t, n.start())
	c := n.dial()
	c.Queue("q", nil)
	n.disk.broken.Store(true)
	check.Equal(t, c.Offer("", "q", amqptest.Text("refused")), false)
	for _, port := range []*nettest.Caller{n.monitor(), n.web()} {
		port.Reads(503, "/healthz", "the disk failed")
		port.Reads(503, "/readyz", "the disk failed")
	}
	n.web().Reads(503, "/api/healthchecks/node", "the disk failed")
	n.web().Reads(503, "/api/aliveness-test/%2F", "the disk failed")
}

func TestAnAlarmFailsTheChecksButNotTheProbes(t *testing.T) {
	onEach(t, func(c *leveret.Config) { c.DiskFreeLimit = 1 << 60 }, func(t *testing.T, s site) {
		web := nettest.Call(t, "http://"+s.HTTPAddr())
		web.Awaits(503, "/api/health/checks/alarms", "low on disk")
		web.Awaits(503, "/api/healthchecks/node", "low on disk")
		for _, path := range []string{"/healthz", "/readyz", "/api/aliveness-test/%2F", "/api/health/checks/ready-to-serve-clients"} {
			web.Reads(200, path)
		}
	})
}

// startMembers returns three that are ready, the leader first.
func startMembers(t *testing.T) []*node {
	key, err := peer.NewKey(rand.Text())
	check.OK(t, err)
	nodes := []*node{newNode(t), newNode(t), newNode(t)}
	var peers []cluster.Peer
	for i, address := range nettest.FreeAddresses(t) {
		peers = append(peers, cluster.Peer{Name: fmt.Sprint("n", i), Address: address})
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	for i, n := range nodes {
		n.config.Cluster = &server.ClusterConfig{Name: peers[i].Name, Peers: peers, Key: key, Listen: peers[i].Address, Dial: dial}
		check.OK(t, n.start())
		if i == 0 {
			n.monitor().Reads(200, "/healthz")
			n.monitor().Reads(503, "/readyz")
		}
	}
	for _, n := range nodes {
		n.monitor().Awaits(200, "/readyz", "ok")
	}
	leader := slices.IndexFunc(peers, func(p cluster.Peer) bool { return p.Name == nodes[0].Member.Status().Leader })
	nodes[0], nodes[leader] = nodes[leader], nodes[0]
	return nodes
}

func TestAFollowerWithAFullDiskStaysReadyForConsumers(t *testing.T) {
	t.Parallel()
	nodes := startMembers(t)
	leader, full := nodes[0], nodes[1]
	name := full.config.Cluster.Name
	for _, port := range []*nettest.Caller{full.web(), full.monitor()} {
		port.Reads(200, "/metrics", "leveret_cluster_is_leader 0")
	}
	c := leader.dial()
	c.Queue("q", nil)
	full.disk.hopeless.Store(true)
	full.disk.full.Store(true)
	c.Fill("q", "a")
	leader.web().Awaits(503, "/api/healthchecks/node/"+name, "cannot write to its data directory")
	leader.web().Reads(200, "/api/healthchecks/node")
	leader.web().Reads(503, "/api/health/checks/node-is-quorum-critical")

	full.monitor().Reads(200, "/readyz")
	full.monitor().Reads(200, "/healthz")
	full.dial().Holds("q", "a")

	nodes[2].Member.Kill()
	leader.Member.Kill()
	full.monitor().Awaits(503, "/readyz", "")
	full.monitor().Reads(200, "/healthz")
}

func TestALeaderWithAFullDiskHandsOverAndStaysReady(t *testing.T) {
	t.Parallel()
	nodes := startMembers(t)
	full := nodes[0]
	c := full.dial()
	c.Queue("q", nil)
	c.Fill("q", "a")
	full.disk.full.Store(true)
	check.OK(t, check.Err(c.QueuePurge("q", true))) // something to write
	check.Eventually(t, "another node leads", func() bool {
		leader := full.Member.Status().Leader
		return leader != "" && leader != full.config.Cluster.Name
	})
	full.monitor().Awaits(200, "/readyz", "ok")
	check.Equal(t, full.dial().HasQueue("q"), true)
}

func TestAMemberWhoseDiskFailsStops(t *testing.T) {
	t.Parallel()
	nodes := startMembers(t)
	nodes[1].disk.broken.Store(true)
	nodes[0].dial().Queue("q", nil)
	check.Eventually(t, "the probe fails", func() bool {
		answer, err := nodes[1].monitor().Try("GET /healthz", "")
		return err != nil || answer.Status == 503
	})
	check.Equal(t, errors.Is(nodes[1].Close(), syscall.EIO), true)
}
