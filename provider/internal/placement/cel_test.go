package placement

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// admission evaluates CEL with what Kubernetes 1.30 accepts in a new expression, which is the library of 1.29.
type admission struct {
	*testing.T
	policy   *Policy
	env      *cel.Env
	programs map[string]cel.Program
}

func newAdmission(t *testing.T, edit func(*config.Config)) admission {
	env := must(environment.MustBaseEnvSet(version.MajorMinor(1, 29)).NewExpressionsEnv().Extend(
		cel.Variable("object", cel.DynType), cel.Variable("request", cel.DynType), cel.Variable("namespaceObject", cel.DynType)))
	policy := testPolicy(edit)
	policy.RemoteAccount = func() types.NamespacedName { return types.NamespacedName{Namespace: "ops", Name: "farnode"} }
	return admission{t, policy, env, map[string]cel.Program{}}
}

func (a admission) holds(expression string, object *unstructured.Unstructured) bool {
	if a.programs[expression] == nil {
		checked, issues := a.env.Compile(expression)
		if issues.Err() != nil {
			a.Fatal(issues.Err())
		}
		a.programs[expression] = must(a.env.Program(checked))
	}
	namespace := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{}}}
	namespace.SetLabels(must(a.policy.namespaces(a.Context(), object.GetNamespace())))
	result, _, err := a.programs[expression].Eval(map[string]any{
		"object": object.Object, "request": map[string]any{"namespace": object.GetNamespace()}, "namespaceObject": namespace.Object,
	})
	if err != nil {
		a.Fatalf("%v, for %v", err, object.Object)
	}
	return result.Value() == true
}

// selectsAny does what the host does with the entries of a webhook.
func (a admission) selectsAny(matches []Match, object *unstructured.Unstructured) bool {
	namespace := must(a.policy.namespaces(a.Context(), object.GetNamespace()))
	return slices.ContainsFunc(matches, func(m Match) bool {
		return selects(m.Namespaces, namespace) && selects(m.Objects, object.GetLabels()) && a.holds(m.Condition, object)
	})
}

// checkAgrees tries an object in each namespace, and returns in how many it is wanted.
func (a admission) checkAgrees(d *kinds.Definition, text string, namespaces ...string) (wanted int) {
	for _, namespace := range namespaces {
		object := objectIn(namespace, text)
		choice := must(a.policy.Resource(a.Context(), d, object))
		want := choice.Wanted
		if want && a.holds(a.policy.WholeCEL(d, "object"), object) == choice.Split {
			a.Errorf("to farnode it is split: %t, and to a policy the opposite\n%s", choice.Split, text)
		}
		byPolicy, byWebhook := a.holds(a.policy.WantsCEL(d, "object"), object), a.selectsAny(a.policy.WantedResources(d), object)
		if byPolicy != want || byWebhook != want {
			a.Errorf("in %s, farnode wants it: %t, a policy: %t, the webhook: %t\n%s", namespace, want, byPolicy, byWebhook, text)
		}
		if want {
			wanted++
		}
	}
	return wanted
}

func objectIn(namespace, text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		panic(err)
	}
	object.SetNamespace(namespace)
	return object
}

func withConfig(text string) func(*config.Config) {
	return func(c *config.Config) {
		if err := yaml.UnmarshalStrict([]byte(text), c); err != nil {
			panic(err)
		}
	}
}

func builtin(plugin string) *kinds.Definition {
	return must(catalog.Load(nil, nil)).Definitions([]string{plugin})[0]
}

func affinity(terms ...string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + strings.Join(terms, ", ") + "]}}}"
}

func term(key, operator, values string) string {
	return fmt.Sprintf("{matchExpressions: [{key: %s, operator: %s, values: [%s]}]}", key, operator, values)
}

// placements are the ways in which a pod spec can say where it runs.
func placements() []string {
	all := []string{
		"", "affinity: {}", affinity(), affinity("{}"), "nodeSelector: {disk: ssd}", "nodeSelector: {zone: north}",
		"nodeSelector: {farnode.dev/cluster: east}", "nodeSelector: {farnode.dev/cluster: west}", "nodeSelector: {farnode.dev/other: a}",
		"nodeSelector: {farnode.dev/pool: gpu}", "nodeSelector: {farnode.dev/pool: cpu}",
		affinity(term("disk", "In", "ssd"), term("farnode.dev/cluster", "In", "west")),
		affinity(term("disk", "In", "ssd"), term("farnode.dev/cluster", "Exists", "")),
		affinity("{matchFields: [{key: metadata.name, operator: NotIn, values: [east]}]}"),
		affinity("{matchFields: [{key: metadata.name, operator: In, values: [worker]}]}"),
	}
	for key, own := range map[string]string{"farnode.dev/cluster": "east", "farnode.dev/other": "a", "type": "virtual-kubelet", "disk": "ssd"} {
		all = append(all, affinity(term(key, "Exists", "")), affinity(term(key, "DoesNotExist", "")), affinity(term(key, "Gt", `"1"`)),
			affinity(term(key, "In", own+", x")), affinity(term(key, "In", "x")), affinity(term(key, "NotIn", own)), affinity(term(key, "NotIn", "x")))
	}
	return all
}

