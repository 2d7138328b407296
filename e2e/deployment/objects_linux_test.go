//go:build e2e

package deployment_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/leveret-mq/leveret/internal/testkit/check"
)

const (
	chart     = "../../packaging/helm/leveret"
	namespace = "shop"
)

// An object has the fields that the tests read, of every kind that the chart makes.
type object struct {
	Kind      string            `json:"kind"`
	Metadata  metadata          `json:"metadata"`
	Data      map[string]string `json:"data"`
	Immutable bool              `json:"immutable"`
	Spec      struct {
		Replicas int `json:"replicas"`

		ServiceName, PodManagementPolicy string
		Template                         struct {
			Metadata metadata
			Spec     podSpec
		}
		UpdateStrategy       struct{ RollingUpdate struct{ Partition *int } }
		VolumeClaimTemplates json.RawMessage

		Selector                 json.RawMessage
		ClusterIP                string
		PublishNotReadyAddresses bool
		Ports                    []struct{ Name, TargetPort string }

		MaxUnavailable int
		Endpoints      []struct{ Port, Path string }
		Groups         []struct{ Name string }
	} `json:"spec"`
}

type metadata struct {
	Name                string `json:"name"`
	Labels, Annotations map[string]string
}

type podSpec struct {
	EnableServiceLinks *bool
	SecurityContext    struct {
		RunAsNonRoot       bool
		RunAsUser, FSGroup int
	}
	Affinity   struct{ PodAntiAffinity map[string]json.RawMessage }
	Containers []containerSpec
	Volumes    []struct {
		Name      string
		Projected struct {
			DefaultMode os.FileMode
			Sources     []map[string]projection // by "secret" or "configMap"
		}
	}
}

type projection struct {
	Name  string
	Items []struct{ Key, Path string }
}

type containerSpec struct {
	Image string
	Args  []string
	Env   []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                                []struct{ Name, MountPath string }
	StartupProbe, LivenessProbe, ReadinessProbe *probe
	SecurityContext                             struct{ ReadOnlyRootFilesystem bool }
}

type probe struct{ HTTPGet struct{ Path, Port string } }

func secret(name string, texts map[string]string) object {
	o := object{Kind: "Secret", Metadata: metadata{Name: name}, Data: map[string]string{}}
	for key, text := range texts {
		o.Data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	return o
}

// text returns a key's value in a Secret or a ConfigMap.
func (o object) text(t *testing.T, key string) string {
	t.Helper()
	value, found := o.Data[key]
	if !found {
		t.Fatalf("%s %s has no key %s", o.Kind, o.Metadata.Name, key)
	}
	if o.Kind == "ConfigMap" {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	check.OK(t, err)
	return string(decoded)
}

type objects []object

// find ignores the case of kind.
func (all objects) find(kind, name string) (object, bool) {
	i := slices.IndexFunc(all, func(o object) bool { return strings.EqualFold(o.Kind, kind) && o.Metadata.Name == name })
	if i < 0 {
		return object{}, false
	}
	return all[i], true
}

func (all objects) get(t *testing.T, kind, name string) object {
	t.Helper()
	o, found := all.find(kind, name)
	if !found {
		t.Fatalf("there is no %s %s", kind, name)
	}
	return o
}

// discovery is what helm asks an API server before it looks anything up.
var discovery = map[string]string{
	"/version": `{"major": "1", "minor": "34", "gitVersion": "v1.34.0"}`,
	"/api":     `{"versions": ["v1"]}`,
	"/apis": `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]},
		{"name": "policy", "versions": [{"groupVersion": "policy/v1", "version": "v1"}]}]}`,
	"/api/v1":         resources("v1", "Secret", "ConfigMap", "Service"),
	"/apis/apps/v1":   resources("apps/v1", "StatefulSet"),
	"/apis/policy/v1": resources("policy/v1", "PodDisruptionBudget"),
}

func resources(groupVersion string, kinds ...string) string {
	var list []string
	for _, kind := range kinds {
		list = append(list, fmt.Sprintf(`{"name": "%ss", "kind": %q, "namespaced": true}`, strings.ToLower(kind), kind))
	}
	return fmt.Sprintf(`{"groupVersion": %q, "resources": [%s]}`, groupVersion, strings.Join(list, ", "))
}

// ServeHTTP is as much of Kubernetes' API as the chart's lookups need.
func (all objects) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	o, found := all.find(strings.TrimSuffix(path.Base(path.Dir(r.URL.Path)), "s"), path.Base(r.URL.Path))
	switch {
	case discovery[r.URL.Path] != "":
		fmt.Fprint(w, discovery[r.URL.Path])
	case found && strings.Contains(r.URL.Path, "/namespaces/"+namespace+"/"):
		_ = json.NewEncoder(w).Encode(o) // helm reports what it could not read
	default:
		http.NotFound(w, r)
	}
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

// helm runs it against a stand-in that holds these objects, and never against the user's own cluster.
func (all objects) helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	api := httptest.NewServer(all)
	defer api.Close()
	config := fmt.Sprintf("{current-context: test, contexts: [{name: test, context: {cluster: test}}], clusters: [{name: test, cluster: {server: %q}}]}", api.URL)
	cmd := exec.CommandContext(t.Context(), "helm", append(args, "--namespace", namespace)...)
	var complaint strings.Builder
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + tempFile(t, config)}, &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm: %w: %s%s", err, out, &complaint)
	}
	return string(out), nil
}

// render returns what the release "leveret" would consist of, where these objects are installed.
func (all objects) render(t *testing.T, values string, flags ...string) (rendered objects, err error) {
	t.Helper()
	if _, installed := all.find("StatefulSet", "leveret"); installed {
		flags = append(flags, "--dry-run=server", "--is-upgrade", "--disable-openapi-validation")
	}
	manifest, err := all.helm(t, append([]string{"template", "leveret", chart, "--values", tempFile(t, values)}, flags...)...)
	if err != nil {
		return nil, err
	}
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		// By way of JSON, whose decoder matches camelCase keys to fields without a tag on each.
		var tree any
		check.OK(t, yaml.Unmarshal([]byte(document), &tree))
		text, err := json.Marshal(tree)
		check.OK(t, err)
		var o object
		check.OK(t, json.Unmarshal(text, &o))
		rendered = append(rendered, o)
	}
	return rendered, nil
}

func render(t *testing.T, values string, flags ...string) objects {
	t.Helper()
	rendered, err := objects{}.render(t, values, flags...)
	check.OK(t, err)
	return rendered
}
