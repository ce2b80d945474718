package placement

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

// quotaSum adds up the namespaces. A resource that one of them does not limit has no limit.
func (r Readings) quotaSum() (total, allocatable corev1.ResourceList) {
	limitedIn := map[corev1.ResourceName]int{}
	for namespace, quotas := range r.Quotas {
		hard, free := tightest(quotas, r.Ours[namespace])
		total = quota.Add(total, hard)
		allocatable = quota.Add(allocatable, free)
		for name := range hard {
			limitedIn[name]++
		}
	}
	for name, namespaces := range limitedIn {
		if namespaces < len(r.Quotas) {
			delete(total, name)
			delete(allocatable, name)
		}
	}
	return total, allocatable
}

// tightest returns, for each resource, the lowest limit and the least that others leave of one.
func tightest(quotas []*corev1.ResourceQuota, ours corev1.ResourceList) (hard, free corev1.ResourceList) {
	hard, free = corev1.ResourceList{}, corev1.ResourceList{}
	for _, q := range quotas {
		if IsScoped(q) {
			continue
		}
		left := leftByOthers(q, ours)
		for key, limit := range q.Spec.Hard {
			if name, ok := NodeResource(key); ok {
				lowerTo(hard, name, limit)
				lowerTo(free, name, left[key])
			}
		}
	}
	return hard, free
}

// leftByOthers returns, by the quota's own keys, how much would be free without the node's own pods.
func leftByOthers(q *corev1.ResourceQuota, ours corev1.ResourceList) corev1.ResourceList {
	oursByKey := corev1.ResourceList{}
	for key := range q.Spec.Hard {
		if name, ok := NodeResource(key); ok {
			oursByKey[key] = ours[name]
		}
	}
	others := quota.SubtractWithNonNegativeResult(q.Status.Used, oursByKey)
	return quota.SubtractWithNonNegativeResult(q.Spec.Hard, others)
}

func lowerTo(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if old, ok := list[name]; !ok || amount.Cmp(old) < 0 {
		list[name] = amount
	}
}

// LimitedBy returns the resources of a node that any of the quotas limits.
func LimitedBy(quotas []*corev1.ResourceQuota) []corev1.ResourceName {
	hard, _ := tightest(quotas, nil)
	return quota.ResourceNames(hard)
}

// CountOfPods is the only key of a quota that goes on counting a pod which has ended.
const CountOfPods corev1.ResourceName = "count/pods"

// CountsEndedPods reports whether a quota limits CountOfPods.
func CountsEndedPods(q *corev1.ResourceQuota) bool {
	_, limits := q.Spec.Hard[CountOfPods]
	return limits
}

// NodeResource returns the resource of a node that a key of a quota limits.
func NodeResource(key corev1.ResourceName) (corev1.ResourceName, bool) {
	if key == CountOfPods {
		return corev1.ResourcePods, true
	}
	for _, prefix := range []string{corev1.DefaultResourceRequestsPrefix, "limits."} {
		if name, ok := strings.CutPrefix(string(key), prefix); ok {
			return corev1.ResourceName(name), name != string(corev1.ResourceStorage)
		}
	}
	_, basic := generous[key]
	return key, basic || strings.HasPrefix(string(key), corev1.ResourceHugePagesPrefix)
}

// IsScoped reports whether a quota limits only some pods.
func IsScoped(q *corev1.ResourceQuota) bool {
	return len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil
}
