package translate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

func TestWhatKeepsAPodFromTheRemotesSchedulerIsNamed(t *testing.T) {
	const wasGated = `status: {conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}`
	for pod, want := range map[string]struct {
		reason fault.Reason
		words  string
	}{
		`{spec: {schedulingGates: [{name: farnode.dev/unrecorded}, {name: example.com/a}]}}`: {},
		`{spec: {nodeName: a}}`: {},
		`{status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}}`: {},
		`{spec: {schedulingGates: [{name: example.com/a}]}, status: {phase: Failed}}`:            {},
		`{spec: {schedulingGates: [{name: example.com/a}]}}`:                                     {fault.SchedulingGated, `"example.com/a", which the controller`},
		`{spec: {schedulingGates: [{name: kueue.x-k8s.io/topology}]}}`:                           {fault.SchedulingGated, "has chosen nodes"},
		`{metadata: {labels: {kueue.x-k8s.io/queue-name: gpu}}, spec: {schedulingGates: [{name: kueue.x-k8s.io/admission}]}}`: {
			fault.SchedulingGated, `the LocalQueue "gpu" admits it`,
		},
		`{spec: {schedulerName: volcano}}`: {fault.NoScheduler, `"volcano"`},
		`{` + wasGated + `}`:               {fault.NoScheduler, `"default-scheduler"`},
	} {
		remote := fromYAML[corev1.Pod](t, pod)
		Slim(remote)
		if hold, isHeld := PodHold(remote); isHeld != (want.reason != "") || hold.Reason != want.reason || !strings.Contains(hold.Why, want.words) {
			t.Errorf("%s: got %+v", pod, hold)
		}
	}
}

func TestAHostPodShowsTheRemotesGateUntilThatIsLifted(t *testing.T) {
	r, remote := eastRules(), podWith(t, `{schedulingGates: [{name: example.com/a}]}`)
	gated := r.Mirrored(&corev1.Pod{}, remote)
	checkSame(t, "the reason", condition(&gated.Status, corev1.PodScheduled).Reason, corev1.PodReasonSchedulingGated)
	remote.Spec.SchedulingGates = nil
	checkSame(t, "afterwards", condition(&r.Mirrored(gated, remote).Status, corev1.PodScheduled).Status, corev1.ConditionTrue)
}

func TestAJobIsHeldOnlyIfTheRemoteAloneSuspendsIt(t *testing.T) {
	runs, suspended := payloadWith(t, "{runPolicy: {suspend: false}}"), payloadWith(t, "{runPolicy: {suspend: true}}")
	_, byRemote := JobHold(runs, suspended)
	_, byHost := JobHold(suspended, suspended)
	_, byNobody := JobHold(runs, runs)
	checkSame(t, "the holds", []bool{byRemote, byHost, byNobody}, []bool{true, false, false})
}
