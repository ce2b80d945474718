package pool

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/translate"
)

// Amounts are resources as whole numbers: thousandths of a CPU, and units of all else.
// Requests go by a resource's own name, and limits by the name that a quota gives them, such as limits.cpu.
type Amounts map[corev1.ResourceName]int64

// LimitsPrefix starts the name of a limit.
const LimitsPrefix = "limits."

// maxAmount keeps a sum of absurd demands from overflowing.
const maxAmount = 1 << 50

// limitedResources are those whose limits a quota can bound.
var limitedResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

func isCPU(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceLimitsCPU
}

// AmountOf turns a quantity into an entry of Amounts.
func AmountOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	var scale resource.Scale
	if isCPU(name) {
		scale = resource.Milli
	}
	if quantity.Cmp(*resource.NewScaledQuantity(maxAmount, scale)) > 0 {
		return maxAmount
	}
	return max(0, quantity.ScaledValue(scale))
}

// QuantityOf undoes AmountOf.
func QuantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case isCPU(name):
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%(1<<20) == 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// PodDemand returns what one pod takes, counting the pod itself.
func PodDemand(pod *corev1.Pod) Amounts {
	demand := Amounts{corev1.ResourcePods: 1}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		demand[name] = AmountOf(name, quantity)
	}
	for name, quantity := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if slices.Contains(limitedResources, name) {
			demand[LimitsPrefix+name] = AmountOf(name, quantity)
		}
	}
	maps.DeleteFunc(demand, func(_ corev1.ResourceName, amount int64) bool { return amount == 0 })
	return demand
}

// JobDemand returns what all the pods of a custom resource take together.
func JobDemand(sets []translate.PodSet) Amounts {
	demand := Amounts{}
	for _, set := range sets {
		if set.Count <= 0 {
			continue
		}
		for name, each := range PodDemand(&corev1.Pod{Spec: set.Spec}) {
			count := min(set.Count, maxAmount/each)
			demand[name] = min(demand[name]+count*each, maxAmount)
		}
	}
	return demand
}

// Add adds other, or with a factor of -1 takes it off. It keeps no zero.
func (a Amounts) Add(other Amounts, factor int64) {
	for name, amount := range other {
		if a[name] += factor * amount; a[name] == 0 {
			delete(a, name)
		}
	}
}

// Within reports whether no amount is above the other's.
func (a Amounts) Within(other Amounts) bool {
	for name, amount := range a {
		if amount > other[name] {
			return false
		}
	}
	return true
}

func (a Amounts) raiseTo(other Amounts) {
	for name, amount := range other {
		if amount > a[name] {
			a[name] = amount
		}
	}
}

// largestPod returns the most that any one pod of a custom resource takes of each resource.
func largestPod(sets []translate.PodSet) Amounts {
	largest := Amounts{}
	for _, set := range sets {
		if set.Count > 0 {
			largest.raiseTo(PodDemand(&corev1.Pod{Spec: set.Spec}))
		}
	}
	return largest
}

// Renames give the remote's name for a resource of the host.
type Renames map[corev1.ResourceName]corev1.ResourceName

// Apply returns the amounts under the remote's names. It may return its argument.
func (r Renames) Apply(a Amounts) Amounts {
	if len(r) == 0 {
		return a
	}
	renamed := make(Amounts, len(a))
	for name, amount := range a {
		if to, found := r[name]; found {
			name = to
		}
		renamed[name] += amount
	}
	return renamed
}

// String lists the requests, as in "cpu=2, nvidia.com/gpu=1, pods=1".
func (a Amounts) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if !strings.HasPrefix(string(name), LimitsPrefix) {
			parts = append(parts, string(name)+"="+QuantityOf(name, a[name]).String())
		}
	}
	return strings.Join(parts, ", ")
}
