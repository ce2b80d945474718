package translate

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

// QuotaPod returns a host pod that has the host's quotas count some containers for a job, and that nothing else acts on.
// It has none of the job's labels, and the job is not its controller, so no operator, Service or webhook takes it for one of the job's.
func QuotaPod(job *unstructured.Unstructured, name, node string, containers []corev1.Container) *corev1.Pod {
	for i := range containers {
		containers[i].SecurityContext = restrictedContainer()
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: job.GetNamespace(), Labels: marks.MeshOptOutLabels(), Annotations: marks.MeshOptOutAnnotations(),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: job.GetAPIVersion(), Kind: job.GetKind(), Name: job.GetName(), UID: job.GetUID()}},
		},
		Spec: corev1.PodSpec{
			Containers: containers, SchedulerName: marks.QuotaScheduler,
			// The gate forbids a binding, and tells an autoscaler that no new node would help.
			SchedulingGates: []corev1.PodSchedulingGate{{Name: marks.QuotaGate}},
			SecurityContext: restrictedPod(), TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		},
	}
	pod.Labels[marks.QuotaLabel] = node
	// Kueue would otherwise charge it to the namespace's default queue.
	pod.Annotations[marks.KueueParentAnnotation] = marks.QuotaScheduler
	return pod
}
