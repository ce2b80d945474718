package translate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// deadlineLeft returns a pod's deadline less the time for which that ran before the copy could start. The API's least is 1.
func deadlineLeft(host *corev1.Pod) *int64 {
	if host.Spec.ActiveDeadlineSeconds == nil {
		return nil
	}
	return new(max(*host.Spec.ActiveDeadlineSeconds-max(marks.RecordOf(host).Spent, 0), 1))
}
