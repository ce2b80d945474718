package inventory

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Usage is under the remote's names. An amount that depends on work which the user may not list is nil.
type Usage struct {
	// Used is what runs, or has a machine on the remote. Reserved is what has been given room, and waits for something else.
	Used     corev1.ResourceList `json:"used,omitzero"`
	Reserved corev1.ResourceList `json:"reserved,omitempty"`
	// Free has no entry for a resource whose capacity is not known.
	Free corev1.ResourceList `json:"free,omitzero"`
}

// tally is what a node's work takes.
type tally struct {
	used, reserved pool.Amounts
	// ofShadows is the part of both that the operators' pods take.
	ofShadows pool.Amounts
}

func (t tally) add(amounts pool.Amounts, isUsed bool) {
	if isUsed {
		t.used.Add(amounts, 1)
	} else {
		t.reserved.Add(amounts, 1)
	}
}

func (t tally) usage() Usage {
	return Usage{Used: requestsOf(t.used), Reserved: requestsOf(t.reserved)}
}

// tally counts a job for its demand, or for its pods if they take more. The empty namespace stands for all.
func (w Work) tally(namespace string) tally {
	t, byJob := tally{pool.Amounts{}, pool.Amounts{}, pool.Amounts{}}, map[types.UID]pool.Amounts{}
	counts := func(in string) bool { return namespace == "" || namespace == in }
	for _, shadow := range w.Shadows {
		original := placement.AsOnRemote(shadow)
		if original == nil || !counts(shadow.Namespace) {
			continue
		}
		demand, job := pool.PodDemand(original), jobOfShadow(shadow).UID
		if byJob[job] == nil {
			byJob[job] = pool.Amounts{}
		}
		byJob[job].Add(demand, 1)
		t.ofShadows.Add(demand, 1)
		t.add(demand, hasMachine(shadow))
	}
	for _, workload := range w.Unfinished() {
		switch placed := workload.placed(nil); {
		case !counts(workload.Namespace) || placed.Suspended || workload.isInLine || workload.waitsAsRefused():
		case placed.IsJob():
			podless := pool.Amounts{}
			for name, amount := range w.renames.Apply(placed.Demand) {
				podless[name] = max(0, amount-byJob[workload.UID][name])
			}
			t.add(podless, workload.State == translate.StateRunning)
		default:
			t.add(w.renames.Apply(placed.Demand), hasMachine(workload.Pod))
		}
	}
	return t
}

// hasMachine reports whether a kubelet of the remote has taken the pod that a host pod stands for.
func hasMachine(pod *corev1.Pod) bool {
	return pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning
}

// waitsAsRefused reports whether it is a refused workload that cannot fail, such as a Deployment's pod. That holds no room.
func (w Workload) waitsAsRefused() bool {
	refusals := []fault.Reason{fault.Refused, fault.RemoteRefused, fault.SysctlForbidden}
	return w.Record.IsRefused() || slices.Contains(refusals, fault.Reason(w.Reason))
}

// usage returns what the node's work takes, and what is left.
func (w Work) usage(n *corev1.Node) Usage {
	t := w.tally("")
	u := t.usage()
	taken := quota.Add(u.Used, u.Reserved)
	ofCapacity := quota.SubtractWithNonNegativeResult(w.renamed(n.Status.Capacity), taken)
	// Under a quota, Allocatable has the operators' pods taken off already, with whatever others use.
	allocatable := w.renamed(placement.KnownAllocatable(n))
	ofAllocatable := quota.SubtractWithNonNegativeResult(allocatable, quota.Subtract(taken, requestsOf(t.ofShadows)))
	u.Free = corev1.ResourceList{}
	for name := range allocatable {
		u.Free[name] = ofCapacity[name]
		if less := ofAllocatable[name]; less.Cmp(u.Free[name]) < 0 {
			u.Free[name] = less
		}
	}
	return u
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
