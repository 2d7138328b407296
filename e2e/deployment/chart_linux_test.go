//go:build e2e

package deployment_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/base/version"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

func TestTheChartLints(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"{}", "replicas: 1", "maintenance: true", "{replicas: 5, tls: {existingSecret: mq}, serviceMonitor: {enabled: true}}"} {
		check.OK(t, check.Err(objects{}.helm(t, "lint", "--strict", chart, "--values", tempFile(t, values))))
	}
}

func TestTheChartRefusesNonsense(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"replicas: 2":                                     "replicas",
		"replicaCount: 1":                                 "replicaCount",
		"admin: {user: guest}":                            "user",
		"resources: {limits: {memory: 512m}}":             "memory", // half a byte
		"resources: {limits: null}":                       "limits",
		"fullnameOverride: 1st":                           "cannot name a StatefulSet",
		"settings: {'a = 1': 2}":                          "a = 1",
		"settings: {peers: a=b:1}":                        "the chart sets peers itself",
		"settings: {oauth-client-secret: x}":              "settingFiles.oauth-client-secret-file",
		"settings: {tls-require-client-cert: true}":       "needs tls.existingSecret",
		"settingFiles: {definitions: {key: a}}":           "definitions",
		"{definitions: '{}', settings: {definitions: a}}": "keep one",
		"prometheusRule: {rules: alerts.yml}":             "--set-file",
		"{tls: {existingSecret: mq, keepPlain: true}, settings: {tls-require-client-cert: true}}": "without the certificate",
	} {
		t.Run(cause, func(t *testing.T) { check.Mentions(t, check.Err(objects{}.render(t, values)), cause) })
	}
}

func TestPodsAreUnprivilegedAndKeptApart(t *testing.T) {
	t.Parallel()
	all := render(t, "podLabels: {team: shop, app.kubernetes.io/name: other}")
	set := all.get(t, "StatefulSet", "leveret").Spec
	pod := set.Template.Spec
	check.Equal(t, pod.Containers[0].Image, "leveret:"+version.Number)
	check.Equal(t, pod.SecurityContext.RunAsNonRoot && pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem, true)
	check.Equal(t, [2]int{pod.SecurityContext.RunAsUser, pod.SecurityContext.FSGroup}, [2]int{65532, 65532})
	check.Equal(t, set.UpdateStrategy.RollingUpdate.Partition, new(0))
	check.Equal(t, pod.EnableServiceLinks, new(false))
	check.Equal(t, slices.Collect(maps.Keys(pod.Affinity.PodAntiAffinity)), []string{"requiredDuringSchedulingIgnoredDuringExecution"})

	budget := all.get(t, "PodDisruptionBudget", "leveret").Spec
	check.Equal(t, budget.MaxUnavailable, 1)
	check.Equal(t, selects(t, budget.Selector, set.Template.Metadata) && selects(t, set.Selector, set.Template.Metadata), true)
}

func TestAnUpgradeKeepsTheGeneratedSecrets(t *testing.T) {
	t.Parallel()
	installed, another := render(t, "{}"), render(t, "{}")
	upgraded, err := installed.render(t, "image: {tag: next}")
	check.OK(t, err)
	for _, name := range []string{"leveret-admin", "leveret-cluster"} {
		first := installed.get(t, "Secret", name)
		check.Equal(t, upgraded.get(t, "Secret", name).Data, first.Data)
		check.Equal(t, maps.Equal(another.get(t, "Secret", name).Data, first.Data), false)
		check.Equal(t, first.Immutable && first.Metadata.Annotations["helm.sh/resource-policy"] == "keep", true)
	}
}

func TestShrinkingMustBeAllowed(t *testing.T) {
	t.Parallel()
	five := render(t, "replicas: 5")
	check.Mentions(t, check.Err(five.render(t, "replicas: 3")), "from 5 nodes to 3", "allowShrink")
	check.OK(t, check.Err(five.render(t, "{replicas: 3, allowShrink: true}")))
}

func TestGrowingChangesNoFieldThatKubernetesHoldsFixed(t *testing.T) {
	t.Parallel()
	one, three := render(t, "replicas: 1").get(t, "StatefulSet", "leveret").Spec, render(t, "image: {tag: next}").get(t, "StatefulSet", "leveret").Spec
	check.Equal(t, []string{one.ServiceName, one.PodManagementPolicy, string(one.Selector), string(one.VolumeClaimTemplates)},
		[]string{three.ServiceName, three.PodManagementPolicy, string(three.Selector), string(three.VolumeClaimTemplates)})
}

func TestWhatIsReadAtTheStartReplacesThePods(t *testing.T) {
	t.Parallel()
	annotations := func(values string) map[string]string {
		return render(t, values).get(t, "StatefulSet", "leveret").Spec.Template.Metadata.Annotations
	}
	before := annotations("{definitions: a, settings: {log-level: warn}}")
	check.Equal(t, annotations("{definitions: a, settings: {log-level: warn}, service: {type: NodePort}}"), before)
	check.Equal(t, maps.Equal(annotations("{definitions: b, settings: {log-level: warn}}"), before), false)
	check.Equal(t, maps.Equal(annotations("{definitions: a, settings: {log-level: info}}"), before), false)
}

func TestTheShippedAlertsBecomeAPrometheusRule(t *testing.T) {
	t.Parallel()
	all := render(t, "{}", "--set-file", "prometheusRule.rules=../../packaging/monitoring/alerts.yml")
	check.Equal(t, len(all.get(t, "PrometheusRule", "leveret").Spec.Groups) > 0, true)
}
