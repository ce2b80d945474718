package translate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

// withOverlay returns rules that apply a strategic merge patch to every copy.
func withOverlay(t *testing.T, patch string) Rules {
	r := eastRules()
	r.Adapt = func(d *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		return merge.Patch(copied, objectFrom(t, patch).Object, d.MergeSchema())
	}
	return r
}

// checkCopiedKeys takes needs as words such as name[a b]. It also checks that the copy names each one.
func checkCopiedKeys[T any](t *testing.T, what string, copied Copy[T], want string) {
	t.Helper()
	var words []string
	for _, need := range copied.Needs {
		words = append(words, fmt.Sprint(need.Name, need.Keys))
		if !strings.Contains(string(must(json.Marshal(copied.Object))), eastRules().Owner.ReferenceName("team", need.Reference)) {
			t.Errorf("%s: the copy does not name %v", what, need)
		}
	}
	slices.Sort(words)
	checkSame(t, what, strings.ReplaceAll(strings.Join(words, " "), " [", "["), want)
}

func TestOnlyWhatTheFinishedPodUsesIsNeeded(t *testing.T) {
	const (
		env    = "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a}}}, {name: B, valueFrom: {secretKeyRef: {name: s, key: b}}}]"
		volume = "volumes: [{name: v, secret: {secretName: s}}]"
	)
	main := func(fields string) string { return "containers: [{name: c, " + fields + "}]" }
	for name, c := range map[string]struct{ spec, overlay, want string }{
		"a removed key":            {main(env), main("env: [{name: B, $patch: delete}]"), "s[a]"},
		"a replaced Secret":        {main(env), main(`env: [{name: "*", valueFrom: {secretKeyRef: {name: theirs}}}]`), ""},
		"a removed init container": {"initContainers: [{name: i, " + env + "}]", "initContainers: null", ""},
		"a removed pull secret":    {"imagePullSecrets: [{name: s}]", "imagePullSecrets: null", ""},
		"a pull secret":            {"imagePullSecrets: [{name: s}]", "", "s[.dockercfg .dockerconfigjson]"},
		"an unmounted volume":      {volume, "", ""},
		"the same beside env":      {volume + ", " + main(env), "", "s[a b]"},
		"an init container's":      {volume + ", initContainers: [{name: i, volumeMounts: [{name: v}]}]", "", "s[]"},
		"a removed mount":          {volume + ", " + main("volumeMounts: [{name: v, mountPath: /v}]"), main("volumeMounts: null"), ""},
		"an added mount":           {volume + ", " + main(""), main("volumeMounts: [{name: v, mountPath: /v}]"), "s[]"},
		"subPaths":                 {volume + ", " + main("volumeMounts: [{name: v, subPath: b}, {name: v, subPath: ./a}]"), "", "s[a b]"},
		"a subPath that is no key": {volume + ", " + main("volumeMounts: [{name: v, subPath: ..data}]"), "", "s[]"},
		"a subPath and the whole":  {volume + ", " + main("volumeMounts: [{name: v, subPath: a}, {name: v, subPathExpr: $(K)}]"), "", "s[]"},
		"a driver's, by subPath": {
			"volumes: [{name: v, csi: {driver: d, nodePublishSecretRef: {name: s}}}], " + main("volumeMounts: [{name: v, subPath: a}]"), "", "s[]",
		},
	} {
		r := permissive()
		if c.overlay != "" {
			r = withOverlay(t, "spec: {"+c.overlay+"}")
		}
		checkCopiedKeys(t, name, must(r.Pod(podWith(t, "{"+c.spec+"}"))), c.want)
	}
}

func TestASecretThatAPluginMovesToAnUnknownFieldIsStillNeeded(t *testing.T) {
	name := eastRules().Owner.ReferenceName("team", marks.Reference{Kind: marks.Secret, Name: "s"})
	r := withOverlay(t, "{metadata: {annotations: {inject: "+name+"}}, spec: {volumes: null}}")
	checkCopiedKeys(t, "needs", must(r.Pod(podWith(t, "{volumes: [{name: v, secret: {secretName: s}}]}"))), "s[]")
}

func TestAVolumeThatAnOperatorMountsIsNeeded(t *testing.T) {
	volumes := func(name string) string { return "volumes: [{name: " + name + ", secret: {secretName: s}}]" }
	head := func(name string) string { return "headGroupSpec: {template: {spec: {" + volumes(name) + "}}}" }
	const mount, mounting = "volumeMounts: [{name: v}]", "{template: {spec: {containers: [{name: c, volumeMounts: [{name: v}]}]}}}"
	for _, c := range []struct{ plugin, spec, want string }{
		{"ray", "rayClusterSpec: {" + head("v") + "}", ""},
		{"ray", "rayClusterSpec: {" + head("v") + ", workerGroupSpecs: [" + mounting + "]}", ""},
		{"ray", "rayClusterSpec: {" + head("v") + ", autoscalerOptions: {" + mount + "}}", "s[]"},
		{"ray", "rayClusterSpec: {" + head("ray-logs") + "}", "s[]"},
		{"spark", volumes("v") + ", driver: {}", ""},
		{"spark", volumes("v") + ", executor: {" + mount + "}", "s[]"},
		{"spark", volumes("v") + ", driver: {sidecars: [{name: c, " + mount + "}]}", "s[]"},
	} {
		job := payloadWith(t, "{"+c.spec+"}")
		checkCopiedKeys(t, c.spec, must(eastRules().Resource(builtinKind(c.plugin), job, job)), c.want)
	}
}

