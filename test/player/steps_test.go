package player

import (
	"encoding/json"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	pods   = schema.GroupVersionResource{Resource: "pods"}
	tfJobs = schema.GroupVersionResource{Resource: "tfjobs"}
)

func TestEachStateOfACopyHasItsNextStep(t *testing.T) {
	live := &metav1.ObjectMeta{}
	deleted := func(grace int64) metav1.Object {
		return &metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now()), DeletionGracePeriodSeconds: &grace}
	}
	for _, c := range []struct {
		name string
		copy Copy
		want step
	}{
		{"a new pod", Copy{Object: live, Resource: pods}, bind},
		{"a bound pod", Copy{Object: live, Resource: pods, Bound: true}, start},
		{"a new job", Copy{Object: live, Resource: tfJobs}, start},
		{"a running job", Copy{Object: live, Resource: tfJobs, Running: true}, endWhenDue},
		{"an ended job", Copy{Object: live, Resource: tfJobs, Ended: true}, nothing},
		{"an ended job with a TTL", Copy{Object: live, Resource: tfJobs, Ended: true, Script: Script{TTL: true}}, remove},
		{"a running pod that gets SIGTERM", Copy{Object: deleted(30), Resource: pods, Bound: true, Running: true}, terminate},
		{"a running pod that is deleted by force", Copy{Object: deleted(0), Resource: pods, Bound: true, Running: true}, terminate},
		{"a bound pod that is deleted before its start", Copy{Object: deleted(30), Resource: pods, Bound: true}, failUnstarted},
		{"a pod that no kubelet has", Copy{Object: deleted(0), Resource: pods}, nothing},
		{"a pod that has stopped within its grace", Copy{Object: deleted(30), Resource: pods, Bound: true, Ended: true}, removeNow},
		{"a job that only a finalizer holds", Copy{Object: deleted(0), Resource: tfJobs, Running: true}, nothing},
		{"a direct pod that ends", Copy{Object: live, Resource: pods, Script: Script{Direct: true}}, succeed},
		{"a direct pod that runs", Copy{Object: live, Resource: pods, Script: Script{Direct: true, Runs: Forever}}, bindAndStart},
	} {
		if got := next(c.copy); got != c.want {
			t.Errorf("the next step of %s is %q, want %q", c.name, got, c.want)
		}
	}
}

func TestOnlyADirectScriptWritesAWholeStatusWithNoPrecondition(t *testing.T) {
	for _, c := range []struct {
		direct       bool
		precondition string
		conditions   int
	}{{direct: false, precondition: "7", conditions: 2}, {direct: true, conditions: 5}} {
		pod := Copy{Object: &metav1.ObjectMeta{ResourceVersion: "7"}, Resource: pods, Container: "main", Script: Script{Direct: c.direct}}
		patch, err := statusPatch(pod, exited(0, "ended"))
		if err != nil {
			t.Fatal(err)
		}
		var got corev1.Pod
		if err := json.Unmarshal(patch, &got); err != nil {
			t.Fatalf("%v in %s", err, patch)
		}
		if got.ResourceVersion != c.precondition || len(got.Status.Conditions) != c.conditions {
			t.Errorf("want the precondition %q and %d conditions in %s", c.precondition, c.conditions, patch)
		}
		if container := got.Status.ContainerStatuses[0]; container.Name != "main" || container.State.Terminated == nil {
			t.Errorf("the container main has not ended in %s", patch)
		}
	}
}

func TestAContainerRunsOnAfterSIGTERMForAsLongAsItsGraceAllows(t *testing.T) {
	script, signalled := Script{Stops: 5 * time.Second, StopCode: 75}, time.Unix(0, 0)
	for name, c := range map[string]struct {
		// graces are those of the deletions, which come a second apart.
		graces []int64
		after  time.Duration
		code   int32
	}{
		"a grace that is enough":     {[]int64{30}, 5 * time.Second, 75},
		"a grace that is not":        {[]int64{3}, 3 * time.Second, killedCode},
		"no grace":                   {[]int64{0}, 2 * time.Second, killedCode},
		"a grace that is cut":        {[]int64{30, 0}, 3 * time.Second, killedCode},
		"a grace that is seen again": {[]int64{3, 3}, 3 * time.Second, killedCode},
	} {
		stopping := termination{exitsAt: signalled.Add(script.Stops)}
		for i, grace := range c.graces {
			stopping = stopping.withGrace(signalled.Add(time.Duration(i)*time.Second), grace)
		}
		if at, end := stopping.end(script); at.Sub(signalled) != c.after || end.exitCode != c.code {
			t.Errorf("%s: it exits %d after %s, want %d after %s", name, end.exitCode, at.Sub(signalled), c.code, c.after)
		}
	}
}
