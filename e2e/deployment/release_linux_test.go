//go:build e2e

package deployment_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A release does with the chart's objects what Kubernetes would. The test says when each pod is replaced.
type release struct {
	t       *testing.T
	given   objects // the operator's own Secrets and ConfigMaps
	objects objects // those, and the chart's
	pods    []*pod
	hosts   map[string]*container
}

// A pod keeps its volume when it is replaced.
type pod struct {
	*container
	release *release
	name    string
	spec    containerSpec // that it was last started with
}

// install returns once every pod is ready.
func install(t *testing.T, values string, given ...object) *release {
	t.Helper()
	r := &release{t: t, given: given, objects: given, hosts: map[string]*container{}}
	r.upgrade(values)
	r.awaitReady()
	return r
}

// upgrade starts the pods that are new, and leaves the others as they are.
func (r *release) upgrade(values string) {
	r.t.Helper()
	rendered, err := r.objects.render(r.t, values)
	check.OK(r.t, err)
	r.objects = slices.Concat(r.given, rendered)
	set := r.objects.get(r.t, "StatefulSet", "leveret").Spec
	headless := r.objects.get(r.t, "Service", set.ServiceName)
	existing := len(r.pods)
	for i := existing; i < set.Replicas; i++ {
		p := &pod{release: r, name: fmt.Sprint("leveret-", i)}
		p.container = newContainer(r.t, p.name, r.hosts)
		r.pods = append(r.pods, p)
		// Otherwise a pod would have no name while the others need it to become ready.
		if headless.Spec.ClusterIP == "None" && headless.Spec.PublishNotReadyAddresses && selects(r.t, headless.Spec.Selector, set.Template.Metadata) {
			r.hosts[p.name+"."+set.ServiceName+"."+namespace+".svc.cluster.local"] = p.container
		}
	}
	for _, p := range r.pods[existing:] {
		p.create()
		if set.PodManagementPolicy != "Parallel" {
			p.awaitProbe(p.spec.ReadinessProbe)
		}
	}
}

// selects takes the selector of a Service, or one with matchLabels.
func selects(t *testing.T, selector json.RawMessage, target metadata) bool {
	t.Helper()
	var nested struct{ MatchLabels map[string]string }
	check.OK(t, json.Unmarshal(selector, &nested))
	if nested.MatchLabels == nil {
		check.OK(t, json.Unmarshal(selector, &nested.MatchLabels))
	}
	both := maps.Clone(target.Labels)
	maps.Copy(both, nested.MatchLabels)
	return len(nested.MatchLabels) > 0 && maps.Equal(both, target.Labels)
}

func (r *release) awaitReady() {
	r.t.Helper()
	for _, p := range r.pods {
		p.awaitProbe(p.spec.ReadinessProbe)
	}
}

// replaceAll is `kubectl delete pod` with the release's label.
func (r *release) replaceAll() {
	r.t.Helper()
	for _, p := range r.pods {
		p.stop()
	}
	for _, p := range r.pods {
		p.create()
	}
	r.awaitReady()
}

func (r *release) password() string {
	r.t.Helper()
	return r.objects.get(r.t, "Secret", "leveret-admin").text(r.t, "password")
}

// create starts the pod from the StatefulSet's present template, and returns once it is live.
func (p *pod) create() {
	p.t.Helper()
	template := p.release.objects.get(p.t, "StatefulSet", "leveret").Spec.Template.Spec
	p.spec, p.mounts, p.env, p.args = template.Containers[0], nil, nil, nil
	for _, mount := range p.spec.VolumeMounts {
		p.mount(mount.MountPath)
		p.fill(mount.MountPath, mount.Name, template)
	}
	references := []string{"$$", "$"}
	for _, variable := range p.spec.Env {
		value := strings.NewReplacer(references...).Replace(variable.Value)
		if variable.ValueFrom.FieldRef.FieldPath == "metadata.name" {
			value = p.name
		}
		p.env = append(p.env, variable.Name+"="+value)
		references = append(references, "$("+variable.Name+")", value)
	}
	for _, arg := range p.spec.Args {
		p.args = append(p.args, strings.NewReplacer(references...).Replace(arg))
	}
	p.start()
	p.awaitProbe(p.spec.StartupProbe)
	p.awaitProbe(p.spec.LivenessProbe)
}

func (p *pod) fill(dir, volumeName string, template podSpec) {
	p.t.Helper()
	for _, volume := range template.Volumes {
		if volume.Name != volumeName {
			continue
		}
		for _, source := range volume.Projected.Sources {
			for kind, from := range source {
				for _, item := range from.Items {
					p.writeFile(filepath.Join(dir, item.Path), p.release.objects.get(p.t, kind, from.Name).text(p.t, item.Key), volume.Projected.DefaultMode)
				}
			}
		}
		return
	}
	// Any other is a claim: a new file system, opened to fsGroup.
	check.OK(p.t, os.MkdirAll(p.path(dir+"/lost+found"), 0o770))
	check.OK(p.t, os.Chmod(p.path(dir), os.ModeSetgid|0o775))
}

func (p *pod) port(name string) int {
	p.t.Helper()
	for _, port := range p.spec.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	p.t.Fatalf("%s has no port named %s", p.name, name)
	return 0
}

// servicePort returns the pod's port to which a Service's port leads.
func (p *pod) servicePort(service, name string) int {
	p.t.Helper()
	spec := p.release.objects.get(p.t, "Service", service).Spec
	check.Equal(p.t, selects(p.t, spec.Selector, p.release.objects.get(p.t, "StatefulSet", "leveret").Spec.Template.Metadata), true)
	for _, port := range spec.Ports {
		if port.Name == name {
			return p.port(port.TargetPort)
		}
	}
	p.t.Fatalf("the Service %s has no port named %s", service, name)
	return 0
}

func (p *pod) passes(probe *probe) bool {
	return probe == nil || check.Err(p.get(p.port(probe.HTTPGet.Port), probe.HTTPGet.Path)) == nil
}

func (p *pod) awaitProbe(probe *probe) {
	p.t.Helper()
	check.Eventually(p.t, fmt.Sprint(p.name, " passes the probe ", probe), func() bool { return p.passes(probe) })
}

// client connects through the clients' Service, with the generated password.
func (p *pod) client() client {
	p.t.Helper()
	return p.dial(p.servicePort("leveret", "amqp"), url.UserPassword("admin", p.release.password()))
}