func TestAnEphemeralContainerGetsTheVolumeThatItIsTheFirstToMount(t *testing.T) {
	r, host := eastRules(), podWith(t, `{volumes: [{name: v, secret: {secretName: s, items: [{key: a}]}}, {name: w, secret: {secretName: s}}],
  containers: [{name: c, env: [{name: B, valueFrom: {secretKeyRef: {name: s, key: b}}}]}]}`)
	copied := must(r.Pod(host)).Object
	Slim(copied)
	needs := func() Copy[*corev1.Pod] {
		added := *fromYAML[corev1.EphemeralContainer](t, "{name: debug, volumeMounts: [{name: v}]}")
		return Copy[*corev1.Pod]{Object: copied, Needs: must(r.EphemeralContainer(host, copied, added)).Needs}
	}
	checkCopiedKeys(t, "needs", needs(), "s[a]")
	copied.Spec.Volumes[0].Secret = copied.Spec.Volumes[1].Secret
	checkCopiedKeys(t, "needs if the remote asks for more", needs(), "")
}

func TestNoAnnotationHoldsWhatAnOverlayTookOut(t *testing.T) {
	host := podWith(t, `{volumes: [{name: v, downwardAPI: {items: [{fieldRef: {fieldPath: metadata.labels}},
  {fieldRef: {fieldPath: metadata.annotations}},
  {fieldRef: {fieldPath: "metadata.annotations['kubectl.kubernetes.io/last-applied-configuration']"}}]}}],
  containers: [{name: c, image: private, env: [{name: Q, valueFrom: {fieldRef: {fieldPath: "metadata.labels['kueue.x-k8s.io/q']"}}}]}]}`)
	host.Labels = map[string]string{"removed": "private", "replaced": "private", "kept": "a", "kueue.x-k8s.io/q": "b"}
	host.Annotations = map[string]string{"removed": "private", corev1.LastAppliedConfigAnnotation: "private", "kapp.k14s.io/original": "private"}
	r := withOverlay(t, `{metadata: {labels: {removed: null, replaced: public}, annotations: {removed: null}},
  spec: {containers: [{name: c, image: public, env: null}]}}`)
	copied := must(r.Pod(host)).Object
	checkSame(t, "the labels' file", copied.Annotations[marks.HostLabelsAnnotation], "kept=\"a\"\nkueue.x-k8s.io/q=\"b\"\nreplaced=\"public\"")

	sent := string(must(json.Marshal(copied)))
	host.Labels["removed"], host.Annotations["removed"] = "private-2", "private-2"
	sent += string(must(r.podEdit(editMetadata)(host, copied))[0].Data)
	for _, word := range []string{"private", "removed", marks.Digest(12, "private")} {
		if strings.Contains(sent, word) {
			t.Errorf("%q is in %s", word, sent)
		}
	}
}

func TestAnEditBringsNothingThatTheCopyWasMadeWithout(t *testing.T) {
	job := func(fields string) *unstructured.Unstructured {
		return payloadWith(t, `{submitterPodTemplate: {spec: {containers: [{name: c, envFrom: [{secretRef: {name: s}}]}]}},
  policy: {note: private, `+fields+`}}`)
	}
	ray, last := builtinKind("ray"), job("")
	copied := must(withOverlay(t, "spec: {submitterPodTemplate: null, policy: null}").Resource(ray, last, last)).Object

	r, host := eastRules(), job("note2: a")
	checkCopiedKeys(t, "needs once the overlay has gone", must(r.ResourceEdit(ray, host, last, host, copied)), "")
	checkSame(t, "needs on adoption", len(NeedsOf(r, last, copied, must(r.Resource(ray, last, last)))), 0)

	r.Adapt = func(*kinds.Definition, map[string]any, map[string]any) (map[string]any, error) {
		return nil, fault.Refuse("broken")
	}
	host = job("suspend: true")
	checkSame(t, "a suspend while a plugin fails", must(r.ResourceEdit(ray, host, last, host, copied)).Object.Object["spec"],
		payloadWith(t, "{policy: {suspend: true}}").Object["spec"])
}

func TestAnUnrecordedCopyFromBeforeThereWereSealsGetsTheSecretsThatItNames(t *testing.T) {
	r, host := eastRules(), podWith(t, "{imagePullSecrets: [{name: pull}], volumes: [{name: v, secret: {secretName: unused}}]}")
	existing := podWith(t, "{}")
	existing.Annotations = map[string]string{marks.SentAnnotation: "{}"}
	checkSame(t, "needs", NeedsOf(r, host, existing, must(r.Pod(host))), []Need{{Reference: marks.Reference{Kind: marks.Secret, Name: "pull"}}})
}
