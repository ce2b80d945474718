package inventory

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// usage returns what the node's work takes, and what is left, under the remote's names.
// A resource whose capacity is not known has no free amount.
func (w Work) usage(n *corev1.Node) (used, free corev1.ResourceList) {
	// unseen is all but what the operators' pods take. A job counts for its demand, or for its pods if they take more.
	unseen, byShadows, byJob := pool.Amounts{}, pool.Amounts{}, w.shadowsByJob()
	for _, present := range byJob {
		byShadows.Add(present, 1)
	}
	for _, workload := range w.Unfinished() {
		switch placed := workload.placed(nil); {
		case placed.Suspended || workload.isInLine:
		case placed.IsJob():
			for name, amount := range w.renames.Apply(placed.Demand) {
				unseen[name] += max(0, amount-byJob[workload.UID][name])
			}
		default:
			unseen.Add(w.renames.Apply(placed.Demand), 1)
		}
	}
	used = quota.Add(requestsOf(unseen), requestsOf(byShadows))
	ofCapacity := quota.SubtractWithNonNegativeResult(w.renamed(n.Status.Capacity), used)
	// Under a quota, Allocatable has the operators' pods taken off already, with whatever others use.
	allocatable := w.renamed(placement.KnownAllocatable(n))
	ofAllocatable := quota.SubtractWithNonNegativeResult(allocatable, requestsOf(unseen))
	free = corev1.ResourceList{}
	for name := range allocatable {
		free[name] = ofCapacity[name]
		if less := ofAllocatable[name]; less.Cmp(free[name]) < 0 {
			free[name] = less
		}
	}
	return used, free
}

// shadowsByJob returns what the unfinished pods of each job take on the remote.
func (w Work) shadowsByJob() map[types.UID]pool.Amounts {
	byJob := map[types.UID]pool.Amounts{}
	for _, shadow := range w.Shadows {
		original := placement.AsOnRemote(shadow)
		if original == nil {
			continue
		}
		var job types.UID
		if owner := metav1.GetControllerOfNoCopy(shadow); owner != nil {
			job = owner.UID
		}
		if byJob[job] == nil {
			byJob[job] = pool.Amounts{}
		}
		byJob[job].Add(pool.PodDemand(original), 1)
	}
	return byJob
}

// renamed is for the Node's amounts. One under the host's name is from the config, which overrules the remote.
func (w Work) renamed(list corev1.ResourceList) corev1.ResourceList {
	renamed := maps.Clone(list)
	maps.DeleteFunc(renamed, func(name corev1.ResourceName, _ resource.Quantity) bool { return w.renames[name] != "" })
	for from, to := range w.renames {
		if amount, found := list[from]; found {
			renamed[to] = amount
		}
	}
	return renamed
}

// requestsOf leaves out the limits.
func requestsOf(amounts pool.Amounts) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range amounts {
		if !strings.HasPrefix(string(name), pool.LimitsPrefix) {
			list[name] = *pool.QuantityOf(name, amount)
		}
	}
	return list
}
