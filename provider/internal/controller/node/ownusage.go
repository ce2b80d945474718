package node

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// ownUsage sums what the node's pods take of the remote's quotas. That is asked several times a second,
// so it reads only the pods that have changed since.
type ownUsage struct {
	// footprints has nil for a pod that takes nothing.
	footprints map[*cluster.PodEntry]*footprint
}

// footprint is shared by the pods of one size in one remote namespace.
type footprint struct {
	namespace string
	requests  corev1.ResourceList
	// id is the same for equal footprints.
	id string
}

func footprintOf(rules translate.Rules, pod *corev1.Pod) *footprint {
	if !isActiveOnRemote(pod) {
		return nil
	}
	f := &footprint{namespace: rules.NamespaceOf(pod), requests: placement.Requests(pod)}
	amounts := map[corev1.ResourceName]string{}
	for name, amount := range f.requests {
		amounts[name] = amount.String()
	}
	f.id = fmt.Sprint(f.namespace, amounts)
	return f
}

// count returns how many pods have each footprint.
func (u *ownUsage) count(rules translate.Rules, pods []*cluster.PodEntry) map[*footprint]int64 {
	before, byID, counts := u.footprints, map[string]*footprint{}, map[*footprint]int64{}
	u.footprints = make(map[*cluster.PodEntry]*footprint, len(pods))
	for _, pod := range pods {
		f, known := before[pod]
		if !known {
			f = footprintOf(rules, pod.Object())
		}
		if f != nil {
			if byID[f.id] == nil {
				byID[f.id] = f
			}
			f = byID[f.id]
			counts[f]++
		}
		u.footprints[pod] = f
	}
	return counts
}

// sum is by remote namespace, and has only the resources that a quota there limits.
func (u *ownUsage) sum(rules translate.Rules, pods []*cluster.PodEntry, quotas map[string][]*corev1.ResourceQuota) map[string]corev1.ResourceList {
	limited := map[string][]corev1.ResourceName{}
	for namespace, list := range quotas {
		limited[namespace] = placement.LimitedBy(list)
	}
	usage := map[string]corev1.ResourceList{}
	for f, count := range u.count(rules, pods) {
		taken := quota.Mask(f.requests, limited[f.namespace]).DeepCopy()
		for name, amount := range taken {
			amount.Mul(count)
			taken[name] = amount
		}
		if len(limited[f.namespace]) > 0 {
			usage[f.namespace] = quota.Add(usage[f.namespace], taken)
		}
	}
	return usage
}

// isActiveOnRemote reports whether a host pod stands for an unfinished pod on the remote.
func isActiveOnRemote(pod *corev1.Pod) bool {
	if kinds.PodOutcome(pod) != kinds.Unfinished {
		return false
	}
	return marks.IsShadow(pod) || marks.RecordOf(pod).HasCopy()
}
