package pool

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

func list(pairs ...string) corev1.ResourceList {
	amounts := corev1.ResourceList{}
	for pair := range slices.Chunk(pairs, 2) {
		amounts[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return amounts
}

func TestAJobDemandsAllItsReplicas(t *testing.T) {
	worker := corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
		Requests: list("cpu", "500m", string(gpu), "2"), Limits: list("cpu", "1", string(gpu), "2"),
	}}}}
	got := JobDemand([]translate.PodSet{{Count: 1}, {Count: 3, Spec: worker}, {Count: -1, Spec: worker}})
	if want := (Amounts{"cpu": 1500, "limits.cpu": 3000, gpu: 6, "pods": 4}); !maps.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
	if got := JobDemand([]translate.PodSet{{Count: math.MaxInt64, Spec: worker}, {Count: math.MaxInt64, Spec: worker}}); got[gpu] != maxAmount {
		t.Errorf("an absurd count gives %d", got[gpu])
	}
}

func TestAQuotaCountsNothingTwice(t *testing.T) {
	quota := func(hard, used corev1.ResourceList) *corev1.ResourceQuota {
		return &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: hard}, Status: corev1.ResourceQuotaStatus{Used: used}}
	}
	scoped := quota(list("pods", "1"), nil)
	scoped.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}
	// A stranger uses 1 GPU. A job has been given 4, and has pods for 2 of them so far.
	limits := QuotaLimits([]*corev1.ResourceQuota{
		quota(list("requests."+string(gpu), "8", "limits.cpu", "2", "secrets", "1"), list("requests."+string(gpu), "3")),
		quota(list("requests."+string(gpu), "16"), nil), scoped,
	}, Usage{Taken: Amounts{gpu: 4, "limits.cpu": 500}, Present: Amounts{gpu: 2}})
	want := []Limit{
		{Resource: "limits.cpu", Origin: placement.FromQuota, Total: 2000, Usable: 2000, Free: 1500},
		{Resource: gpu, Origin: placement.FromQuota, Total: 8, Usable: 7, Free: 3},
	}
	if !slices.Equal(limits, want) {
		t.Errorf("got %+v", limits)
	}
}

func TestTheSumOfNodesCountsOnlyWhereNothingElseLimits(t *testing.T) {
	room := Room{"": {{Resource: gpu, Origin: placement.FromNodes}}, "team": {{Resource: gpu, Origin: placement.FromQuota}}}
	for namespace, want := range map[string]placement.Origin{"team": placement.FromQuota, "other": placement.FromNodes} {
		if got := room.In(namespace); len(got) != 1 || got[0].Origin != want {
			t.Errorf("%s: got %v", namespace, got)
		}
	}
}

func nodeOf(name, annotation string, ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{marks.MemberAnnotation: annotation}},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: ready}, {Type: marks.RemoteReachable, Status: corev1.ConditionTrue},
		}},
	}
}

func TestMembersPlanTogetherOnlyIfAllCan(t *testing.T) {
	east := member("east", 1, 4, preferred)
	if got, _ := MemberOf(nodeOf("east", east.Annotation(), corev1.ConditionTrue)); !reflect.DeepEqual(got, east) {
		t.Errorf("a member reads back as %+v", got)
	}
	for name, c := range map[string]struct {
		west       *corev1.Node
		jobs, pods bool
	}{
		"both publish":             {nodeOf("west", "{}", corev1.ConditionTrue), true, true},
		"one is an older release":  {nodeOf("west", "", corev1.ConditionTrue), false, false},
		"which nothing serves":     {nodeOf("west", "", corev1.ConditionUnknown), true, true},
		"one has met an old fence": {nodeOf("west", `{"bindsEarly":true}`, corev1.ConditionTrue), true, false},
	} {
		p := Of("gpu", []*corev1.Node{c.west, nodeOf("east", east.Annotation(), corev1.ConditionTrue)})
		if p.PlacesJobs != c.jobs || p.PlacesPods != c.pods {
			t.Errorf("%s: got %t and %t", name, p.PlacesJobs, p.PlacesPods)
		}
	}
}

func TestOnlyLabelsWithFewValuesArePublished(t *testing.T) {
	var nodes []*corev1.Node
	for i := range 2 * maxLabelValues {
		node := nodeOf("", "", corev1.ConditionTrue)
		node.Labels, node.Status.Allocatable = map[string]string{"host": fmt.Sprint(i), "zone": fmt.Sprint(i % 2)}, list(string(gpu), "1")
		nodes = append(nodes, node)
	}
	nodes[0].Spec.Unschedulable = true
	want := Machines{Allocatable: Amounts{gpu: 2*maxLabelValues - 1}, Largest: Amounts{gpu: 1}, Labels: map[string][]string{"zone": {"0", "1"}}}
	if got := MachinesOf(nodes); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAJobHasTheHighestPriorityThatItNames(t *testing.T) {
	class := func(name string, value int32, isDefault bool) *schedulingv1.PriorityClass {
		return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, GlobalDefault: isDefault}
	}
	classes := []*schedulingv1.PriorityClass{class("low", -5, false), class("usual", 1, true), class("high", 9, false)}
	for want, names := range map[int32][]string{9: {"low", "high"}, -5: {"low"}, 1: nil} {
		if got := priorityOf(names, classes); got != want {
			t.Errorf("%q: got %d", names, got)
		}
	}
}

func TestOnlyAPodThatNoRealNodeCanGetIsBoundLate(t *testing.T) {
	for name, c := range map[string]struct {
		request Request
		want    bool
	}{
		"it selects the pool":    {pod("p", 0), true},
		"and a member":           {pod("p", 0, selecting(marks.ClusterLabel, "east")), false},
		"it selects two members": {pod("p", 0, noSelector, requiring(marks.ClusterLabel+" In east west")), true},
		"or else a real node":    {pod("p", 0, noSelector, requiring(marks.PoolLabel+" In gpu", "disk In ssd")), false},
		"it selects nothing":     {pod("p", 0, noSelector), false},
	} {
		if got := MayBindLate(&corev1.Pod{Spec: *c.request.Specs[0]}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestADeviceThatNoNodeHasIsTakenByTheJobThatWaitsForIt(t *testing.T) {
	got := Machines{Allocatable: Amounts{"cpu": 1}}.Limits(Usage{Taken: Amounts{gpu: 8, "limits.cpu": 1}})
	if len(got) != 2 || got[1] != (Limit{Resource: gpu, Origin: placement.FromNodes, Free: -8}) {
		t.Errorf("got %+v", got)
	}
}
