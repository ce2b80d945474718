package workload

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file fits pods and custom resources to the steps about room and pools.

func (podKind) Describe(host *corev1.Pod) pool.Workload { return pool.OfPod(host) }

func (podKind) Selectors(copied *corev1.Pod) []*corev1.PodSpec {
	return []*corev1.PodSpec{&copied.Spec}
}

func (podKind) IsPooled(p pool.Pool, host *corev1.Pod) bool {
	return p.PlacesPods && pool.MayBindLate(host)
}

// IsSelected and Disowns are false, since a pod's selectors never change once it can be scheduled.
func (podKind) IsSelected(*corev1.Pod) bool { return false }

func (podKind) Disowns(context.Context, *placement.Policy, *corev1.Pod, marks.Record) (bool, error) {
	return false, nil
}

func (k resourceKind) Describe(host object) pool.Workload {
	return k.waitlist.OfJob(k.definition, host)
}

func (k resourceKind) Selectors(copied object) []*corev1.PodSpec {
	return translate.PodSpecs(k.definition, copied.Object)
}

func (k resourceKind) IsPooled(p pool.Pool, host object) bool {
	return p.PlacesJobs && !pool.Workload{Specs: placement.SelectorsOf(k.definition, host)}.NamesNode()
}

func (k resourceKind) IsSelected(host object) bool {
	return slices.ContainsFunc(placement.SelectorsOf(k.definition, host), func(spec *corev1.PodSpec) bool {
		return translate.NodeLabels{}.Select(spec).OptedIn
	})
}

func (k resourceKind) Disowns(ctx context.Context, policy *placement.Policy, host object, record marks.Record) (bool, error) {
	return policy.Disowns(ctx, k.definition, host, record.Selected)
}

func (podKind) Tolerations(host *corev1.Pod) []corev1.Toleration { return host.Spec.Tolerations }

// Tolerations are none, since a taint on the node holds every job.
func (resourceKind) Tolerations(object) []corev1.Toleration { return nil }
