//go:build e2e

package deployment_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
	"github.com/leveret-mq/leveret/internal/testkit/issuertest"
)

func TestOneNodeGrowsToThree(t *testing.T) {
	t.Parallel()
	r := install(t, "replicas: 1")
	r.pods[0].client().publish("a")
	data, err := os.Stat(r.pods[0].path("/var/lib/leveret/data"))
	check.OK(t, err)
	check.Equal(t, data.Mode().Perm(), 0o700)
	check.Equal(t, strings.Contains(r.pods[0].log.String(), "WARN"), false)

	// The new pods are live and wait, while the old one serves on.
	r.upgrade("replicas: 3")
	check.Equal(t, r.pods[2].passes(r.pods[2].spec.ReadinessProbe), false)
	r.pods[0].client().publish("b")

	r.pods[0].stop()
	r.pods[0].create()
	r.awaitReady()
	check.Equal(t, r.pods[1].members(), []string{"leveret-0", "leveret-1", "leveret-2"})
	r.pods[2].client().finds("a b")
}

func TestThreeNodesSurviveAnUpgradeAndALostVolume(t *testing.T) {
	t.Parallel()
	r := install(t, "{}")
	r.pods[1].client().publish("a")

	r.upgrade("settings: {max-message-size: 1KiB}")
	for i, p := range slices.Backward(r.pods) {
		p.stop()
		r.pods[(i+1)%3].client().publish(p.name)
		p.create()
		r.awaitReady()
	}

	first := r.pods[0] // which founded the cluster, and must not found another
	first.stop()
	check.OK(t, os.RemoveAll(first.path("/var/lib/leveret")))
	first.create()
	r.awaitReady()
	r.pods[1].stop()
	first.client().finds("a leveret-2 leveret-1 leveret-0")

	r.pods[2].stop()
	check.Eventually(t, "a node without a majority is not ready", func() bool { return !first.passes(first.spec.ReadinessProbe) })
	check.Equal(t, first.passes(first.spec.LivenessProbe), true)
}

func TestThreeNodesGrowToFive(t *testing.T) {
	t.Parallel()
	r := install(t, "{}")
	r.pods[0].client().publish("a")
	r.upgrade("replicas: 5")
	for _, p := range r.pods[3:] {
		r.pods[0].exec("", "cluster", "add", p.name+"="+p.name+".leveret-nodes.shop.svc.cluster.local:7888")
		p.awaitProbe(p.spec.ReadinessProbe)
	}
	check.Equal(t, len(r.pods[4].members()), 5)
	r.pods[4].client().finds("a")
}

func TestABackupFromAPodIsRestoredDuringMaintenance(t *testing.T) {
	t.Parallel()
	old := install(t, "{}")
	old.pods[0].client().publish("a")
	backup := old.pods[1].exec("", "backup", "-")

	// Uninstalling leaves the Secrets.
	r := &release{t: t, objects: old.objects, hosts: map[string]*container{}}
	r.upgrade("maintenance: true")
	check.Equal(t, len(r.pods[0].public), 0)
	r.pods[0].exec(backup, "restore", "-")
	check.Equal(t, strings.HasPrefix(r.pods[0].exec("", "check"), "no damage: 1 queue"), true)
	r.upgrade("maintenance: false")
	r.replaceAll()
	r.pods[2].client().finds("a")
}

func TestGivenSecretsSettingsAndDefinitionsReachTheBroker(t *testing.T) {
	t.Parallel()
	const values = `
admin: {user: "ann $(POD_NAME)", existingSecret: ours, key: ann}
clusterSecret: {existingSecret: ours, key: nodes}
definitions: "\uFEFF{\"queues\": [{\"name\": \"orders\", \"vhost\": \"/\", \"durable\": true}]}\r\n"
settings: {max-unacked: 2000000, metrics-per-queue: true, ack-timeout: 1h, trusted-proxies: [10.0.0.0/8, 192.168.0.1]}
extraEnv: [{name: LEVERET_LOG_FORMAT, value: json}]
serviceMonitor: {enabled: true}
`
	r := install(t, values, secret("ours", map[string]string{"ann": "her password\n", "nodes": rand.Text()}))
	_, generated := r.objects.find("Secret", "leveret-admin")
	check.Equal(t, generated, false)
	p := r.pods[2]
	c := p.dial(p.servicePort("leveret", "amqp"), url.UserPassword("ann $(POD_NAME)", "her password"))
	c.finds("") // the definitions have declared it
	check.Equal(t, strings.Contains(p.log.String(), `"msg":"started"`), true)
	p.exec("", "status")

	// Each pod is scraped once, also while it is not ready.
	monitor := r.objects.get(t, "ServiceMonitor", "leveret").Spec
	check.Equal(t, selects(t, monitor.Selector, r.objects.get(t, "Service", "leveret").Metadata), false)
	check.Equal(t, selects(t, monitor.Selector, r.objects.get(t, "Service", "leveret-nodes").Metadata), true)
	var scraped strings.Builder
	for _, p := range r.pods {
		metrics, err := p.get(p.servicePort("leveret-nodes", monitor.Endpoints[0].Port), monitor.Endpoints[0].Path)
		check.OK(t, err)
		scraped.WriteString(metrics)
	}
	check.Equal(t, strings.Contains(scraped.String(), `queue="orders"`), true)
}

func TestOAuthIsSetUpThroughValues(t *testing.T) {
	t.Parallel()
	const values = `
settings:
  oauth-issuer: %s
  oauth-resource-server-id: %s
  oauth-client-id: %s
  oauth-console-url: https://mq.example.com:15671
  oauth-scope-aliases:
    - auditors=rabbitmq.tag:monitoring
    - shop=rabbitmq.configure:*/* rabbitmq.write:*/* rabbitmq.read:*/*
settingFiles:
  oauth-client-secret-file: {secret: mq-oauth, key: client-secret}
`
	issuer := issuertest.Start(t)
	r := install(t, fmt.Sprintf(values, issuer.URL, issuertest.Audience, issuertest.ClientID),
		secret("mq-oauth", map[string]string{"client-secret": issuertest.ClientSecret}))
	p := r.pods[1]
	p.dial(p.servicePort("leveret", "amqp"), url.UserPassword("token", issuer.Token(issuertest.Claims{"scope": "shop"}))).publish("a")
	r.pods[2].client().finds("a")
}
