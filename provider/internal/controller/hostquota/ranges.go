package hostquota

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// ranges are the LimitRanges of a namespace, taken together.
type ranges struct {
	defaults corev1.ResourceRequirements
	// least is the highest minimum of a container or a pod.
	least, containerMost, podMost pool.Amounts
}

func rangesOf(all []*corev1.LimitRange) ranges {
	r := ranges{least: pool.Amounts{}, containerMost: pool.Amounts{}, podMost: pool.Amounts{}}
	byName := func(a, b *corev1.LimitRange) int { return strings.Compare(a.Name, b.Name) }
	for _, limitRange := range slices.SortedFunc(slices.Values(all), byName) {
		for _, item := range limitRange.Spec.Limits {
			switch item.Type {
			case corev1.LimitTypeContainer:
				r.defaults = withDefaults(r.defaults, corev1.ResourceRequirements{Requests: item.DefaultRequest, Limits: item.Default})
				r.bound(item, r.containerMost)
			case corev1.LimitTypePod:
				r.bound(item, r.podMost)
			}
		}
	}
	return r
}

func (r ranges) bound(item corev1.LimitRangeItem, most pool.Amounts) {
	for name, quantity := range item.Min {
		r.least[name] = max(r.least[name], pool.AmountOf(name, quantity))
	}
	// A ratio to zero is refused.
	for name := range item.MaxLimitRequestRatio {
		r.least[name] = max(r.least[name], 1)
	}
	for name, quantity := range item.Max {
		if old, bounded := most[name]; !bounded || pool.AmountOf(name, quantity) < old {
			most[name] = pool.AmountOf(name, quantity)
		}
	}
}

func withDefaults(given, defaults corev1.ResourceRequirements) corev1.ResourceRequirements {
	merge := func(given, defaults corev1.ResourceList) corev1.ResourceList {
		merged := corev1.ResourceList{}
		maps.Copy(merged, defaults)
		maps.Copy(merged, given)
		return merged
	}
	return corev1.ResourceRequirements{Requests: merge(given.Requests, defaults.Requests), Limits: merge(given.Limits, defaults.Limits)}
}

func (r ranges) withDefaults(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].Resources = withDefaults(containers[i].Resources, r.defaults)
	}
	return containers
}

// admitsShadows reports whether a pod may ask for nothing.
func (r ranges) admitsShadows() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(r.least)), func(amount int64) bool { return amount > 0 })
}

// maxParts bounds the pods of one charge and the containers of one pod. It is as many as a job may have shadows.
const maxParts = 2000

// partsUnder returns into how many even parts some amounts must be split, for none to exceed a maximum.
func partsUnder(most, amounts pool.Amounts) int64 {
	parts := int64(1)
	for name, bound := range most {
		if largest := max(amounts[name], amounts[pool.LimitsPrefix+name]); bound > 0 {
			parts = max(parts, (largest+bound-1)/bound)
		}
	}
	return min(parts, maxParts)
}

// split returns parts that add up to some amounts. Where a request is within its limit, so is each part of it.
func split(amounts pool.Amounts, count int64) []pool.Amounts {
	parts := make([]pool.Amounts, count)
	for i := range parts {
		parts[i] = pool.Amounts{}
		for name, amount := range amounts {
			step := stepOf(name)
			share := amount / step / count * step
			if int64(i) < amount/step%count {
				share += step
			}
			if i == 0 {
				share += amount % step
			}
			if share > 0 {
				parts[i][name] = share
			}
		}
	}
	return parts
}

// stepOf returns what an amount of a resource must be a multiple of.
func stepOf(name corev1.ResourceName) int64 {
	size, isPages := strings.CutPrefix(string(name), corev1.ResourceHugePagesPrefix)
	if page, err := resource.ParseQuantity(size); isPages && err == nil {
		return max(1, page.Value())
	}
	return 1
}

// container returns the resources of a container that stands for some amounts. It gives a zero for all that would get a default.
func (r ranges) container(amounts pool.Amounts) corev1.ResourceRequirements {
	names := slices.Concat(computeResources, slices.Collect(maps.Keys(amounts)), slices.Collect(maps.Keys(r.least)),
		slices.Collect(maps.Keys(r.defaults.Requests)), slices.Collect(maps.Keys(r.defaults.Limits)), slices.Collect(maps.Keys(r.podMost)))
	given := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range names {
		name = corev1.ResourceName(strings.TrimPrefix(string(name), pool.LimitsPrefix))
		if name == corev1.ResourcePods {
			continue
		}
		request := max(amounts[name], r.least[name])
		given.Requests[name] = *pool.QuantityOf(name, request)
		if name != corev1.ResourceEphemeralStorage || r.needsStorageLimit(amounts) {
			given.Limits[name] = *pool.QuantityOf(name, max(request, amounts[pool.LimitsPrefix+name]))
		}
	}
	return given
}

// needsStorageLimit keeps a quota from counting a limit that the job has not set. It would have to set those of CPU and memory.
func (r ranges) needsStorageLimit(amounts pool.Amounts) bool {
	_, hasDefault := r.defaults.Limits[corev1.ResourceEphemeralStorage]
	return hasDefault || amounts[corev1.ResourceLimitsEphemeralStorage] > 0 || r.podMost[corev1.ResourceEphemeralStorage] > 0
}
