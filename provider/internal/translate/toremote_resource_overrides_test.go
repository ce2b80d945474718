package translate

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
)

// trainerForms write, for each release of Trainer, the field of a TrainJob with one override of the pod "node" for each spec.
var trainerForms = map[string]func(specs ...string) string{
	"2.3": func(specs ...string) string {
		return overridesIn("runtimePatches", "{manager: a.io/m%d, trainingRuntimeSpec: {template: {spec: {replicatedJobs: "+
			"[{name: node, template: {spec: {template: {spec: {%s}}}}}]}}}}", specs)
	},
	"2.1": func(specs ...string) string {
		return overridesIn("podTemplateOverrides", "{targetJobs: [{name: node}], spec: {%[2]s}}", specs)
	},
	"2.0": func(specs ...string) string {
		return overridesIn("podSpecOverrides", "{targetJobs: [{name: node}], %[2]s}", specs)
	},
}

func overridesIn(field, format string, specs []string) string {
	items := make([]string, len(specs))
	for i, spec := range specs {
		items[i] = fmt.Sprintf(format, i, spec)
	}
	return field + ": [" + strings.Join(items, ", ") + "]"
}

func trainerRules(t *testing.T) Rules {
	r := eastRules()
	r.Config.Remote.Namespace = ""
	r.Config.Mappings = *fromYAML[config.Mappings](t, `{defaultServiceAccount: guest, serviceAccounts: [{name: mine, remote: theirs}],
  objects: [{kind: TrainingRuntime, namespace: team, name: own, remote: team-own}, {kind: ClusterTrainingRuntime, name: old, remote: new}]}`)
	return r
}

func forwardTrainJob(t *testing.T, r Rules, fields string, host accountHost) (Copy[*unstructured.Unstructured], error) {
	d, job := builtinKind("trainjob"), objectFrom(t, "{metadata: {name: j, namespace: team}, spec: {"+fields+"}}")
	return r.Resource(d, job, must(r.Admit(d, Payload(job), host)))
}

// checkOverrides takes the specs that a copy should have, by the names of their pods.
func checkOverrides(t *testing.T, what string, copied *unstructured.Unstructured, want string) {
	t.Helper()
	got := map[string]any{}
	for _, override := range builtinKind("trainjob").Overrides(copied.Object) {
		if got[override.Name] != nil {
			t.Errorf("%s: %s has two overrides", what, override.Name)
		}
		delete(override.Spec, "targetJobs")
		got[override.Name] = override.Spec
	}
	checkSame(t, what, got, objectFrom(t, want).Object)
}

func withPodOverlay(t *testing.T, r Rules, patch string) Rules {
	r.Adapt = func(d *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		return PatchPodSpecs(d, copied, func(spec map[string]any) (map[string]any, error) {
			return merge.Patch(spec, objectFrom(t, patch).Object, merge.SchemaOf[corev1.PodSpec]())
		})
	}
	return r
}

func TestALaterOverrideDoesNotUndoAnEarlierOneOnItsWay(t *testing.T) {
	r := withPodOverlay(t, trainerRules(t), "{nodeSelector: {added: a}}")
	for release, form := range trainerForms {
		copied := must(forwardTrainJob(t, r, form(
			"serviceAccountName: mine, nodeSelector: {farnode.dev/cluster: east, disk: hdd}, tolerations: [{key: first}]",
			"nodeSelector: {disk: ssd}, tolerations: [{key: second}]",
			"volumes: [{name: v, emptyDir: {}}]"), nil))
		checkOverrides(t, release, copied.Object, `node: {serviceAccountName: theirs, nodeSelector: {disk: ssd, added: a},
  tolerations: [{key: second}], volumes: [{name: v, emptyDir: {}}]}`)
	}
}

func TestPodsThatOnlyTheRuntimeDescribesGetTheirAccountPullSecretsAndLabels(t *testing.T) {
	r := trainerRules(t)
	r.Config.Mappings.Secrets = config.Map{{Name: "registry"}}
	host := accountHost{"default": {ImagePullSecrets: []corev1.LocalObjectReference{{Name: "registry"}}}}
	const given = "{serviceAccountName: guest, imagePullSecrets: [{name: registry}]}"

	copied := must(forwardTrainJob(t, r, "initializer: {model: {}}", host)).Object
	template := "{spec: {template: {spec: " + given + ", metadata: {labels: {farnode.dev/host-namespace: team, farnode.dev/owner: '" + r.Owner.ID() + "'}}}}}"
	checkSame(t, "the patches", fieldAt(copied, "spec.runtimePatches"), objectFrom(t, fmt.Sprintf(`patches: [{manager: farnode.dev/pods,
  trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: model-initializer, template: %[1]s}, {name: node, template: %[1]s}]}}}}]`,
		template)).Object["patches"])

	copied = must(forwardTrainJob(t, r, "podTemplateOverrides: [{targetJobs: [{name: own}]}]", host)).Object
	checkOverrides(t, "an unusual runtime", copied, "own: "+given)

	r.Outline = &kinds.Outline{Form: 1, Pods: []string{"launcher", "node"}}
	copied = must(forwardTrainJob(t, r, "", host)).Object
	checkSame(t, "the patches for Trainer 2.1", fieldAt(copied, "spec.runtimePatches"), nil)
	checkOverrides(t, "what the remote has told", copied, "{launcher: "+given+", node: "+given+"}")

	copied = must(forwardTrainJob(t, r, "podSpecOverrides: [{targetJobs: [{name: node}, {name: own}], serviceAccountName: mine}]", nil)).Object
	checkOverrides(t, "the job's own form", copied,
		"{node: {serviceAccountName: theirs}, own: {serviceAccountName: theirs}, launcher: {serviceAccountName: guest}}")
}

