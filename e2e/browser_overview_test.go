//go:build e2e

package e2e_test

import (
	"os/exec"
	"strings"
	"testing"

	embedded "github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// pasteFirstMessage gives the overview's program to an interactive Python, and then what the user would type.
func (b *browser) pasteFirstMessage(typed string) {
	b.t.Helper()
	program := b.eval(`document.querySelector("#first pre").textContent`)
	// With no terminal to ask on, getpass reads the input, whether or not the tests run in one.
	python := exec.CommandContext(b.t.Context(), "setsid", "--wait", "/usr/bin/python3", "-i")
	python.Stdin = strings.NewReader(program + "\n" + typed)
	output, err := python.CombinedOutput()
	check.OK(b.t, err)
	if strings.Contains(string(output), "Error") {
		b.t.Fatalf("%s\n%s", program, output)
	}
}

func TestBrowserOverview(t *testing.T) {
	b := signedIn(t)
	b.sees(".title", "Healthy")
	b.lists("figure:has(canvas) h2", "Message rates", "Backlog", "Memory", "Disk", "Sync latency")

	// The first message is sent by the very lines that the page shows.
	b.pasteFirstMessage("")
	b.sees("#concerns", "hello no consumer")
	b.lists("#first")

	b.dial().Queue(odd, nil)
	b.keepPublishing(odd)
	b.sees("#concerns tbody tr:first-child", odd+" growing no consumer")
	b.sees(".title", "2 queues to look at")
	for _, chart := range []string{"rates", "backlog", "memory", "disk", "sync"} {
		b.holds(script(`JSON.parse(document.getElementById(%s).dataset.points)[1].at(-1) > 0`, "chart-"+chart))
	}
	b.followText(odd)
	b.lists("h1 .name", odd)
}

func TestBrowserAlarm(t *testing.T) {
	b := signedIn(t, func(c *embedded.Config) { c.DiskFreeLimit = 1 << 60 })
	b.sees("#alarms", "low on disk", "Free space", "--disk-free-limit")
	b.lists(".title .badge", "Alarm")
	b.open("topology", "vhost", "/")
	b.sees("#alarms", "low on disk")
	b.click("#submit")
	b.sees("#outcome", "Publishing is blocked")
}
