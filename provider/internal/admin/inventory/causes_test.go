package inventory

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/marks"
)

func podFrom(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func checkCause(t *testing.T, name string, got Cause, pattern string) {
	t.Helper()
	if !regexp.MustCompile("^" + pattern + "$").MatchString(got.Text()) {
		t.Errorf("%s: got %q, want %q", name, got.Text(), pattern)
	}
}

const (
	readyContainer = "containerStatuses: [{name: c, ready: true, state: {running: {}}}]"
	markedUnready  = `status: {phase: Running, conditions: [{type: Ready, status: "False"}], ` + readyContainer + "}"
	crashLoop      = "{name: c, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}"
)

func TestAPodsStatusNamesItsTrouble(t *testing.T) {
	for pod, want := range map[string]string{
		"status: {phase: Running, " + readyContainer + "}":                                                                                  "",
		"status: {phase: Running, containerStatuses: [" + crashLoop + "]}":                                                                  `CrashLoopBackOff: container c exited with code 137 \(OOMKilled, restarts: 3\)`,
		"status: {phase: Running, containerStatuses: [{name: c, state: {running: {}}}]}":                                                    "NotReady: container c runs, but is not ready",
		"status: {phase: Running, containerStatuses: [{name: c, state: {terminated: {}}}]}":                                                 "",
		"status: {containerStatuses: [{name: c, state: {waiting: {reason: ErrImagePull, message: denied}}}]}":                               "ErrImagePull: container c: denied",
		"status: {initContainerStatuses: [" + crashLoop + "], containerStatuses: [{name: d, state: {waiting: {reason: PodInitializing}}}]}": "CrashLoopBackOff: init container c .*",
		"status: {initContainerStatuses: [{name: c, state: {running: {}}}]}":                                                                "PodInitializing: init container c has not finished",
		`status: {phase: Failed, containerStatuses: [{name: c, state: {terminated: {exitCode: 2, reason: Error, message: "a\nlast\n"}}}]}`:  `Error: container c exited with code 2 \(Error\): last`,
		"spec: {schedulingGates: [{name: example.com/queue}]}":                                                                              "SchedulingGated: .* example.com/queue",
		`status: {phase: Running, conditions: [{type: farnode.dev/New, status: "False", reason: Held, message: why}]}`:                      "Held: why",
		"metadata: {annotations: {farnode.dev/remote-node: gpu-7}}, " + markedUnready:                                                       "NodeNotReady: the remote's node gpu-7 .*",
		`metadata: {managedFields: [{manager: kube-controller-manager, fieldsV1: {"f:status": {"f:conditions": {'k:{"type":"Ready"}': {"f:status": {}}}}}}]}, ` +
			markedUnready: "Stale: the host has marked it .*",
	} {
		checkCause(t, pod, causeOfPod(podFrom(t, pod)), want)
	}
}

// writtenPod has a status that the host got at noon, from a remote whose clock is off by skew.
func writtenPod(t *testing.T, skew time.Duration) *corev1.Pod {
	t.Helper()
	return podFrom(t, fmt.Sprintf("metadata: {creationTimestamp: %q, managedFields: [{subresource: status, time: %q}]}, "+
		"status: {phase: Running, startTime: %[3]q, containerStatuses: [{name: c, ready: true, restartCount: 1, state: {running: {}}, "+
		"lastState: {terminated: {exitCode: 1, finishedAt: %[3]q}}}]}",
		noon.Add(-time.Minute).Format(time.RFC3339), noon.Format(time.RFC3339), noon.Add(skew).Format(time.RFC3339)))
}

func TestARestartAndAStartAreDatedByTheHostsClock(t *testing.T) {
	for _, skew := range []time.Duration{0, -3 * time.Hour, 3 * time.Hour} {
		pod := writtenPod(t, skew)
		for after, want := range map[time.Duration]string{
			time.Minute:   "Restarted: container c runs again, but .* exited with code 1 .*",
			2 * time.Hour: "",
		} {
			checkCause(t, fmt.Sprint(after, " later, with a skew of ", skew), newEventLog(nil, noon.Add(after)).withRecentPast(pod, causeOfPod(pod)), want)
		}
		if off := (&Workload{Pod: pod}).lastProgress().Sub(noon); off > 0 || off < -time.Minute {
			t.Errorf("with a skew of %s, its start is off by %s", skew, off)
		}
	}
}

func TestAJobHasTheTroubleOfItsWorstPod(t *testing.T) {
	job, _ := describeResource(jobOf(t, marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}, false, true))
	work := Work{Workloads: []Workload{job}}
	for name, container := range map[string]string{"a": "{name: c, state: {running: {}}}", "b": crashLoop, "c": "{name: c, ready: true}"} {
		work.Shadows = append(work.Shadows, podFrom(t, "metadata: {name: "+name+", ownerReferences: [{uid: job, controller: true}]}, "+
			"status: {phase: Running, containerStatuses: ["+container+"]}"))
	}
	work.attachShadows()
	newEventLog(nil, noon).explainAll(work.Workloads)
	checkCause(t, "the job", work.Workloads[0].Cause, `CrashLoopBackOff: pod b \(one of 2 with a reason\): container c .*`)
}