func TestAnOverrideGainsNoFieldThatItsCRDLacksAndTheUserIsTold(t *testing.T) {
	r := trainerRules(t)
	r.Config.Remote.Namespace, r.HostAliases = "borrowed", []HostAlias{minioAlias}
	r.OwnServices = []OwnService{{HostAlias: dbAlias, Ports: []corev1.ServicePort{{Port: 1}}}}
	r.OwnServices[0].InDNS = true
	host := accountHost{"default": {AutomountServiceAccountToken: new(false), ImagePullSecrets: []corev1.LocalObjectReference{{Name: "registry"}}}}
	copied := must(forwardTrainJob(t, r, "trainer: {args: [db.team.svc]}, "+trainerForms["2.0"]("future: 1"), host))
	checkOverrides(t, "the copy", copied.Object, "node: {serviceAccountName: guest, future: 1}")
	checkSame(t, "the trainer", fieldAt(copied.Object, "spec.trainer"), any(objectFrom(t, "args: [db.borrowed.svc]").Object))
	checkSame(t, "the needs", copied.Needs, nil)
	for field := range lossWithout {
		if notes := strings.Join(copied.Notes, "; "); !strings.Contains(notes, "spec.podSpecOverrides has no room for "+field) {
			t.Errorf("nothing is said of %s in: %s", field, notes)
		}
	}
	_, err := forwardTrainJob(t, r, "initializer: {dataset: {env: [{name: ENDPOINT, value: 'http://minio.flyte:9000'}]}}", nil)
	checkRefusal(t, "a host Service by its name", err, "flyte/minio, which pods on remote \"east\" find only by hostAliases")
}

func TestAnOverlayReachesARuntimesPodsOrGetsTheJobRefused(t *testing.T) {
	r := withPodOverlay(t, trainerRules(t), `containers: [{name: "*", env: [{name: A, value: new}, {name: PROXY, value: p}],
  securityContext: {runAsUser: 7}}]`)
	copied := must(forwardTrainJob(t, r, "trainer: {env: [{name: A, value: old}, {name: B}]}", nil)).Object
	checkOverrides(t, "the copy", copied, "node: {serviceAccountName: guest, containers: [{name: node, securityContext: {runAsUser: 7}}]}")
	checkSame(t, "the trainer", fieldAt(copied, "spec.trainer"),
		any(objectFrom(t, "env: [{name: A, value: new}, {name: B}, {name: PROXY, value: p}]").Object))

	for patch, want := range map[string]string{
		"runtimeClassName: gvisor":                "spec.runtimePatches has no room for runtimeClassName",
		"containers: [{name: sidecar, image: a}]": "no room for containers[].image",
	} {
		_, err := forwardTrainJob(t, withPodOverlay(t, r, patch), "", nil)
		checkRefusal(t, patch, err, want)
	}
}

func TestARuntimeOfANamespaceMustBeMapped(t *testing.T) {
	for ref, want := range map[string]string{
		"{name: torch}": "torch",
		"{name: own, kind: ClusterTrainingRuntime}": "own",
		"{name: old}":                        "new",
		"{name: own, kind: TrainingRuntime}": "team-own",
	} {
		copied := must(forwardTrainJob(t, trainerRules(t), "runtimeRef: "+ref, nil)).Object
		checkSame(t, ref, fieldAt(copied, "spec.runtimeRef.name"), any(want))
	}
	_, err := forwardTrainJob(t, trainerRules(t), "runtimeRef: {name: old, kind: TrainingRuntime}", nil)
	checkRefusal(t, "an unmapped one", err, `TrainingRuntime "old" is not mapped to remote "east" for namespace "team"; add it to mappings.objects`)
}

