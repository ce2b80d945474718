package inventory

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/plugins/catalog"
	"github.com/farnode/farnode/provider/internal/translate"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// jobOf returns a TFJob of three workers with a CPU each. With mirrored, east has written its status.
func jobOf(t *testing.T, record marks.Record, suspend, mirrored bool) (*kinds.Definition, *unstructured.Unstructured) {
	t.Helper()
	builtin, err := catalog.Load(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	job := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {uid: job}, status: {startTime: x},
  spec: {runPolicy: {suspend: %v}, tfReplicaSpecs: {Worker: {replicas: 3,
  template: {spec: {containers: [{name: tensorflow, resources: {requests: {cpu: 1}}}]}}}}}}`, suspend), job); err != nil {
		t.Fatal(err)
	}
	record.UID = "job"
	job.SetAnnotations(map[string]string{marks.RecordAnnotation: record.String()})
	if mirrored {
		job.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: marks.MirrorManager("east"), Subresource: "status"}})
	}
	return builtin.Definitions([]string{"tensorflow"})[0], job
}

func TestAJobThatWasHandedBackIsNotItsFormerNodes(t *testing.T) {
	for want, record := range map[string]marks.Record{
		"east running": {}, "west running": {Node: "west"}, " waiting": marks.Record{Node: "east"}.Released("copy"),
	} {
		if w, owner := describeResource(jobOf(t, record, false, true)); owner+" "+string(w.State) != want {
			t.Errorf("got %s %s, want %s", owner, w.State, want)
		}
	}
}

func TestAJobUsesItsWholeDemandFromItsTurnOn(t *testing.T) {
	claimed := marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}
	for name, c := range map[string]struct {
		record    marks.Record
		suspended bool
		// Each shadow takes two CPUs.
		shadows int
		want    string
	}{
		"not claimed":           {want: "0 8"},
		"with no pod yet":       {record: claimed, want: "3 5"},
		"with some of its pods": {record: claimed, shadows: 1, want: "3 5"},
		"scaled up":             {record: claimed, shadows: 3, want: "6 2"},
		"suspended":             {record: claimed, suspended: true, want: "0 8"},
		"suspended, and ending": {record: claimed, suspended: true, shadows: 1, want: "2 6"},
	} {
		job, _ := describeResource(jobOf(t, c.record, c.suspended, c.record.HasCopy()))
		work := Work{Workloads: []Workload{job}}
		for range c.shadows {
			shadow := shadowIn(corev1.PodRunning)
			shadow.OwnerReferences = []metav1.OwnerReference{{UID: job.UID, Controller: new(true)}}
			work.Shadows = append(work.Shadows, shadow)
		}
		node := &corev1.Node{Status: corev1.NodeStatus{Capacity: cpus("8")}}
		node.Annotations = map[string]string{marks.AllocatableAnnotation: `{"cpu": "8"}`}
		if u := work.usage(node); fmt.Sprint(u.Used.Cpu(), u.Free.Cpu()) != c.want {
			t.Errorf("%s: %s are used and %s free, want %s", name, u.Used.Cpu(), u.Free.Cpu(), c.want)
		}
	}
}

func TestAResumedJobIsInLineUntilItsCopyResumes(t *testing.T) {
	copied := marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}
	moved, uncopied := marks.Record{Node: "west", Copy: copied.Copy}, marks.Record{Node: "east", Suspended: true}
	for name, c := range map[string]struct {
		record  marks.Record
		suspend bool
		// condition is the status of its condition Suspended.
		condition, warnedBy, want string
	}{
		"held back":             {copied, false, "True", marks.Manager, "true waiting HostQuotaFull 0"},
		"its event has expired": {copied, false, "True", "", "true waiting Resuming 0"},
		"another's warning":     {copied, false, "True", "kueue", "true waiting Resuming 0"},
		"resumed on the remote": {copied, false, "False", "", "false running  3"},
		"still suspended":       {copied, true, "True", "", "false waiting Suspended 0"},
		"a former node's word":  {moved, false, "True", "", "false running  3"},
		"with no copy":          {uncopied, false, "", marks.Manager, "true waiting HostQuotaFull 0"},
		"suspended, no copy":    {uncopied, true, "", "", "false waiting Suspended 0"},
	} {
		d, object := jobOf(t, c.record, c.suspend, c.record.HasCopy())
		object.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Suspended", "status": c.condition}}}
		job, _ := describeResource(d, object)
		work := Work{Workloads: []Workload{job}}
		work.noteTakenInLine()
		var warnings []*corev1.Event
		if c.warnedBy != "" {
			warnings = append(warnings, &corev1.Event{
				InvolvedObject: corev1.ObjectReference{UID: job.UID}, Source: corev1.EventSource{Component: c.warnedBy}, Reason: "HostQuotaFull",
			})
		}
		newEventLog(warnings, noon).explainAll(work.Workloads)
		used := work.usage(&corev1.Node{}).Used
		job = work.Workloads[0]
		if got := fmt.Sprintf("%v %s %s %s", job.waitsForTurn(), job.State, job.Reason, used.Cpu()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// memberNode is a served Node of the pool p. It publishes nothing for nil.
func memberNode(name string, published *pool.Member) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue}, {Type: marks.RemoteReachable, Status: corev1.ConditionTrue},
	}}}
	if published != nil {
		published.Labels = translate.NodeLabels{marks.ClusterLabel: name, marks.PoolLabel: "p"}
		node.Annotations = map[string]string{marks.MemberAnnotation: published.Annotation()}
	}
	return node
}

func cpuLimit(origin placement.Origin, total, free int64) pool.Limit {
	return pool.Limit{Resource: "cpu", Origin: origin, Total: total * 1000, Usable: total * 1000, Free: free * 1000}
}

func TestAMemberShowsItsStateAndItsTightestRoom(t *testing.T) {
	room := pool.Room{
		"":     {cpuLimit(placement.FromQuota, 4, -1), cpuLimit(placement.FromConfig, 8, 3)},
		"team": {cpuLimit(placement.FromQuota, 2, 2)},
	}
	for want, edit := range map[string]func(*corev1.Node){
		"takes work 1/0 2":                   func(*corev1.Node) {},
		"is cordoned 1/0 2":                  func(n *corev1.Node) { n.Spec.Unschedulable = true },
		"has the taint a:NoSchedule 1/0 2":   func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "a", Effect: "NoSchedule"}} },
		"takes work 1/7 0":                   func(n *corev1.Node) { n.Annotations = nil },
		"is not served by any farnode 1/7 0": func(n *corev1.Node) { n.Status.Conditions = nil },
	} {
		node := memberNode("east", &pool.Member{Room: room})
		edit(node)
		m := describeMember(node, Cluster{Usage: Usage{Used: cpus("1"), Free: cpus("7")}})
		ofTeam := m.Namespaces["team"].Free
		if got := fmt.Sprintf("%s %s/%s %s", m.State, m.Used.Cpu(), m.Free.Cpu(), ofTeam.Cpu()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPoolSaysWhoKeepsItFromPlanning(t *testing.T) {
	for want, west := range map[string]*pool.Member{"": {}, "published by west": nil, "policies hold for west": {BindsEarly: true}} {
		got := firstCome([]*corev1.Node{memberNode("east", &pool.Member{}), memberNode("west", west)})
		if !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPoolListsEachWaiterOnceAndInOrder(t *testing.T) {
	waiter := func(name string, priority int32, age time.Duration, edit func(*corev1.Pod)) Workload {
		pod := podFor("", "", corev1.PodPending)
		pod.Name, pod.UID, pod.CreationTimestamp = name, types.UID(name), metav1.NewTime(noon.Add(-age))
		pod.Spec.Priority, pod.Spec.NodeSelector = &priority, map[string]string{marks.PoolLabel: "p"}
		edit(pod)
		return describePod(pod)
	}
	plain := func(*corev1.Pod) {}
	shared := []Workload{
		waiter("young", 0, time.Minute, plain),
		waiter("urgent", 9, time.Second, plain),
		waiter("gated", 0, 0, func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }),
		waiter("deleted", 0, 0, func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: noon} }),
		waiter("huge", 0, time.Hour, func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = cpus("9") }),
	}
	claim := waiter("claimed", 0, 0, func(p *corev1.Pod) {
		p.Annotations, p.Status.Reason = map[string]string{marks.RecordAnnotation: marks.Record{UID: p.UID, Node: "west"}.String()}, "NoRoom"
	})
	named := waiter("named", 0, 0, func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{marks.ClusterLabel: "east"} })
	runs := waiter("runs", 0, 0, func(p *corev1.Pod) { p.Spec.NodeName, p.Status.Phase = "west", corev1.PodRunning })
	full := pool.Room{"": {cpuLimit(placement.FromConfig, 2, 0)}}
	east, west := memberNode("east", &pool.Member{Room: full}), memberNode("west", &pool.Member{Room: full})
	waiting, claimed := unstarted([]Surveyed{
		{Node: east, Workloads: append([]Workload{named}, shared...)}, {Node: west, Workloads: append([]Workload{claim, runs}, shared...)},
	}, shared)
	var got []string
	for _, workloads := range [][]Workload{waiting, claimed} {
		newEventLog(nil, noon).explainAll(workloads)
		for _, w := range (priorities{}).order(workloads) {
			w.explainByPool(pool.Of("p", []*corev1.Node{east, west}))
			got = append(got, w.Name+":"+w.Member+":"+w.Reason)
		}
	}
	if want := "[urgent::NoRoom huge::NoMember young::NoRoom named:east:NotTaken claimed:west:Forwarding]"; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
