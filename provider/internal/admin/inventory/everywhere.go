package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file finds work by what each object says of itself, with no Node and no config.

// stateUnknown is that of a job which shows only by its pods.
const stateUnknown translate.State = "unknown"

// Everywhere returns all work that some virtual node has, or that asks for one. It is for a user who may not list Nodes.
func (i *Inventory) Everywhere(ctx context.Context, definitions []*kinds.Definition) ([]Workload, error) {
	work, err := i.selfDeclared(ctx, "", definitions)
	if err != nil {
		return nil, err
	}
	work.attachShadows()
	work.noteTakenInLine()
	all := append(work.Workloads, i.knownByPods(work)...)
	Sort(all)
	return all, i.Explain(ctx, all)
}

// Unattended returns what asks for a virtual node or has been claimed by one, and is not among the work of the nodes that there are.
func (i *Inventory) Unattended(ctx context.Context, definitions []*kinds.Definition, ofNodes []Workload) ([]Workload, error) {
	work, err := i.selfDeclared(ctx, cluster.PodsOn(""), definitions)
	if err != nil {
		return nil, err
	}
	attended := sets.New[types.UID]()
	for _, w := range ofNodes {
		attended.Insert(w.UID)
	}
	left := slices.DeleteFunc(work.Workloads, func(w Workload) bool { return attended.Has(w.UID) || w.State == translate.StateSucceeded })
	Sort(left)
	err = i.Explain(ctx, left)
	for at := range left {
		if w := &left[at]; w.Unfinished() {
			gone := Cause{Reason: stale, Message: fmt.Sprintf("node %q has claimed it, and is gone or no longer follows its kind", w.Node)}
			w.Stale, w.Cause = true, gone.and(w.Cause)
		}
	}
	return left, err
}

func (i *Inventory) selfDeclared(ctx context.Context, podFields string, definitions []*kinds.Definition) (work Work, err error) {
	pods, err := i.podsWith(ctx, podFields)
	if err != nil {
		return work, err
	}
	events, err := i.readEvents(ctx)
	if err != nil {
		return work, err
	}
	// A warning of farnode's also shows that work is meant for it which a route sends, or whose selector has a slip in its key.
	isWarned := func(o metav1.Object) bool { return events.newest(o.GetUID(), isFarnodes) != nil }
	work = declaredAmong(pods, isWarned)
	var jobs []Workload
	for _, kind := range crds.Kinds(definitions) {
		d, objects, err := i.Resources(ctx, kind)
		if err != nil {
			return work, err
		}
		for _, object := range objects {
			w, _ := describeResource(d, object)
			isMeant := w.selection().asks || isWarned(object)
			asks := isMeant && w.isOpenOrRefused() && !translate.StaysWithOperator(d, object)
			if w.Taken || asks {
				jobs = append(jobs, w)
			}
		}
	}
	work.Workloads = append(work.Workloads, withoutChildren(jobs)...)
	return work, nil
}

// declaredAmong knows a virtual node's name by any pod that farnode has put there.
func declaredAmong(pods []*corev1.Pod, isWarned func(metav1.Object) bool) (work Work) {
	virtual := sets.New[string]()
	for _, pod := range pods {
		if marks.IsShadow(pod) || isRunByItsNode(pod) {
			virtual.Insert(pod.Spec.NodeName)
		}
	}
	for _, pod := range pods {
		selects := translate.NodeLabels{}.Select(&pod.Spec).OptedIn
		mayBeOnVirtualNode := pod.Spec.NodeName == "" || virtual.Has(pod.Spec.NodeName) || selects
		asks := mayBeOnVirtualNode && placement.OptedIn(nil, pod)
		isMeant := pod.Spec.NodeName == "" && !marks.IsQuotaPod(pod) && isWarned(pod)
		if marks.IsShadow(pod) {
			work.Shadows = append(work.Shadows, pod)
		} else if marks.Holder(pod) != "" || asks || isMeant {
			work.Workloads = append(work.Workloads, describePod(pod))
		}
	}
	return work
}

// isRunByItsNode reports whether the farnode of the node that a pod is bound to has acted on it.
func isRunByItsNode(pod *corev1.Pod) bool {
	if holder := marks.Holder(pod); holder != "" {
		return holder == pod.Spec.NodeName
	}
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		// A pool writes why a pod waits, and somebody may then bind that to a real node. Such a pod has a start time.
		return entry.Manager == marks.Manager && entry.Subresource == "status" && pod.Status.StartTime == nil
	})
}

// withoutChildren leaves out what an operator on the host has made for one of the jobs, unless a node has taken it.
func withoutChildren(jobs []Workload) []Workload {
	all := sets.New[types.UID]()
	for _, job := range jobs {
		all.Insert(job.UID)
	}
	return slices.DeleteFunc(jobs, func(job Workload) bool {
		return !job.Taken && slices.ContainsFunc(job.Resource.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return all.Has(owner.UID) })
	})
}

// knownByPods returns the jobs of the shadows whose kind has not been listed.
func (i *Inventory) knownByPods(work Work) []Workload {
	unlisted, seen := Work{Shadows: work.Shadows}, sets.New[types.UID]("")
	for _, shadow := range work.Shadows {
		if job := jobOfShadow(shadow); !seen.Has(job.UID) && !i.hasListed(job.Kind, shadow.Namespace) {
			seen.Insert(job.UID)
			unlisted.Workloads = append(unlisted.Workloads, Workload{
				Kind: job.Kind, Namespace: shadow.Namespace, Name: job.Name, UID: job.UID, Created: shadow.CreationTimestamp,
				State: stateUnknown, Node: shadow.Spec.NodeName, Taken: true,
			})
		}
	}
	unlisted.attachShadows()
	return unlisted.Workloads
}

// hasListed reports whether the objects of a kind in a namespace have been read.
func (i *Inventory) hasListed(kind, namespace string) bool {
	if kind == kinds.PodKind {
		return true
	}
	scope, listed := i.listedKinds[kind]
	return listed && cmp.Or(scope, namespace) == namespace
}

// MayBeFor reports whether it is the work of the node or pool of a name, as far as the workload itself tells.
// What no node has taken may be, since a selector that names another can be a slip.
func (w Workload) MayBeFor(name string) bool {
	return !w.Taken || w.Node == name || w.selection().pool == name
}

// Selects returns the one node or pool that it allows, if any.
func (w Workload) Selects() string {
	s := w.selection()
	return cmp.Or(s.node, s.pool)
}
