package translate

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func queuedJob(t *testing.T, suspend bool, labels, spec string) *unstructured.Unstructured {
	t.Helper()
	return payloadWith(t, fmt.Sprintf(`{runPolicy: {suspend: %t}, tfReplicaSpecs: {Worker: {template: {
  metadata: {labels: {%s}}, spec: {containers: [{name: main}], %s}}}}}`, suspend, labels, spec))
}

func TestKueuesGatesStayOnTheHostAndAnyOtherIsRefused(t *testing.T) {
	d := builtinKind("tensorflow")
	for gates, want := range map[string]string{
		"{name: kueue.x-k8s.io/topology}, {name: kueue.x-k8s.io/elastic-job}": "",
		"{name: kueue.x-k8s.io/topology}, {name: example.com/quota}":          `gate "example.com/quota" in spec.tfReplicaSpecs`,
	} {
		job := queuedJob(t, false, "", "schedulingGates: ["+gates+"]")
		copied, err := eastRules().Resource(d, job, job)
		checkRefusal(t, gates, err, want)
		if err == nil {
			checkSame(t, "the gates on the copy", len(PodSpecs(d, copied.Object.Object)[0].SchedulingGates), 0)
		}
	}
}

func TestAJobThatWasSentWithAGateCanStillBeSuspended(t *testing.T) {
	const gate = "schedulingGates: [{name: example.com/quota}]"
	last, next := queuedJob(t, false, "", gate+", nodeSelector: {a: b}"), queuedJob(t, true, "", gate)
	edit := must(eastRules().ResourceEdit(builtinKind("tensorflow"), next, last, next, last))
	checkSame(t, "suspended", isSuspended(edit.Object.Object["spec"]), true)
}

func TestAnEvictionIsASuspendThatTakesBackOnlyWhatTheQueueAdded(t *testing.T) {
	const placed = "nodeSelector: {a: b}, tolerations: [{key: a}], schedulingGates: [{name: kueue.x-k8s.io/topology}]"
	admitted, evicted := queuedJob(t, false, "kueue.x-k8s.io/podset: worker", placed), queuedJob(t, true, "", "")
	for name, c := range map[string]struct {
		last, next *unstructured.Unstructured
		want       bool
	}{
		"evicted":           {admitted, evicted, true},
		"admitted":          {evicted, admitted, false},
		"with a new label":  {admitted, queuedJob(t, true, "inject-flyte-secrets: 'true'", ""), false},
		"with a new Secret": {admitted, queuedJob(t, true, "", "imagePullSecrets: [{name: new}]"), false},
	} {
		checkSame(t, name, IsEviction(builtinKind("tensorflow"), c.last, c.next), c.want)
	}
}

func TestAnEvictionStopsTheCopyEvenIfAnAdapterFails(t *testing.T) {
	working, d := eastRules(), builtinKind("tensorflow")
	failing := working
	failing.Adapt = func(*kinds.Definition, map[string]any, map[string]any) (map[string]any, error) {
		return nil, fault.Refuse("broken")
	}
	admitted := queuedJob(t, false, "", "nodeSelector: {old: flavour}")
	copied := must(working.Resource(d, admitted, admitted)).Object
	send := func(rules Rules, host *unstructured.Unstructured) string {
		last, _ := rules.LastPayload(host, copied)
		copied = must(rules.ResourceEdit(d, host, last, host, copied)).Object
		return fmt.Sprint(isSuspended(copied.Object["spec"]), " ", PodSpecs(d, copied.Object)[0].NodeSelector)
	}
	checkSame(t, "evicted", send(failing, queuedJob(t, true, "", "")), "true map[old:flavour]")
	checkSame(t, "admitted to another flavour", send(working, queuedJob(t, false, "", "nodeSelector: {new: flavour}")), "false map[new:flavour]")
}

func TestTheCacheKeepsTheProofThatAJobHasNeverStarted(t *testing.T) {
	const spec = `fieldsV1: {"f:spec": {"f:suspend": {}}}`
	host := objectFrom(t, `{status: {jobDeploymentStatus: Suspended}, metadata: {generation: 3, managedFields: [
  {manager: user, `+spec+`}, {manager: kuberay, `+spec+`}, {manager: kuberay, subresource: status}, {manager: kueue, `+spec+`}]}}`)
	for trimmed := range 3 {
		got := []bool{builtinKind("ray").NeverStarted(host), EditedByKueue(host), OperatorOf(host) == "kuberay"}
		checkSame(t, fmt.Sprint("trimmed ", trimmed, " times"), got, []bool{true, true, true})
		KeepStatusWriters(host)
	}
}
