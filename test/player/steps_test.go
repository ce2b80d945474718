package player

import (
	"encoding/json"
	"testing"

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
		{"a running pod that gets SIGTERM", Copy{Object: deleted(30), Resource: pods, Bound: true, Running: true}, succeed},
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
	}{{direct: false, precondition: "7"}, {direct: true, conditions: 5}} {
		pod := Copy{Object: &metav1.ObjectMeta{ResourceVersion: "7"}, Resource: pods, Container: "main", Script: Script{Direct: c.direct}}
		patch, err := statusPatch(pod, corev1.PodSucceeded, 0)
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