func TestTheHostReadsSelectorsAsFarnodeDoes(t *testing.T) {
	a := newAdmission(t, withConfig(`{nodeLabels: {zone: north}, routes: [{plugins: [ray, spark, dask, pytorch, deep], namespaces: [routed]}]}`))
	deep := &kinds.Definition{Plugin: "deep", Pods: []kinds.Pod{{Spec: must(kinds.ParsePath("spec.*.groups[]"))}}}
	for d, job := range map[*kinds.Definition]string{
		builtin("ray"):     "spec: {rayClusterSpec: {headGroupSpec: {template: {spec: {%s}}}, workerGroupSpecs: [{}, {template: {spec: {%s}}}]}}",
		builtin("spark"):   "spec: {driver: {%s}, executor: {template: {spec: {%s}}}}",
		builtin("dask"):    "spec: {job: {spec: {%s}}, cluster: {spec: {worker: {spec: {%s}}}}}",
		builtin("pytorch"): "spec: {pytorchReplicaSpecs: {Master: {template: {spec: {%s}}}, Worker: {template: {spec: {%s}}}}}",
		deep:               "spec: {name: text, a: {groups: [{%s}]}, b: {groups: [{}, {%s}]}}",
	} {
		for _, first := range placements() {
			for _, second := range []string{"", "nodeSelector: {farnode.dev/cluster: east}", "nodeSelector: {farnode.dev/cluster: west}"} {
				a.checkAgrees(d, fmt.Sprintf(job, first, second), "routed", "other")
			}
		}
	}
	spark := builtin("spark")
	for text, want := range map[string]int{
		"metadata: {labels: {farnode.dev/cluster: east}}":                                              2,
		"metadata: {labels: {farnode.dev/cluster: west, farnode.dev/pool: gpu}}":                       0,
		"spec: {driver: {template: {spec: {nodeSelector: null, affinity: null}}}, sparkConf: null}":    1,
		"spec: {driver: {template: {spec: null}}}":                                                     1,
		"metadata: {labels: {farnode.dev/other: a}}":                                                   1,
		"{metadata: {labels: {farnode.dev/pool: gpu}}, spec: {nodeSelector: {farnode.dev/pool: cpu}}}": 2,
		"spec: {sparkConf: {spark.kubernetes.executor.node.selector.farnode.dev/cluster: east}}":       2,
		"spec: {sparkConf: {spark.kubernetes.node.selector.farnode.dev/cluster: west}}":                0,
		"spec: {sparkConf: {spark.kubernetes.node.selector.not.farnode.dev/cluster: west, a: b}}":      1,
	} {
		if got := a.checkAgrees(spark, text, "routed", "other"); got != want {
			t.Errorf("%s is wanted in %d namespaces, want %d", text, got, want)
		}
	}
}

func TestTheHostReadsRoutesAsFarnodeDoes(t *testing.T) {
	const byDefault = "defaultFor: [dask]\n"
	dask := builtin("dask")
	for _, text := range []string{
		byDefault,
		byDefault + "remote: {namespace: shared}",
		byDefault + "remote: {namespaces: [team-a, kube-public]}",
		byDefault + "host: {namespaces: ['team-?', kube-system]}",
		byDefault + "host: {namespaceSelector: {matchLabels: {team: ml}}}",
		byDefault + "host: {namespaces: [other], namespaceSelector: {matchLabels: {team: ml}}}",
		`routes: [{plugins: [dask], namespaces: ["*-[^a]", "[k-l]*d", "te\\am-a", "[z-a]", "\") || (\"", ".*"]}]`,
		"routes: [{plugins: [dask], selector: {matchExpressions: [{key: size, operator: NotIn, values: [big]}]}}]",
		"routes: [{plugins: [dask], selector: {matchExpressions: [{key: size, operator: DoesNotExist}]}}, {plugins: [ray]}]",
		`{host: {namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}},
  routes: [{plugins: [dask], selector: {matchLabels: {size: big}}, namespaceSelector: {matchLabels: {team: ml}}}]}`,
	} {
		a, wanted := newAdmission(t, withConfig(text)), 0
		for _, job := range []string{"spec: {}", "metadata: {labels: {size: big}}", "metadata: {labels: {size: small}}"} {
			wanted += a.checkAgrees(dask, job, "team-a", "team-b", "team-ab", "labelled", "other", "kube-system", "kube-public", "farnode", "ops")
		}
		if wanted == 0 {
			t.Errorf("nothing is routed by %s", text)
		}
	}
}