func TestATrainJobsSecretsAreCopiedAndItsStringsRewritten(t *testing.T) {
	r := trainerRules(t)
	rewrites := fromYAML[config.Rewrites](t, `{images: [{from: a.io, to: b.io}], addresses: [{from: near, to: far}],
  resources: [{from: a.io/gpu, to: b.io/gpu}]}`)
	r.Adapt = func(d *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		return Rewrite(*rewrites, d, copied)
	}
	copied := must(forwardTrainJob(t, r, `labels: {kueue.x-k8s.io/queue-name: q, app: a},
  trainer: {image: a.io/x, resourcesPerNode: {limits: {a.io/gpu: "1"}}, env: [{name: A, valueFrom: {secretKeyRef: {name: one, key: k}}}]},
  initializer: {dataset: {storageUri: "s3://near/x", secretRef: {name: two}}}, `+
		trainerForms["2.1"]("volumes: [{name: mounted-by-the-runtime, secret: {secretName: three}}]"), nil))
	var names []string
	for _, need := range copied.Needs {
		names = append(names, need.Name)
	}
	checkSame(t, "the Secrets", sorted(names), []string{"one", "three", "two"})
	for path, want := range map[string]string{
		"spec.trainer.image": "b.io/x", "spec.trainer.resourcesPerNode": "map[limits:map[b.io/gpu:1]]",
		"spec.initializer.dataset.storageUri": "s3://far/x", "spec.labels": "map[app:a]",
	} {
		checkSame(t, path, fmt.Sprint(fieldAt(copied.Object, path)), want)
	}
}

func TestAQueuesPatchComesAndGoesAndThePodsKeepTheirAccount(t *testing.T) {
	d, r := builtinKind("trainjob"), trainerRules(t)
	r.Outline = &kinds.Outline{Pods: []string{"launcher", "node"}}
	queued, admitted := trainerForms["2.3"]("serviceAccountName: mine"), trainerForms["2.3"]("serviceAccountName: mine", "nodeSelector: {disk: ssd}")
	copied := must(forwardTrainJob(t, r, queued, nil)).Object
	edit := func(from, to string) {
		r.Outline = new(d.OutlineOf(copied.Object))
		last, next := payloadWith(t, "{"+from+"}"), payloadWith(t, "{"+to+"}")
		copied = must(r.ResourceEdit(d, next, must(r.Admit(d, last, accountHost{})), must(r.Admit(d, next, accountHost{})), copied)).Object
	}
	edit(queued, admitted)
	checkOverrides(t, "when admitted", copied, "{launcher: {serviceAccountName: guest}, node: {serviceAccountName: theirs, nodeSelector: {disk: ssd}}}")
	edit(admitted, queued)
	checkOverrides(t, "when evicted", copied, "{launcher: {serviceAccountName: guest}, node: {serviceAccountName: theirs}}")
}

func TestAPolicyHoldsBackARuntimesPodsThatCannotBeLabelled(t *testing.T) {
	policies := []*networkingv1.NetworkPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "all", Namespace: "team"}}}
	for name, c := range map[string]struct {
		outline kinds.Outline
		holds   bool
	}{
		"2.3":          {kinds.Outline{Form: 0, Pods: []string{"node"}}, true},
		"2.1":          {kinds.Outline{Form: 1, Pods: []string{"node"}}, true},
		"2.0":          {kinds.Outline{Form: 2, Pods: []string{"node"}}, false},
		"no known pod": {kinds.Outline{}, false},
	} {
		r := trainerRules(t)
		r.Outline = &c.outline
		err := r.CheckPolicies(policies, builtinKind("trainjob"), payloadWith(t, "{}"), must(forwardTrainJob(t, r, "", nil)).Object)
		if (err == nil) != c.holds {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPatchOfAnUnusualPodDoesNotFreeTheTrainerFromItsAccountOrAPolicy(t *testing.T) {
	const evaluator, guest = "podTemplateOverrides: [{targetJobs: [{name: evaluator}]}", "{serviceAccountName: guest}"
	const both = "{evaluator: " + guest + ", node: " + guest + "}"
	policies := []*networkingv1.NetworkPolicy{policyWith(t, "podSelector: {}")}
	for _, c := range []struct{ fields, overrides, wait string }{
		{evaluator + "]", "evaluator: " + guest, "does not have an override of node"},
		{evaluator + "], trainer: {image: own}", both, ""},
		{evaluator + ", {targetJobs: [{name: node}]}]", both, ""},
	} {
		r := trainerRules(t)
		copied := must(forwardTrainJob(t, r, c.fields, nil)).Object
		checkPolicyFault(t, c.fields, r.CheckPolicies(policies, builtinKind("trainjob"), payloadWith(t, "{"+c.fields+"}"), copied), c.wait)
		checkOverrides(t, c.fields, copied, c.overrides)
	}
}

func TestATrainJobCountsItsNodesAndNotItsOverrides(t *testing.T) {
	const trainer = "trainer: {numNodes: 3, resourcesPerNode: {limits: {cpu: 2}}}"
	checkSets(t, builtinKind("trainjob"), map[string]string{
		"{}": "1 x",
		"{" + trainer + ", " + trainerForms["2.3"]("", "containers: [{name: other}]") + "}":        "3 x cpu=2 / cpu=2",
		"{" + trainer + ", initializer: {dataset: {}, model: {}}}":                                 "3 x cpu=2 / cpu=2",
		"{" + trainer + ", podTemplateOverrides: [{targetJobs: [{name: launcher}, {name: own}]}]}": "1 x; 3 x cpu=2 / cpu=2",
	})
}
