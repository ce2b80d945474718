package translate

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestEachConditionIsObservedInTheHostsGenerations(t *testing.T) {
	const shown = ", status: {conditions: [{type: Other, observedGeneration: 1}, {type: Ready, observedGeneration: %d}]}"
	for name, c := range map[string]struct {
		generation     int
		host           string
		observed, want int64
	}{
		"the operator has seen the copy":         {3, "spec: {v: 1}", 7, 3},
		"it has yet to see the autoscaler write": {3, "spec: {v: 1}" + fmt.Sprintf(shown, 3), 6, 3},
		"nobody has edited it on the host":       {1, "spec: {v: 1}", 6, 1},
		"an edit is unsent":                      {3, "spec: {v: 2}" + fmt.Sprintf(shown, 2), 7, 2},
		"none was shown":                         {3, "spec: {v: 1}", 6, 2},
		"an older release showed the copy's":     {3, "spec: {v: 2}" + fmt.Sprintf(shown, 7), 7, 2},
	} {
		metadata := fmt.Sprintf("metadata: {name: j, namespace: team, generation: %d}, ", c.generation)
		sent := objectFrom(t, "{"+metadata+"spec: {v: 1}}")
		copied := must(eastRules().Resource(builtinKind("ray"), sent, Payload(sent))).Object
		copied.SetGeneration(7)
		condition := map[string]any{"type": "Ready", "observedGeneration": c.observed}
		copied.Object["status"] = map[string]any{"conditions": []any{condition, map[string]any{"type": "Plain"}}}
		status, _ := eastRules().ResourceStatus(builtinKind("ray"), objectFrom(t, "{"+metadata+c.host+"}"), copied)
		checkSame[any](t, name, status["conditions"],
			[]any{map[string]any{"type": "Ready", "observedGeneration": c.want}, map[string]any{"type": "Plain"}})
		checkSame[any](t, name+": the copy's own", condition["observedGeneration"], c.observed)
	}
}

func TestAJobCountsForLessOnlyWhileItsCopyIsScaledDown(t *testing.T) {
	d := builtinKind("raycluster")
	cluster := func(replicas ...int) *unstructured.Unstructured {
		groups := ""
		for _, count := range replicas {
			groups += fmt.Sprintf("{replicas: %d, template: {spec: {containers: [{name: ray}]}}}, ", count)
		}
		return objectFrom(t, "{metadata: {uid: own, generation: 2}, spec: {workerGroupSpecs: ["+groups+"]}}")
	}
	for name, c := range map[string]struct {
		copied     *unstructured.Unstructured
		generation int64
		want       string
	}{
		"one group is down, and one up": {cluster(1, 9), 2, "[1 5]"},
		"one is down to none":           {cluster(0, 5), 2, "[5]"},
		"it has been edited since":      {cluster(1, 5), 3, "[4 5]"},
		"the copy has other groups":     {cluster(1), 2, "[4 5]"},
	} {
		host := cluster(4, 5)
		record := marks.Record{UID: "own", Copy: marks.Copy{UID: "copy"}, Scaled: ScaledDown(d, host, c.copied)}
		host.SetAnnotations(map[string]string{marks.RecordAnnotation: record.String()})
		host.SetGeneration(c.generation)
		var counts []int64
		for _, set := range PodSets(d, host.Object) {
			counts = append(counts, set.Count)
		}
		checkSame(t, name, fmt.Sprint(counts), c.want)
	}
}

func TestALeaderWorkerSetCountsEveryPodOfEachGroup(t *testing.T) {
	const both = "leaderTemplate: TEMPLATE, workerTemplate: TEMPLATE"
	checkSets(t, builtinKind("leaderworkerset"), map[string]string{
		"{leaderWorkerTemplate: {workerTemplate: TEMPLATE}}":                       "1 x cpu=1",
		"{replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: TEMPLATE}}": "8 x cpu=1",
		"{replicas: 2, leaderWorkerTemplate: {size: 4, " + both + "}}":             "2 x cpu=1; 6 x cpu=1",
		"{replicas: 2, leaderWorkerTemplate: {" + both + "}}":                      "2 x cpu=1",
		"{replicas: 0, leaderWorkerTemplate: {size: 4, " + both + "}}":             "",
	})
}

func TestAnOperatorMakesClaimsOnlyWhereTheConfigAllowsDisksAndNoTenantShares(t *testing.T) {
	set := objectFrom(t, `{metadata: {name: j, namespace: team}, spec: {leaderWorkerTemplate: {
  workerTemplate: {spec: {containers: [{name: main}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast}}]}}}`)
	for want, edit := range map[string]func(*config.Config){
		"volumes.provision": func(*config.Config) {},
		"another tenant's":  func(c *config.Config) { c.Volumes.Provision = true },
		"":                  func(c *config.Config) { c.Volumes.Provision, c.Host.Namespaces = true, config.Patterns{"team"} },
	} {
		r := eastRules()
		edit(r.Config)
		_, err := r.Resource(builtinKind("leaderworkerset"), set, Payload(set))
		checkRefusal(t, "a set with claims", err, want)
	}
}

func TestALeaderWorkerSetsTopologyIsANodeLabel(t *testing.T) {
	for _, annotation := range []string{"exclusive-topology", "subgroup-exclusive-topology"} {
		set := objectFrom(t, `{metadata: {name: j, namespace: team, annotations: {leaderworkerset.sigs.k8s.io/`+annotation+`: `+marks.ClusterLabel+`}},
  spec: {leaderWorkerTemplate: {workerTemplate: {spec: {containers: [{name: main}]}}}}}`)
		_, err := eastRules().Resource(builtinKind("leaderworkerset"), set, Payload(set))
		checkRefusal(t, annotation, err, marks.ClusterLabel)
	}
}
