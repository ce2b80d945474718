package doctor

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func TestAPoolThatFallsBackToFirstComeSaysWhy(t *testing.T) {
	member := func(name, published string, conditions ...corev1.NodeCondition) corev1.Node {
		node := nodeWith(conditions...)
		node.Name, node.Annotations = name, map[string]string{marks.MemberAnnotation: published}
		return *node
	}
	east, fenced := member("east", pool.Member{}.Annotation()), member("west", pool.Member{BindsEarly: true}.Annotation())
	fences := []admissionv1.ValidatingAdmissionPolicy{
		{ObjectMeta: metav1.ObjectMeta{Name: "shared", Labels: map[string]string{marks.SharerPrefix + "a": "true", marks.SharerPrefix + "b": "true"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "helmed", Labels: install.Labels("c")}},
	}
	for want, c := range map[string]struct {
		other  corev1.Node
		fences []admissionv1.ValidatingAdmissionPolicy
	}{
		`ok: the members of "gpu" plan together: east, west`:                {member("west", "{}"), nil},
		`ok: the members of "gpu" plan together: east;`:                     {member("dead", "", unserved), nil},
		"warn: *first member to claim*published by west; fix: *watch nodes": {member("west", ""), nil},
		"warn: *first member to bind*refused a claim by west":               {fenced, nil},
		"warn: *policy helmed, shared of an earlier*; fix: *for a, b, c":    {member("west", "{}"), fences},
	} {
		expect(t, want, judgePool("gpu", []corev1.Node{east, c.other}, c.fences)...)
	}
}

func TestOnlyAnEarlierFenceOfTheNamespaceIsOld(t *testing.T) {
	plan, fence := install.Plan{Namespace: "farnode"}, shippedPolicy(t, "fence")
	if plan.IsOldFence(fence) {
		t.Error("this release's fence counts as old")
	}
	fence.Spec.Validations[0].Message = "farnode may change only the pods of its own node"
	if here, elsewhere := plan.IsOldFence(fence), (install.Plan{Namespace: "other"}).IsOldFence(fence); !here || elsewhere {
		t.Errorf("an earlier one counts in its namespace: %t, and in another: %t", here, elsewhere)
	}
}

func TestOnlyAPoolNeedsTheFinalizerForHandBacks(t *testing.T) {
	expect(t, "warn: remote.finalizer is off", judgeHandBacks("gpu", false)...)
	expect(t, "", judgeHandBacks("gpu", true)...)
	expect(t, "", judgeHandBacks("", false)...)
}
