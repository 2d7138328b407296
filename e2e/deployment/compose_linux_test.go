//go:build e2e

package deployment_test

import (
	"crypto/rand"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

type composeService struct {
	Image                                   string
	Command, Secrets, Volumes, Tmpfs, Ports []string
	Environment                             map[string]string
	Healthcheck                             struct{ Test []string }
}

func (s composeService) configure(c *container, secrets map[string]string) {
	c.args = s.Command
	for name, value := range s.Environment {
		c.env = append(c.env, name+"="+value)
	}
	for _, mount := range slices.Concat(s.Volumes, s.Tmpfs, []string{"/run/secrets"}) {
		c.mount(mount[strings.Index(mount, ":")+1:]) // after the name of a volume, if it has one
	}
	for _, name := range s.Secrets {
		c.writeFile("/run/secrets/"+name, secrets[name]+"\n", 0o444)
	}
}

func TestTheComposeFileStartsACluster(t *testing.T) {
	t.Parallel()
	var file struct {
		Services map[string]composeService
		Secrets  map[string]struct{}
	}
	check.OK(t, yaml.Unmarshal([]byte(readFile(t, "../../packaging/compose/compose.yaml")), &file))
	secrets, nodes := map[string]string{}, map[string]*container{}
	for name := range file.Secrets {
		secrets[name] = rand.Text()
	}
	var claimed []string // the host's ports and the volumes
	for name, service := range file.Services {
		check.Equal(t, service.Image, "${LEVERET_IMAGE:-leveret:"+version.Number+"}")
		nodes[name] = newContainer(t, name, nodes)
		service.configure(nodes[name], secrets)
		for _, mapping := range slices.Concat(service.Ports, service.Volumes) {
			outside := mapping[:strings.LastIndex(mapping, ":")]
			check.Equal(t, slices.Contains(claimed, outside), false)
			claimed = append(claimed, outside)
		}
	}
	for _, c := range nodes {
		c.start()
	}
	for name, c := range nodes {
		check.Eventually(t, name+" is ready", func() bool { return check.Err(c.get(15672, "/readyz")) == nil })
	}
	healthcheck := file.Services["n0"].Healthcheck.Test
	check.Equal(t, healthcheck[:2], []string{"CMD", "leveret"})
	nodes["n0"].exec("", healthcheck[2:]...)
	check.Equal(t, nodes["n1"].members(), []string{"n0", "n1", "n2"})

	admin := url.UserPassword("admin", secrets["admin-password"])
	nodes["n1"].dial(5672, admin).publish("a")
	nodes["n1"].stop()
	nodes["n2"].dial(5672, admin).finds("a")

	nodes["n2"].stop()
	check.Eventually(t, "a node without a majority is unhealthy", func() bool { return nodes["n0"].command(healthcheck[2:]...).Run() != nil })
}