func TestAJobWhoseOperatorCanMakeNoPodWaits(t *testing.T) {
	for want, reasons := range map[string][]string{"waiting": {"FailedCreate"}, "running": {"FailedCreate", "NoShadow"}} {
		job, _ := describeResource(jobOf(t, marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}, false, true))
		var events []*corev1.Event
		for _, reason := range reasons {
			events = append(events, &corev1.Event{
				InvolvedObject: corev1.ObjectReference{UID: job.UID}, Type: corev1.EventTypeWarning, Reason: reason, Message: "why",
			})
		}
		workloads := []Workload{job}
		newEventLog(events, noon).explainAll(workloads)
		if got := fmt.Sprint(workloads[0].State); got != want {
			t.Errorf("after %v it is %s, want %s", reasons, got, want)
		}
	}
}

func TestARunningPodShowsTheWarningsThatMayStillHold(t *testing.T) {
	event := func(kind, reason string, after time.Duration) *corev1.Event {
		return &corev1.Event{
			Type: kind, Reason: reason, Message: "why", Source: corev1.EventSource{Component: marks.Manager}, LastTimestamp: metav1.NewTime(noon.Add(after)),
		}
	}
	const warning, normal = corev1.EventTypeWarning, corev1.EventTypeNormal
	for name, c := range map[string]struct {
		events []*corev1.Event
		want   string
	}{
		"a wait that is over":       {[]*corev1.Event{event(warning, "MissingReference", -time.Minute)}, ""},
		"an outage that is over":    {[]*corev1.Event{event(warning, "RemoteError", time.Minute)}, ""},
		"an unknown reason":         {[]*corev1.Event{event(warning, "Novel", time.Minute)}, `Novel: why \(9m ago\)`},
		"one that lasts":            {[]*corev1.Event{event(warning, "HostAddress", 0)}, "HostAddress: .*"},
		"taken back":                {[]*corev1.Event{event(normal, "ChangeSettled", 2*time.Minute), event(warning, "ChangeRefused", time.Minute)}, ""},
		"nor by another wait's end": {[]*corev1.Event{event(normal, "NoScheduler", 2*time.Minute), event(warning, "NoShadow", time.Minute)}, "NoShadow: .*"},
		"a lost account, mended":    {[]*corev1.Event{event(warning, "NamespaceDeleted", time.Minute)}, ""},
		"not taken back":            {[]*corev1.Event{event(normal, "Translated", 2*time.Minute), event(warning, "ChangeRefused", time.Minute)}, "ChangeRefused: .*"},
	} {
		pod := podFor("east", "east", corev1.PodRunning)
		pod.Status.StartTime = &metav1.Time{Time: noon}
		pod.Annotations = map[string]string{marks.RecordAnnotation: marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}.String()}
		workloads := []Workload{describePod(pod)}
		workloads[0].reachableSince = noon.Add(5 * time.Minute)
		newEventLog(c.events, noon.Add(10*time.Minute)).explainAll(workloads)
		checkCause(t, name, workloads[0].Cause, c.want)
	}
}

func TestWithoutNodesAPodTellsWhetherItIsForwarded(t *testing.T) {
	var pods []*corev1.Pod
	for _, text := range []string{
		"metadata: {name: selects}, spec: {nodeSelector: {farnode.dev/pool: p}}",
		`metadata: {name: recorded, annotations: {farnode.dev/record: '{"uid":"","node":"east"}'}}, spec: {nodeName: east}`,
		"metadata: {name: beside}, spec: {nodeName: east}",
		"metadata: {name: tolerates}, spec: {nodeName: real, tolerations: [{key: virtual-kubelet.io/provider, operator: Exists}]}",
		"metadata: {name: pending}",
		"metadata: {name: warned}",
	} {
		pods = append(pods, podFrom(t, text))
	}
	if got := fmt.Sprint(declaredAmong(pods, func(o metav1.Object) bool { return o.GetName() == "warned" }).Workloads); got != "[Pod /selects Pod /recorded Pod /beside Pod /warned]" {
		t.Errorf("got %s", got)
	}
}
