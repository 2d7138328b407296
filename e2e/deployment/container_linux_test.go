//go:build e2e

// Package deployment_test runs what the Helm chart and the Compose file describe, with
// processes on loopback in place of containers. It needs helm on PATH.
package deployment_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/binarytest"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

var leveret binarytest.Binary

func TestMain(m *testing.M) { os.Exit(leveret.Main(m)) }

// A container is a broker's process with a loopback address and a root directory of its own. The
// addresses and paths in its arguments and variables are translated to those, and nothing else is.
type container struct {
	t        *testing.T
	ip, root string
	hosts    map[string]*container // the names that resolve
	mounts   []string              // a path outside these fails the test
	args     []string
	env      []string

	public []int // the ports that it binds on all interfaces
	cmd    *exec.Cmd
	log    check.Log
}

func newContainer(t *testing.T, name string, hosts map[string]*container) *container {
	var random [3]byte
	_, _ = rand.Read(random[:]) // it never fails
	c := &container{t: t, ip: net.IPv4(127, random[0]|1, random[1], random[2]&^1).String(), root: t.TempDir(), hosts: hosts}
	t.Cleanup(func() {
		if c.cmd != nil {
			_ = c.cmd.Wait() // the test's context has killed it
		}
		t.Logf("the log of %s:\n%s", name, &c.log)
	})
	return c
}

// imageVariables returns the Dockerfile's variables, and checks that a container's arguments go to the binary.
func imageVariables(t *testing.T) (variables []string) {
	t.Helper()
	dockerfile := readFile(t, "../../Dockerfile")
	check.Equal(t, strings.Contains(dockerfile, `ENTRYPOINT ["/usr/bin/leveret"]`), true)
	for line := range strings.Lines(dockerfile) {
		if variable, ok := strings.CutPrefix(strings.TrimSpace(line), "ENV "); ok {
			variables = append(variables, variable)
		}
	}
	return variables
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check.OK(t, err)
	return string(text)
}

func (c *container) path(inside string) string { return filepath.Join(c.root, inside) }

func (c *container) mount(dir string) {
	c.t.Helper()
	c.mounts = append(c.mounts, dir)
	check.OK(c.t, os.MkdirAll(c.path(dir), 0o700))
}

func (c *container) writeFile(path, text string, mode os.FileMode) {
	c.t.Helper()
	check.OK(c.t, os.RemoveAll(c.path(path)))
	check.OK(c.t, os.WriteFile(c.path(path), []byte(text), mode))
}

// address moves the port, since a broker on this machine may have the usual one on all addresses.
func (c *container) address(port int) string { return net.JoinHostPort(c.ip, strconv.Itoa(port+4000)) }

// reach returns where another container finds a port.
func (c *container) reach(port int) string {
	c.t.Helper()
	if !slices.Contains(c.public, port) {
		c.t.Fatalf("port %d is not among those open to other containers, %v", port, c.public)
	}
	return c.address(port)
}

var hostAndPort = regexp.MustCompile(`[a-z0-9.-]*:\d{4,5}\b`)

func (c *container) translate(setting string) string {
	c.t.Helper()
	name, value, _ := strings.Cut(setting, "=")
	if name == "--stream-advertise" { // which the broker only passes on
		return setting
	}
	if strings.HasPrefix(value, "/") {
		if !slices.ContainsFunc(c.mounts, func(dir string) bool { return strings.HasPrefix(value+"/", dir+"/") }) {
			c.t.Fatalf("%s is in none of the mounts %v", setting, c.mounts)
		}
		return name + "=" + c.path(value)
	}
	return hostAndPort.ReplaceAllStringFunc(setting, func(address string) string {
		host, number, _ := strings.Cut(address, ":")
		port, _ := strconv.Atoi(number) // the pattern has matched
		switch {
		case host == "" || host == "0.0.0.0":
			c.public = append(c.public, port)
		case c.hosts[host] != nil:
			return c.hosts[host].address(port)
		case host != "127.0.0.1":
			c.t.Fatalf("%s: the name %s would not resolve", setting, host)
		}
		return c.address(port)
	})
}

// command prepares the binary with the container's variables, as an exec does.
func (c *container) command(args ...string) *exec.Cmd {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), string(leveret))
	cmd.Dir, cmd.Stderr = c.root, &c.log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a test that times out runs no cleanup
	for _, variable := range slices.Concat(imageVariables(c.t), c.env, []string{"TMPDIR=/tmp"}) {
		// A default that an argument replaces opens no port.
		flag, isDefault := strings.CutPrefix(strings.ToLower(variable), "leveret_default_")
		flag, _, _ = strings.Cut(flag, "=")
		if !isDefault || !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--"+flag+"=") }) {
			cmd.Env = append(cmd.Env, c.translate(variable))
		}
	}
	for _, arg := range args {
		cmd.Args = append(cmd.Args, c.translate(arg))
	}
	return cmd
}

func (c *container) start() {
	c.t.Helper()
	c.public = nil
	c.cmd = c.command(c.args...)
	earlier := len(c.log.String())
	check.OK(c.t, c.cmd.Start())
	check.Eventually(c.t, "the broker has started", func() bool { return strings.Contains(c.log.String()[earlier:], "started") })
}

// stop requires a clean exit.
func (c *container) stop() {
	c.t.Helper()
	check.OK(c.t, c.cmd.Process.Signal(syscall.SIGTERM))
	check.OK(c.t, c.cmd.Wait())
}

// exec runs a command that must succeed, and returns its output.
func (c *container) exec(input string, args ...string) string {
	c.t.Helper()
	public := c.public
	cmd := c.command(args...)
	c.public, cmd.Stdin = public, strings.NewReader(input)
	out, err := cmd.Output()
	check.OK(c.t, err)
	return string(out)
}

// get returns the body of a 200.
func (c *container) get(port int, path string) (string, error) {
	response, err := (&http.Client{Timeout: check.Patience}).Get("http://" + c.reach(port) + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = cmp.Or(err, fmt.Errorf("%s: %s", response.Status, body))
	}
	return string(body), err
}

// members returns the names in the cluster, as a command in the container sees them.
func (c *container) members() (names []string) {
	c.t.Helper()
	var cluster struct{ Members []struct{ Name string } }
	check.OK(c.t, json.Unmarshal([]byte(c.exec("", "cluster", "status", "--json")), &cluster))
	for _, member := range cluster.Members {
		names = append(names, member.Name)
	}
	return names
}
