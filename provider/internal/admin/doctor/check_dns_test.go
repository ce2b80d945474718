package doctor

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheNodeMustNotScaleTheHostsDNS(t *testing.T) {
	const scaler = "example.com/cpa/cluster-proportional-autoscaler:v1.9.0"
	for _, c := range []struct{ want, image, cpus string }{
		{"ok: kube-system/dns scales by*count of 16", scaler, "16"},
		{"warn: *count of 10000: about 39 more pods; fix: upgrade", scaler, "10k"},
		{"", "example.com/coredns", "10k"},
	} {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "dns"}}
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{Image: c.image}}
		node := nodeWith()
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(c.cpus)}
		expect(t, c.want, judgeDNSAutoscaler(node, []*appsv1.Deployment{deployment})...)
	}
}
