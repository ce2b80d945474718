package hostquota

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// scope has this name so that the structs which embed it keep it to themselves.
type scope = pool.Scope

// limit is one line of a quota that pods count against.
type limit struct {
	quota *corev1.ResourceQuota
	// key is the quota's name for it, and resource that of pool.Amounts.
	key, resource corev1.ResourceName
	hard, used    int64
}

// limitsOf returns the lines of a quota that bind pods, in the order of their keys.
func limitsOf(quota *corev1.ResourceQuota) (limits []limit) {
	for _, key := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		resource, bindsPods := placement.NodeResource(key)
		if strings.HasPrefix(string(key), pool.LimitsPrefix) {
			resource = key
		}
		if bindsPods {
			hard, used := pool.AmountOf(resource, quota.Spec.Hard[key]), pool.AmountOf(resource, quota.Status.Used[key])
			limits = append(limits, limit{quota, key, resource, hard, used})
		}
	}
	return limits
}

// rules are what the host's admission asks of the pods of one namespace. Without limits, nothing is charged.
type rules struct {
	limits  []limit
	ranges  ranges
	classes []*schedulingv1.PriorityClass
}

func newRules(quotas []*corev1.ResourceQuota, limitRanges []*corev1.LimitRange, classes []*schedulingv1.PriorityClass) rules {
	r := rules{ranges: rangesOf(limitRanges), classes: classes}
	for _, quota := range quotas {
		r.limits = append(r.limits, limitsOf(quota)...)
	}
	slices.SortStableFunc(r.limits, func(a, b limit) int { return cmp.Compare(a.quota.Name, b.quota.Name) })
	return r
}

// classOf returns the priority class that the host would give a pod. One that only the remote has counts as none.
func (r rules) classOf(name string) string {
	var fallback *schedulingv1.PriorityClass
	for _, class := range r.classes {
		if class.Name == name {
			return name
		}
		isLowest := fallback == nil || class.Value < fallback.Value
		if class.GlobalDefault && isLowest {
			fallback = class
		}
	}
	if fallback == nil {
		return ""
	}
	return fallback.Name
}

// admitted returns a spec as the host's admission would leave it, as far as a quota reads it.
func (r rules) admitted(spec corev1.PodSpec) *corev1.PodSpec {
	spec.InitContainers, spec.Containers = r.ranges.withDefaults(spec.InitContainers), r.ranges.withDefaults(spec.Containers)
	spec.PriorityClassName = r.classOf(spec.PriorityClassName)
	return &spec
}

// shadowScope is that of every shadow, whatever its pod is like.
func (r rules) shadowScope() scope { return scope{PriorityClass: r.classOf(""), BestEffort: true} }

// usage holds an amount for each of a namespace's limits.
type usage []int64

func (r rules) noUsage() usage { return make(usage, len(r.limits)) }

// usageOf returns what some pods of one scope count for.
func (r rules) usageOf(s scope, amounts pool.Amounts) usage {
	u := r.noUsage()
	for i, l := range r.limits {
		if s.IsIn(l.quota) {
			u[i] = amounts[l.resource]
		}
	}
	return u
}

func (r rules) usageOfShadows(count int) usage {
	return r.usageOf(r.shadowScope(), pool.Amounts{corev1.ResourcePods: int64(count)})
}

// add adds other, or with a factor of -1 takes it off.
func (u usage) add(other usage, factor int64) {
	for i, amount := range other {
		u[i] += factor * amount
	}
}

// beyond returns by how much it exceeds other.
func (u usage) beyond(other usage) usage {
	excess := make(usage, len(u))
	for i := range u {
		excess[i] = max(0, u[i]-other[i])
	}
	return excess
}

func (u usage) isZero() bool {
	return !slices.ContainsFunc(u, func(amount int64) bool { return amount > 0 })
}

// shortOf returns the first limit of which too little is free for a need, or none.
func (u usage) shortOf(need usage) int {
	for i, amount := range need {
		if amount > 0 && amount > u[i] {
			return i
		}
	}
	return none
}

// free returns what the quotas have left. seen is what farnode's own pods take, which a quota's status can miss for a while.
func (r rules) free(seen usage) usage {
	free := r.noUsage()
	for i, l := range r.limits {
		free[i] = l.hard - max(l.used, seen[i])
	}
	return free
}

// The words of a wait hold no amount that changes, since each new wording is a write to the job.

func quotaFull(quota string) *fault.Fault {
	return fault.Wait(fault.HostQuotaFull, "the ResourceQuota %q of its namespace on the host has too little left for its pods", quota)
}

func keptFor(quota string, job *unstructured.Unstructured) *fault.Fault {
	return fault.Wait(fault.HostQuotaFull,
		"the ResourceQuota %q of its namespace on the host has room that is kept for %s %q, which is ahead in line",
		quota, job.GetKind(), job.GetName())
}

// obstacle says why the quotas would not take a job's pods even if they were empty, or is nil.
func (r rules) obstacle(sets []translate.PodSet) *fault.Fault {
	if unstated := r.unstated(sets); unstated != nil {
		return unstated
	}
	total := r.noUsage()
	for s, amounts := range r.demandOf(sets) {
		total.add(r.usageOf(s, amounts), 1)
	}
	for i, l := range r.limits {
		if total[i] > l.hard {
			return fault.Wait(fault.HostQuotaFull,
				"its pods take more %s than the whole ResourceQuota %q of its namespace on the host; make it smaller, or have that raised",
				l.key, l.quota.Name)
		}
	}
	return nil
}

// unstated is the host's rule that every container must give the CPU and memory that a quota counts.
func (r rules) unstated(sets []translate.PodSet) *fault.Fault {
	for _, set := range sets {
		spec := r.admitted(set.Spec)
		if set.Count <= 0 || resourcehelper.IsPodLevelResourcesSet(&corev1.Pod{Spec: *spec}) {
			continue
		}
		s := pool.ScopeOf(spec)
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			at := slices.IndexFunc(r.limits, func(l limit) bool { return l.isUnstatedBy(c) && s.IsIn(l.quota) })
			if at >= 0 {
				return fault.Wait(fault.HostQuotaFull,
					"the ResourceQuota %q of its namespace on the host counts %s, which container %q of %s does not give; "+
						"set that, or give the namespace a LimitRange with a default", r.limits[at].quota.Name, r.limits[at].key, c.Name, set.Name)
			}
		}
	}
	return nil
}

func (l limit) isUnstatedBy(c corev1.Container) bool {
	name, isLimit := strings.CutPrefix(string(l.resource), pool.LimitsPrefix)
	stated := c.Resources.Requests
	if isLimit {
		stated = c.Resources.Limits
	}
	_, isStated := stated[corev1.ResourceName(name)]
	return !isStated && slices.Contains(computeResources, corev1.ResourceName(name))
}

// computeResources decide a pod's QoS class, and are those that a quota makes every container state.
var computeResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
