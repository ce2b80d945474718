package workload

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (k podKind) Judge(ctx context.Context, policy *placement.Policy, host *corev1.Pod) (ours bool, judged result) {
	choice, err := policy.Pod(ctx, host)
	if err != nil {
		return false, resultOf(err)
	}
	if !choice.Wanted {
		return false, resultOf(fault.Wait(fault.NotForwarded,
			"node %q stands for another cluster, and runs only pods that select a farnode.dev label or tolerate %s by its key, "+
				"and none of a DaemonSet", k.node, marks.ProviderTaint))
	}
	for _, resources := range k.resources {
		if err := resources.checkHostPod(ctx, k.tracer, host); err != nil {
			return false, resultOf(err)
		}
	}
	return true, resultOf(choice.Refusal)
}

func (podKind) Translate(
	_ context.Context, rules translate.Rules, host *corev1.Pod, _ time.Time,
) (translate.Copy[*corev1.Pod], []translate.Address, error) {
	copied, err := rules.Pod(host)
	if err != nil {
		return copied, nil, err
	}
	return copied, translate.PodAddresses(host.Namespace, copied.Object), nil
}

func (podKind) UnderEachName(wanted *corev1.Pod, source marks.Source) []*corev1.Pod {
	return []*corev1.Pod{wanted, translate.UnderSpareName(wanted, source)}
}

func (podKind) DroppedFields(wanted, created *corev1.Pod) []string {
	return translate.DroppedFields(wanted, created)
}

func (podKind) UngatePatch(copied *corev1.Pod) (translate.PodPatch, error) {
	return translate.Ungate(copied)
}
