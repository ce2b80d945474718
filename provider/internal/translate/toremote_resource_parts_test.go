package translate

import (
	"testing"

	"github.com/farnode/farnode/provider/internal/merge"
)

func placesIn(changes []merge.Change) (places []string) {
	for _, c := range changes {
		places = append(places, c.Where())
	}
	return places
}

func TestAnEditFallsIntoPartsThatCanGoAlone(t *testing.T) {
	const job = `{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j, namespace: team, labels: {farnode.dev/cluster: east`
	last := Payload(objectFrom(t, job+`}}, spec: {rayClusterSpec: {workerGroupSpecs: [{groupName: w, replicas: 1, template: {spec: {}}}]}}}`))
	host := objectFrom(t, job+`, team: a}}, spec: {suspend: true, rayClusterSpec: {
  workerGroupSpecs: [{groupName: w, replicas: 2, template: {spec: {hostPID: true}}}]}}}`)
	changes := merge.Changes(last.Object, Payload(host).Object)
	parts := PartsOf(builtinKind("ray"), host, last, changes)
	checkSame(t, "metadata", placesIn(parts.Metadata), []string{"metadata.labels.team"})
	checkSame(t, "changes of the spec", len(parts.Spec), 3)
	checkSame(t, "switches", placesIn(parts.Switches), []string{"spec.rayClusterSpec.workerGroupSpecs[w].replicas", "spec.suspend"})
	checkSame(t, "the suspend", placesIn(parts.Suspend), []string{"spec.suspend"})
	checkSame(t, "with every change", Payload(WithChanges(host, last, changes)), Payload(host))
	checkSame(t, "with none", Payload(WithChanges(host, last, nil)), last)
	checkSame(t, "the host's own labels", WithChanges(host, last, nil).GetLabels(), map[string]string{"farnode.dev/cluster": "east"})
}

func TestNoSwitchStartsARunWithoutTheRestOfItsEdit(t *testing.T) {
	for name, c := range map[string]struct {
		plugin, last, host string
		want               []string
	}{
		"a count of a job that runs": {"spark", `{image: old}`, `{image: new, executor: {instances: 3}}`, nil},
		"a resume":                   {"spark", `{image: old, suspend: true}`, `{image: new, suspend: false}`, nil},
		"a count of a suspended job": {"spark", `{suspend: true}`, `{image: new, suspend: true, executor: {instances: 3}}`, []string{"spec.executor.instances"}},
		"a kind that never ends":     {"raycluster", `{}`, `{rayVersion: new, enableInTreeAutoscaling: true}`, []string{"spec.enableInTreeAutoscaling"}},
	} {
		last, host := Payload(payloadWith(t, c.last)), payloadWith(t, c.host)
		parts := PartsOf(builtinKind(c.plugin), host, last, merge.Changes(last.Object, Payload(host).Object))
		checkSame(t, name, placesIn(parts.Switches), c.want)
		checkSame(t, name+": the suspend", len(parts.Suspend), 0)
	}
}

func TestWhatMustNotPassAnEditThatWaits(t *testing.T) {
	for name, c := range map[string]struct {
		plugin, last, next string
		want               bool
	}{
		"a resume":                    {"spark", `{suspend: true}`, `{}`, true},
		"an image of a job that runs": {"spark", `{image: old}`, `{image: new}`, true},
		"a label":                     {"spark", `{image: old}`, `{image: old}`, false},
		"a count":                     {"spark", `{}`, `{executor: {instances: 3}}`, false},
		"an image with a suspend":     {"spark", `{image: old}`, `{image: new, suspend: true}`, false},
		"a kind that never ends":      {"raycluster", `{rayVersion: old}`, `{rayVersion: new}`, false},
	} {
		next := payloadWith(t, c.next)
		next.SetLabels(map[string]string{"round": "b"})
		checkSame(t, name, AltersRun(builtinKind(c.plugin), payloadWith(t, c.last), next), c.want)
	}
}

func TestNoEditThatCouldRerunAnEndedJobReachesItsCopy(t *testing.T) {
	for _, c := range []struct {
		plugin, spec  string
		sent, refused []string
	}{
		{"spark", `{image: new, timeToLiveSeconds: 5}`, nil, []string{"spec.image"}},
		{"ray", `{shutdownAfterJobFinishes: true, suspend: true}`, []string{"spec.shutdownAfterJobFinishes"}, []string{"spec.suspend"}},
		{"pytorch", `{runPolicy: {cleanPodPolicy: All, backoffLimit: 9}}`, []string{"spec.runPolicy.cleanPodPolicy"}, []string{"spec.runPolicy.backoffLimit"}},
	} {
		host := payloadWith(t, c.spec)
		host.SetGeneration(2)
		sent, refused := ChangesAfterEnd(builtinKind(c.plugin), host, payloadWith(t, "{}"))
		checkSame(t, c.plugin+": sent", placesIn(sent), c.sent)
		checkSame(t, c.plugin+": refused", placesIn(refused), c.refused)
	}

	copied, edited := payloadWith(t, "{image: old}"), payloadWith(t, "{image: by-an-overlay}")
	edited.SetLabels(map[string]string{"team": "a"})
	within := WithinAfterEnd(builtinKind("spark"), copied, edited)
	checkSame(t, "the labels", within.GetLabels(), edited.GetLabels())
	checkSame(t, "the spec", within.Object["spec"], copied.Object["spec"])
}
