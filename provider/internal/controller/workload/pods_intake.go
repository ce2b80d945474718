package workload

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	if choice.Wanted && placement.MayBeStray(policy.Labels(), host) {
		// The cache keeps no managed fields.
		live, err := k.host.Pods().Live(ctx, host.Namespace, host.Name)
		if err != nil {
			return false, hostResult("read it from", err)
		}
		if live == nil || live.UID != host.UID {
			return false, waitFor(fault.CacheBehind)
		}
		choice.Wanted = wasCreatedWithNodeName(live)
	}
	if !choice.Wanted {
		return false, resultOf(fault.Wait(fault.NotForwarded,
			"node %q stands for another cluster, which this pod has not asked for; delete the pod, so that it is scheduled again", k.node))
	}
	for _, resources := range k.resources {
		if err := resources.checkHostPod(ctx, k.tracer, host); err != nil {
			return false, resultOf(err)
		}
	}
	return choice.Exclusive || choice.Refusal == nil, resultOf(choice.Refusal)
}

// wasCreatedWithNodeName goes by the managed fields, in which a binding leaves no trace.
func wasCreatedWithNodeName(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec struct {
				NodeName *struct{} `json:"f:nodeName"`
			} `json:"f:spec"`
		}
		return entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.NodeName != nil
	})
}

// isUnscheduled reports whether a pod on the node is new and had no binding, or still waits for the cordon that it met then.
// What the node took before a cordon goes on, as on a real node.
func isUnscheduled(pod *corev1.Pod) bool {
	return len(pod.Status.Conditions) == 0 || pod.Status.Reason == string(fault.NodeUnschedulable)
}

func (podKind) Translate(
	_ context.Context, rules translate.Rules, host *corev1.Pod, _ freshness,
) (translate.Copy[*corev1.Pod], []translate.Address, error) {
	copied, err := rules.Pod(host)
	if err != nil {
		return copied, nil, err
	}
	return copied, translate.PodAddresses(host.Namespace, copied.Object), nil
}

func (podKind) Filled(wanted, admitted *corev1.Pod, vacancies translate.Vacancies) *corev1.Pod {
	return vacancies.Fill(wanted, admitted)
}

func (podKind) UnderEachName(wanted *corev1.Pod, source marks.Source) []*corev1.Pod {
	return []*corev1.Pod{wanted, translate.UnderSpareName(wanted, source)}
}

func (podKind) DroppedFields(wanted, created *corev1.Pod) (translate.Dropped, error) {
	return translate.DroppedFields(wanted, created)
}

func (podKind) UngatePatch(copied *corev1.Pod) (translate.PodPatch, error) {
	return translate.Ungate(copied)
}
