package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestACheckThatMayNotLookSaysSoAndFailsNothing(t *testing.T) {
	expect(t, "skip: not checked: *denied", cannotLook(errForbidden)...)
	expect(t, "warn: not checked: no route", cannotLook(errNoRoute)...)
}

// podOf returns a pod in the namespace ns with a controller.
func podOf(kind, owner string) *corev1.Pod {
	owners := []metav1.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: owner + "-0", OwnerReferences: owners}}
}

func labelled(labels map[string]string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: labels}}
}
