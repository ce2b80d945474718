package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestADeletionIsObservedOnlyOnceTheCopyHasIt(t *testing.T) {
	r, host := eastRules(), podWith(t, `{containers: [{name: c}]}`)
	copied := must(r.Pod(host)).Object
	host.Generation, host.Status.ObservedGeneration, host.DeletionTimestamp = 3, 2, new(metav1.Now())
	copied.Generation, copied.Status.ObservedGeneration = 7, 7
	checkSame(t, "before", r.Mirrored(host, copied).Status.ObservedGeneration, 2)
	copied.Generation, copied.Status.ObservedGeneration, copied.DeletionTimestamp = 8, 8, host.DeletionTimestamp
	checkSame(t, "after", r.Mirrored(host, copied).Status.ObservedGeneration, 3)
}

func TestContainerStatusesAreThoseOfTheHostsContainersAndNeverLeaveAFinalEnd(t *testing.T) {
	const ended, running = "{name: main, state: {terminated: {exitCode: 1}}}", "{name: main, state: {running: {}}}"
	remote := fromYAML[corev1.Pod](t, "status: {containerStatuses: [{name: injected}, "+running+"]}")
	for policy, want := range map[string]string{"Never": ended, "Always": running} {
		host := podWith(t, "{restartPolicy: "+policy+", containers: [{name: main}]}")
		host.Status.ContainerStatuses = *fromYAML[[]corev1.ContainerStatus](t, "["+ended+"]")
		checkSame(t, policy, eastRules().Mirrored(host, remote).Status.ContainerStatuses, *fromYAML[[]corev1.ContainerStatus](t, "["+want+"]"))
	}
}

func TestThePodsAddressIsShownOnlyIfTheHostHasARouteToIt(t *testing.T) {
	for routed, want := range map[bool]string{true: "10.0.0.1", false: ""} {
		r := eastRules()
		r.Config.Remote.Routed = routed
		got := r.Mirrored(podWith(t, "{}"), fromYAML[corev1.Pod](t, "status: {podIP: 10.0.0.1}"))
		checkSame(t, "addresses", []string{got.Status.PodIP, got.Annotations[marks.PodIPAnnotation]}, []string{want, "10.0.0.1"})
	}
}

func TestOnlyBeingGatedOrBoundIsNoNews(t *testing.T) {
	for status, want := range map[string]bool{
		`{phase: Pending, conditions: [{type: PodScheduled, status: "True"}]}`:                           true,
		`{phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]}`: true,
		`{phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`:   false,
		`{phase: Pending, conditions: [{type: Initialized, status: "True"}]}`:                            false,
		`{phase: Pending, containerStatuses: [{name: a}]}`:                                               false,
		`{phase: Pending, reason: A}`: false,
		`{phase: Failed}`:             false,
	} {
		checkSame(t, status, HasNoNews(fromYAML[corev1.Pod](t, "status: "+status)), want)
	}
}

func TestTheRemotesNodeIsShownOnlyOnAPodOfThisNode(t *testing.T) {
	for boundTo, want := range map[string]string{"east": "gpu-7", "west": "", "": ""} {
		got := eastRules().Mirrored(podWith(t, `{nodeName: "`+boundTo+`"}`), podWith(t, "{nodeName: gpu-7}"))
		checkSame(t, "bound to "+boundTo, got.Annotations[marks.RemoteNodeAnnotation], want)
	}
}

func TestTheRemotesNodeIsWorthAWriteOnlyOnARunningPod(t *testing.T) {
	for phase, want := range map[corev1.PodPhase]bool{corev1.PodPending: true, corev1.PodRunning: false, corev1.PodSucceeded: true} {
		remote := &corev1.Pod{Status: corev1.PodStatus{Phase: phase}}
		before := eastRules().Mirrored(podWith(t, "{nodeName: east}"), remote)
		remote.Spec.NodeName = "gpu-7"
		checkSame(t, string(phase), SamePodStatus(before, eastRules().Mirrored(before, remote)), want)
	}
}
