package workload

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (podKind) ToJSON(pod *corev1.Pod) (map[string]any, error) { return translate.PodObject(pod) }

func (podKind) WithStatus(copied *corev1.Pod, status map[string]any) (*corev1.Pod, error) {
	typed, err := merge.Strictly[corev1.PodStatus](status)
	if err != nil {
		return nil, err
	}
	return &corev1.Pod{ObjectMeta: copied.ObjectMeta, Spec: copied.Spec, Status: *typed}, nil
}

func (k podKind) Mirrored(host, copied *corev1.Pod) (*corev1.Pod, string) {
	return k.rules().Mirrored(host, copied), ""
}

func (podKind) OutcomeOnly(host, next *corev1.Pod) *corev1.Pod {
	least := host.DeepCopy()
	least.Status.Phase, least.Status.Reason, least.Status.Message = next.Status.Phase, next.Status.Reason, next.Status.Message
	return least
}

func (podKind) SameStatus(a, b *corev1.Pod) bool { return translate.SamePodStatus(a, b) }

func (podKind) Waiting(host *corev1.Pod, f *fault.Fault) *corev1.Pod {
	return translate.WaitingPod(host, string(f.Reason), f.Message)
}

func (k podKind) Failed(host *corev1.Pod, f *fault.Fault) *corev1.Pod {
	return translate.FailedPod(host, string(f.Reason), f.Message, k.clocks.host.Now())
}

func (k podKind) Stopping(host, copied *corev1.Pod, message string) *corev1.Pod {
	return translate.StoppingPod(host, copied, message, k.clocks.host.Now())
}

func (k podKind) Lost(_ *config.Config, host, copied *corev1.Pod, message string) *corev1.Pod {
	if copied == nil {
		return translate.LostPod(host, message, k.clocks.host.Now())
	}
	return k.rules().InterruptedPod(host, copied, message, k.clocks.host.Now())
}
