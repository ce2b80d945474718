package shadow

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// HasUnfinished reports whether a job has a shadow that has not ended, among the node's pods.
func HasUnfinished(hostPods *cluster.Cache[*corev1.Pod], job types.UID) bool {
	return slices.ContainsFunc(hostPods.Indexed(JobKey(job)), func(pod *corev1.Pod) bool { return kinds.PodOutcome(pod) == kinds.Unfinished })
}
