//go:build linux

package scale_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/cli/bench"
	"github.com/leveret-mq/leveret/internal/management/schema"
	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/nettest"
)

// startCluster returns three nodes that are so far from one another, with the leader first.
func startCluster(b *testing.B, roundTrip time.Duration) (nodes []*binarytest.Server) {
	secret := filepath.Join(b.TempDir(), "secret")
	check.OK(b, os.WriteFile(secret, []byte(rand.Text()+rand.Text()), 0o600))
	ports, peers := nettest.FreeAddresses(b), make([]string, 3)
	for n := range peers {
		peers[n] = fmt.Sprintf("%s=%s", name(n), atDistance(b, ports[n], roundTrip))
	}
	for n := range peers {
		cmd := leveret.Command(b.Context(), b.TempDir(),
			"--node", name(n), "--peers", strings.Join(peers, ","), "--cluster-listen", ports[n], "--cluster-secret-file", secret)
		cmd.Stderr = io.Discard
		nodes = append(nodes, binarytest.Start(b, cmd))
	}
	site := nodes[0].AwaitHTTP()
	var status schema.Cluster
	check.Eventually(b, "the cluster serves clients", func() bool {
		response, err := http.Get("http://guest:guest@" + site + "/api/cluster")
		check.OK(b, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(&status) == nil && status.Leader != "" && confirms(nodes[0]) == nil
	})
	leader := slices.Index([]string{name(0), name(1), name(2)}, status.Leader)
	nodes[0], nodes[leader] = nodes[leader], nodes[0]
	return nodes
}

// confirms connects to a node, and has one persistent message confirmed.
func confirms(node *binarytest.Server) error {
	conn, err := amqp.Dial(node.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := ch.QueueDeclare("probe", true, false, false, false, nil); err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	confirm, err := ch.PublishWithDeferredConfirm("", "probe", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
	if err == nil && !confirm.Wait() {
		return amqp.ErrClosed
	}
	return err
}

// BenchmarkDistance runs workloads through the leader and through a follower, with a delay between the nodes.
func BenchmarkDistance(b *testing.B) {
	workloads := slices.DeleteFunc(bench.Workloads(), func(w bench.Workload) bool { return w.Name != "work" && w.Name != "commit" })
	quiet := bench.Custom(bench.Shape{Publishers: 1, Consumers: 1, Queues: 1, Size: 256, Persistent: true, Window: 1000, Prefetch: 1000, Rate: 500})
	quiet.Name = "quiet"
	for _, roundTrip := range []time.Duration{0, time.Millisecond, 10 * time.Millisecond} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			nodes := startCluster(b, roundTrip)
			plan := bench.Plan{Workloads: append(workloads, quiet), Rounds: 3, Duration: time.Second, Timeout: time.Minute}
			for n, role := range []string{"leader", "follower"} {
				target, err := bench.ParseTarget(role+"="+nodes[n].URL, nil)
				check.OK(b, err)
				plan.Targets = append(plan.Targets, target)
			}
			rows, err := plan.Run(b.Context())
			check.OK(b, err)
			for _, row := range rows {
				if row.Figure == "rate" && row.Workload != quiet.Name || row.Figure == "confirm p50" || row.Figure == "confirm p99" {
					for role, cell := range row.Cells {
						b.ReportMetric(cell.Median, strings.ReplaceAll(fmt.Sprint(row.Workload, " ", role, " ", row.Figure, " ", row.Unit), " ", "-"))
					}
				}
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkFailover kills the leader of many durable queues that hold a message each, and waits for the next confirm.
func BenchmarkFailover(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			nodes := startCluster(b, 0)
			t := &trial{B: b, server: nodes[0], size: size}
			t.times("declare", t.declareDurable)
			t.publishTo("", name, persistent, 256)
			t.times("failover", func() {
				nodes[0].Kill()
				check.Eventually(b, "a follower has taken over", func() bool { return confirms(nodes[1]) == nil })
			})
			t.server = nodes[1]
			t.checkOneMessageEach()
			b.ReportMetric(0, "ns/op")
		})
	}
}
