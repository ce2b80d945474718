package translate

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

var (
	minioAlias = HostAlias{Service: types.NamespacedName{Namespace: "flyte", Name: "minio"}, Address: "10.96.0.1", Domain: "corp.example"}
	dbAlias    = HostAlias{Service: types.NamespacedName{Namespace: "team", Name: "db"}, Address: "10.96.0.2", Domain: "corp.example"}
	minioNames = []corev1.HostAlias{{IP: "10.96.0.1", Hostnames: []string{"minio.flyte", "minio.flyte.svc", "minio.flyte.svc.corp.example"}}}
)

func rulesWith(aliases ...HostAlias) Rules {
	r := eastRules()
	r.HostAliases = aliases
	return r
}

func TestAPodGetsEverySpellingOfAServiceThatItHasNoAliasOfItsOwnFor(t *testing.T) {
	host := podWith(t, "{hostAliases: [{ip: 192.0.2.1, hostnames: [db.team]}]}")
	copied := must(rulesWith(minioAlias, dbAlias).Pod(host)).Object
	db := []corev1.HostAlias{{IP: "10.96.0.2", Hostnames: []string{"db.team.svc", "db.team.svc.corp.example", "db"}}}
	checkSame(t, "aliases", copied.Spec.HostAliases, slices.Concat(host.Spec.HostAliases, minioNames, db))
	checkSame(t, "the host pod's aliases", len(host.Spec.HostAliases), 1)
}

func TestACopyRemembersTheAliasesThatItWasMadeWith(t *testing.T) {
	host, moved := podWith(t, "{}"), dbAlias
	moved.Address += "0"
	copied := must(rulesWith(minioAlias, moved).Pod(host)).Object
	checkSame(t, "its aliases", []bool{HasHostAlias(copied, minioAlias), HasHostAlias(copied, moved)}, []bool{true, true})
	checkSame(t, "another address", HasHostAlias(copied, dbAlias), false)
	checkSame(t, "current after the list has changed", rulesWith(dbAlias).PodIsCurrent(host, copied), true)

	host.Annotations = map[string]string{marks.HostServicesAnnotation: dbAlias.String()}
	checkSame(t, "an alias that the user has noted", HasHostAlias(must(eastRules().Pod(host)).Object, dbAlias), false)
}

func TestAnOverlayCannotTakeTheAliasesAway(t *testing.T) {
	r := rulesWith(minioAlias)
	r.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		unstructured.RemoveNestedField(copied, "spec", "hostAliases")
		return copied, nil
	}
	checkSame(t, "aliases", must(r.Pod(podWith(t, "{containers: [{name: main}]}"))).Object.Spec.HostAliases, minioNames)
}

func TestAPodOnItsNodesNetworkIsToldThatItWillBeRefused(t *testing.T) {
	r := rulesWith(minioAlias)
	r.Config.Allow.HostNamespaces = true
	if notes := must(r.Pod(podWith(t, "{hostNetwork: true}"))).Notes; !strings.Contains(strings.Join(notes, ";"), "refuses its connections") {
		t.Errorf("the notes are %q", notes)
	}
}

// plant puts a pod spec at a path such as spec.groups[].template.spec or spec.roles.*.spec.
func plant(object map[string]any, path string) {
	for step := range strings.SplitSeq(strings.ReplaceAll(path, "*", "Worker"), ".") {
		key, isList := strings.CutSuffix(step, "[]")
		if object[key] == nil {
			object[key] = map[string]any{}
			if isList {
				object[key] = []any{map[string]any{}}
			}
		}
		next := object[key]
		if isList {
			next = next.([]any)[0]
		}
		object = next.(map[string]any)
	}
	object["containers"] = []any{map[string]any{"name": "main"}}
}

func TestEveryPodOfEveryBuiltInKindGetsTheAliases(t *testing.T) {
	for _, d := range must(kinds.Builtin()) {
		if d.Plugin == "trainjob" {
			continue // Its CRD has no room for them: see TestAnOverrideGainsNoFieldThatItsCRDLacksAndTheUserIsTold.
		}
		job := payloadWith(t, "{}")
		for _, embedded := range d.Embeds {
			if err := unstructured.SetNestedMap(job.Object, map[string]any{}, embedded.Spec.Fields()...); err != nil {
				t.Fatal(err)
			}
		}
		for _, pod := range d.Pods {
			switch {
			case pod.Container != "":
				// Spark's pods need no template, and must be given one.
			case pod.Template.IsZero():
				plant(job.Object, pod.Spec.String())
			default:
				plant(job.Object, pod.Template.String()+".spec")
			}
		}
		r := rulesWith(minioAlias)
		r.Config.Allow.OperatorRoles = true
		copied := must(r.Resource(d, job, job)).Object
		specs := wholeSpecs(d, copied.Object)
		checkSame(t, d.Resource.Kind+": pod specs", len(specs), len(d.Pods))
		for _, part := range specs {
			checkSame(t, d.Resource.Kind+": "+part.where, must(part.decode()).HostAliases, minioNames)
		}
		checkSame(t, d.Resource.Kind+": noted", HasHostAlias(copied, minioAlias), true)
	}
}

func TestAnEditLeavesThePodsTheirAliasesWhateverIsListedByThen(t *testing.T) {
	job := func(replicas string) *unstructured.Unstructured {
		return payloadWith(t, "{tfReplicaSpecs: {Worker: {replicas: "+replicas+", template: {spec: {containers: [{name: main}]}}}}}")
	}
	d, sent, scaled := builtinKind("tensorflow"), job("1"), job("2")
	copied := must(rulesWith(minioAlias).Resource(d, sent, sent)).Object
	want := must(rulesWith(minioAlias).Resource(d, scaled, scaled)).Object
	for name, r := range map[string]Rules{"the same": rulesWith(minioAlias), "one more": rulesWith(minioAlias, dbAlias), "none": eastRules()} {
		checkSame(t, name, must(r.ResourceEdit(d, scaled, sent, scaled, copied)).Object.Object, want.Object)
	}
}
