package workload

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestWhatIsReadFromAHostPod(t *testing.T) {
	owned := metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}}}
	onEast := func(reason string, conditions ...corev1.PodCondition) corev1.Pod {
		return corev1.Pod{Spec: corev1.PodSpec{NodeName: "east"}, Status: corev1.PodStatus{Reason: reason, Conditions: conditions}}
	}
	for name, c := range map[string]struct {
		pod  corev1.Pod
		want hostFacts
	}{
		"bound":                 {onEast("", corev1.PodCondition{Type: corev1.PodScheduled}), hostFacts{bound: true}},
		"named":                 {onEast(""), hostFacts{bound: true, unscheduled: true}},
		"named, under a cordon": {onEast("NodeUnschedulable", corev1.PodCondition{Type: corev1.PodScheduled}), hostFacts{bound: true, unscheduled: true}},
		"started":               {corev1.Pod{Status: corev1.PodStatus{StartTime: &metav1.Time{}}}, hostFacts{unbound: true, unjudged: true, ranOn: "east"}},
		"started on another node": {
			corev1.Pod{Spec: corev1.PodSpec{NodeName: "real"}, Status: corev1.PodStatus{StartTime: &metav1.Time{}}},
			hostFacts{boundElsewhere: true, ranOn: "real"},
		},
		"turned down by the host's scheduler": {
			corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled}}}}, hostFacts{unbound: true},
		},
		"claimed, with its record erased": {
			corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "a", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "farnode-claim/a/west"}}}},
			hostFacts{unbound: true, unjudged: true, claimedBy: "west"},
		},
		"failed":   {corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}, hostFacts{unbound: true, unjudged: true, outcome: kinds.Failed}},
		"a shadow": {corev1.Pod{Spec: corev1.PodSpec{SchedulerName: marks.ShadowScheduler}}, hostFacts{unbound: true, unjudged: true, ranOn: marks.ShadowLabel}},
		"a Job's":  {corev1.Pod{ObjectMeta: owned, Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}}, hostFacts{unbound: true, unjudged: true}},
		"a Deployment's": {
			corev1.Pod{ObjectMeta: owned, Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways}},
			hostFacts{unbound: true, unjudged: true, replacedOnFailure: true},
		},
	} {
		if got := (podKind{node: "east"}).ReadHost(&c.pod); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatIsReadFromAHostJob(t *testing.T) {
	k := resourceKind{definition: builtinRay(t)}
	for name, c := range map[string]struct {
		writer, state string
		want          hostFacts
		mayBeTaken    bool
	}{
		"new":                        {mayBeTaken: true},
		"waiting":                    {marks.Manager, "Initializing", hostFacts{hasStatus: true}, true},
		"mirrored":                   {marks.MirrorManager("east"), "Complete", hostFacts{hasStatus: true, ranOn: "east", outcome: kinds.Succeeded}, false},
		"the host's operator has it": {"kuberay", "Running", hostFacts{hasStatus: true, operator: "kuberay"}, false},
	} {
		job := &unstructured.Unstructured{Object: map[string]any{}}
		if c.state != "" {
			job.Object["status"] = map[string]any{"jobDeploymentStatus": c.state, "jobStatus": "SUCCEEDED"}
			job.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: c.writer, Subresource: "status"}})
		}
		if got := k.ReadHost(job); got != c.want || mayYetBeTaken(got) != c.mayBeTaken {
			t.Errorf("%s: got %+v, which may be taken: %t", name, got, mayYetBeTaken(got))
		}
	}
}

func builtinRay(t *testing.T) *kinds.Definition {
	all, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(all, func(d *kinds.Definition) bool { return d.Plugin == "ray" })
	if at < 0 {
		t.Fatal("there is no built-in ray")
	}
	return all[at]
}
