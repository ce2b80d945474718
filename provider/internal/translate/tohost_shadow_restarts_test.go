package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestAShadowHasNoRestartPolicyThatAnOlderHostRefuses(t *testing.T) {
	// The wanted policies are the pod's, the init container's and the container's.
	for containers, want := range map[string][]string{
		"initContainers: [{name: i, restartPolicy: Always}], containers: [{name: c}]":    {"Never", "Always", ""},
		"initContainers: [{name: i, restartPolicy: OnFailure}], containers: [{name: c}]": {"Always", "", ""},
		"initContainers: [{name: i}], containers: [{name: c, restartPolicy: Always}]":    {"Always", "", ""},
	} {
		shadow := eastRules().Shadow(podWith(t, "{restartPolicy: Never, "+containers+"}"), "team", metav1.OwnerReference{})
		got := []string{string(shadow.Spec.RestartPolicy)}
		eachContainer(&shadow.Spec, func(c *corev1.Container) { got = append(got, string(ptr.Deref(c.RestartPolicy, ""))) })
		checkSame(t, containers, got, want)
	}
}