func TestOnlyAPodThatLeavesItsPlaceOpenIsRouted(t *testing.T) {
	a := newAdmission(t, withConfig("routes: [{plugins: [pod], namespaces: ['team-*']}]"))
	for text, want := range map[string]bool{
		"spec: {}":                          true,
		"spec: {nodeSelector: {disk: ssd}}": true,
		"{spec: {}, metadata: {labels: {farnode.dev/cluster: west}}}":                    true,
		"{spec: {}, metadata: {ownerReferences: [{kind: Job, controller: true}]}}":       true,
		"{spec: {}, metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}}": false,
		"spec: {nodeName: worker}":                                                  false,
		"spec: {schedulerName: shadow.farnode.dev}":                                 false,
		"spec: {nodeSelector: {farnode.dev/cluster: east}}":                         false,
		"spec: {nodeSelector: {farnode.dev/cluster: west}}":                         false,
		"spec: {" + affinity(term("farnode.dev/cluster", "DoesNotExist", "")) + "}": false,
	} {
		matches := a.policy.RoutedPods()
		if got := a.selectsAny(matches, objectIn("team-a", text)); got != want || a.selectsAny(matches, objectIn("other", text)) {
			t.Errorf("%s: routed is %t, or it is routed from any namespace", text, got)
		}
	}
}

func TestAPodThatARealNodeCanGetIsNotAmongThoseThatSelectTheNode(t *testing.T) {
	a := newAdmission(t, withConfig("pool: gpu"))
	pool, west, local := term("farnode.dev/pool", "In", "gpu"), term("farnode.dev/cluster", "In", "west"), term("disk", "In", "ssd")
	for _, c := range []struct {
		spec string
		want bool
	}{
		{"", false},
		{"nodeName: east", true},
		{"nodeName: worker, nodeSelector: {farnode.dev/cluster: east}", false},
		{"nodeSelector: {farnode.dev/cluster: east}", true},
		{"nodeSelector: {farnode.dev/cluster: east}, schedulerName: shadow.farnode.dev", false},
		{"nodeSelector: {farnode.dev/cluster: west}", false},
		{"nodeSelector: {farnode.dev/pool: gpu}, " + affinity(pool, local), true},
		{affinity(), false},
		{affinity(pool), true},
		{affinity(west), false},
		{affinity(pool, west), true},
		{affinity(pool, local), false},
	} {
		if got := a.holds(a.policy.SelectingPods().Condition, objectIn("team-a", "spec: {"+c.spec+"}")); got != c.want {
			t.Errorf("%s: got %t", c.spec, got)
		}
	}
}

func TestTheHostReadsATrainJobsOverridesAsFarnodeDoes(t *testing.T) {
	a, d := newAdmission(t, withConfig("routes: [{plugins: [trainjob], namespaces: [routed]}]")), builtin("trainjob")
	for _, job := range []string{
		"spec: {runtimePatches: [{}, {trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{}, {template: {spec: {template: {spec: {%s}}}}}]}}}}]}",
		"spec: {podTemplateOverrides: [{}, {spec: {%s}}]}",
		"spec: {podSpecOverrides: [{}, {%s}]}",
	} {
		for _, placement := range placements() {
			a.checkAgrees(d, fmt.Sprintf(job, placement), "routed", "other")
		}
		for placement, want := range map[string]int{"": 1, "nodeSelector: {farnode.dev/cluster: east}": 2, "nodeSelector: {farnode.dev/cluster: west}": 0} {
			if got := a.checkAgrees(d, fmt.Sprintf(job, placement), "routed", "other"); got != want {
				t.Errorf("%s with %q is wanted in %d namespaces, want %d", job, placement, got, want)
			}
		}
	}
}

func TestWhatKueueHoldsInPartsIsNotWanted(t *testing.T) {
	const (
		east   = "metadata: {labels: {farnode.dev/cluster: east}}"
		queue  = "metadata: {labels: {kueue.x-k8s.io/queue-name: q}}"
		queued = "metadata: {labels: {farnode.dev/cluster: east, kueue.x-k8s.io/queue-name: q}}"
	)
	a := newAdmission(t, withConfig("routes: [{plugins: [leaderworkerset], namespaces: [routed]}]"))
	for _, c := range []struct {
		plugin, object string
		want           int
	}{
		{"leaderworkerset", east, 2},
		{"leaderworkerset", "spec: {}", 1},
		{"leaderworkerset", queued, 0},
		{"leaderworkerset", queue, 0},
		{"leaderworkerset", east + ", spec: {leaderWorkerTemplate: {workerTemplate: {" + queue + "}}}", 0},
		{"raycronjob", east + ", spec: {jobTemplate: {metadata: {labels: {kueue.x-k8s.io/queue-name: ''}}}}", 2},
		{"raycronjob", east + ", spec: {jobTemplate: {" + queue + "}}", 0},
		{"scheduledspark", queued, 0},
		{"raycluster", queued, 2},
	} {
		if got := a.checkAgrees(builtin(c.plugin), "{"+c.object+"}", "routed", "other"); got != c.want {
			t.Errorf("%s with %s is wanted in %d namespaces, want %d", c.plugin, c.object, got, c.want)
		}
	}
}
