package inventory

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

func cpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// podFor returns a pod of one CPU that selects a node.
func podFor(selected, boundTo string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}, Spec: corev1.PodSpec{
		NodeName:     boundTo,
		NodeSelector: map[string]string{marks.ClusterLabel: selected},
		Containers:   []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: cpus("1")}}},
	}}
}

func shadowIn(phase corev1.PodPhase) *corev1.Pod {
	shadow := podFor("east", "east", phase)
	shadow.Spec.SchedulerName = marks.ShadowScheduler
	shadow.Annotations = map[string]string{marks.ResourcesAnnotation: `{"main":{"requests":{"cpu":"2"}}}`}
	return shadow
}

// claimedBy returns a pod with no node that selects east, and that a node has claimed.
func claimedBy(node string) *corev1.Pod {
	pod := podFor("east", "", corev1.PodPending)
	pod.Annotations = map[string]string{marks.RecordAnnotation: marks.Record{Node: node}.String()}
	return pod
}

func TestANodesWorkIsWhatItHasAndWhatStillAsksForIt(t *testing.T) {
	type counts struct{ workloads, unfinished, shadows int }
	charge := podFor("east", "", corev1.PodPending)
	charge.Spec.SchedulerName = marks.QuotaScheduler
	for name, c := range map[string]struct {
		bound, unbound []*corev1.Pod
		want           counts
	}{
		"running":          {bound: []*corev1.Pod{podFor("east", "east", corev1.PodRunning)}, want: counts{1, 1, 0}},
		"ended":            {bound: []*corev1.Pod{podFor("east", "east", corev1.PodFailed)}, want: counts{1, 0, 0}},
		"a shadow":         {bound: []*corev1.Pod{shadowIn(corev1.PodRunning)}, want: counts{0, 0, 1}},
		"not taken yet":    {unbound: []*corev1.Pod{podFor("east", "", corev1.PodPending)}, want: counts{1, 0, 0}},
		"ended unbound":    {unbound: []*corev1.Pod{podFor("east", "", corev1.PodFailed)}},
		"for another node": {unbound: []*corev1.Pod{podFor("west", "", corev1.PodPending)}},
		"claimed":          {unbound: []*corev1.Pod{claimedBy("east")}, want: counts{1, 1, 0}},
		"another's claim":  {unbound: []*corev1.Pod{claimedBy("west")}},
		"a quota's charge": {unbound: []*corev1.Pod{charge}},
	} {
		work := workAmong(&config.Config{NodeName: "east"}, c.bound, c.unbound)
		if got := (counts{len(work.Workloads), len(work.Unfinished()), len(work.Shadows)}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestANodeIsNotChargedForAPodThatAnotherRuns(t *testing.T) {
	for holder, want := range map[string]string{"": "1", "east": "1", "west": "0"} {
		pod := claimedBy(holder)
		pod.Spec.NodeName = "east"
		work := workAmong(&config.Config{NodeName: "east"}, []*corev1.Pod{pod}, nil)
		if len(work.Unfinished()) != 1 {
			t.Errorf("held by %q: it would not be lost with the node", holder)
		}
		if reserved := work.runBy("east").usage(&corev1.Node{}).Reserved; reserved.Cpu().String() != want {
			t.Errorf("held by %q: %s are reserved, want %s", holder, reserved.Cpu(), want)
		}
	}
}

func TestWhatIsFreeIsTheLessOfCapacityAndAllocatable(t *testing.T) {
	work := Work{
		Workloads: []Workload{describePod(podFor("east", "east", corev1.PodRunning))},
		Shadows:   []*corev1.Pod{shadowIn(corev1.PodRunning), shadowIn(corev1.PodSucceeded)},
	}
	for _, c := range []struct{ capacity, allocatable, free string }{{"8", "8", "5"}, {"8", "4", "3"}, {"2", "2", "0"}} {
		node := &corev1.Node{Status: corev1.NodeStatus{Capacity: cpus(c.capacity)}}
		node.Annotations = map[string]string{marks.AllocatableAnnotation: `{"cpu": "` + c.allocatable + `"}`}
		u := work.usage(node)
		used, free := u.Used, u.Free
		if used.Cpu().String() != "3" || free.Cpu().String() != c.free || len(free) != 1 {
			t.Errorf("%+v: %s are used, and %v free", c, used.Cpu(), free)
		}
	}
}

func TestARenamedResourceIsUsedAndFreeUnderTheRemotesName(t *testing.T) {
	pod, shadow := podFor("east", "east", corev1.PodRunning), shadowIn(corev1.PodRunning)
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"host.io/gpu": resource.MustParse("1")}
	shadow.Annotations[marks.ResourcesAnnotation] = `{"main":{"requests":{"remote.io/gpu":"2"}}}`
	work := Work{Workloads: []Workload{describePod(pod)}, Shadows: []*corev1.Pod{shadow}, renames: pool.Renames{"host.io/gpu": "remote.io/gpu"}}
	for _, offered := range []corev1.ResourceName{"host.io/gpu", "remote.io/gpu"} {
		node := &corev1.Node{Status: corev1.NodeStatus{Capacity: corev1.ResourceList{offered: resource.MustParse("8")}}}
		node.Annotations = map[string]string{marks.AllocatableAnnotation: `{"` + string(offered) + `": "8"}`}
		u := work.usage(node)
		used, free := u.Used, u.Free
		if got := pool.AmountsOf(used).String() + "; " + pool.AmountsOf(free).String(); got != "pods=2, remote.io/gpu=3; remote.io/gpu=5" {
			t.Errorf("with a capacity in %s: got %s", offered, got)
		}
	}
}

func TestAWorkloadIsExplainedByItsStatusOrElseByAWarning(t *testing.T) {
	const waiting, failed = translate.StateWaiting, translate.StateFailed
	for name, c := range map[string]struct {
		workload       Workload
		warnedBy, want string
	}{
		"the scheduler's words":  {Workload{State: waiting, Cause: Cause{Reason: "Unschedulable"}}, "scheduler", "NotTaken"},
		"refused by farnode":     {Workload{State: waiting}, marks.Manager, "Warned"},
		"a status that says why": {Workload{State: waiting, Taken: true, Cause: Cause{Reason: "Own", Message: "a"}}, marks.Manager, "Own"},
		"anybody's warning":      {Workload{State: waiting, Taken: true}, "kubelet", "Warned"},
		"failed by farnode":      {Workload{State: failed, Taken: true}, marks.Manager, "Warned"},
		"failed by itself":       {Workload{State: failed, Taken: true}, "kubelet", "Failed"},
		"no copy yet":            {Workload{State: waiting, Taken: true}, "", "Forwarding"},
		"a copy":                 {Workload{State: waiting, Taken: true, Copy: marks.Copy{UID: "a"}}, "", "Forwarded"},
	} {
		var warnings []*corev1.Event
		if c.warnedBy != "" {
			warnings = append(warnings, &corev1.Event{Reason: "Warned", Source: corev1.EventSource{Component: c.warnedBy}})
		}
		workloads := []Workload{c.workload}
		newEventLog(warnings, noon).explainAll(workloads)
		if got := workloads[0].Reason; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASummaryNamesEachProblemOfANode(t *testing.T) {
	const yes, no, unknown = corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown
	for want, c := range map[string]struct {
		ready, reachable, kubeletAPI corev1.ConditionStatus
		cordoned                     bool
	}{
		"": {yes, yes, yes, false},
		"no farnode serves the node; the node is cordoned": {unknown, no, no, true},
		"no route; no certificate; the node is cordoned":   {yes, no, no, true},
		"the node is cordoned":                             {yes, yes, yes, true},
		"no certificate":                                   {yes, yes, no, false},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: c.cordoned}}
		node.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: c.ready},
			{Type: marks.RemoteReachable, Status: c.reachable, Message: "no route"},
			{Type: marks.KubeletAPIReady, Status: c.kubeletAPI, Message: "no certificate"},
		}
		if got := summarize(node).Problem; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatWaitsIsNotUsed(t *testing.T) {
	refused := podFor("east", "east", corev1.PodPending)
	refused.Status.Reason = "RemoteRefused"
	work := Work{Shadows: []*corev1.Pod{shadowIn(corev1.PodRunning), shadowIn(corev1.PodPending)}}
	for _, pod := range []*corev1.Pod{podFor("east", "east", corev1.PodRunning), podFor("east", "east", corev1.PodPending), refused} {
		work.Workloads = append(work.Workloads, describePod(pod))
	}
	if u := work.usage(&corev1.Node{}); u.Used.Cpu().String() != "3" || u.Reserved.Cpu().String() != "3" {
		t.Errorf("%s are used and %s reserved, want 3 of each", u.Used.Cpu(), u.Reserved.Cpu())
	}
}

func TestAnyConditionThatIsFalseIsANodesProblem(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue}, {Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
		{Type: "NewInALaterRelease", Status: corev1.ConditionFalse, Message: "broken"},
	}}}
	if got := summarize(node).Problem; got != "broken" {
		t.Errorf("got %q", got)
	}
}
