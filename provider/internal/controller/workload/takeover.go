package workload

import (
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// This file takes a job from the host's operator, if that has started nothing of it.

// takeFromOperator makes sure that the host's operator runs nothing of a workload that the node wants. ours says that this node will claim it.
func (r *reconcile[T]) takeFromOperator(ours bool) result {
	if !r.facts.host.neverStarted {
		return r.checkInherited()
	}
	// What an operator makes for a job in a queue is no sign of a start, so only pods count.
	if checked := r.requireNoneOnHost("pods", r.hasHostPods); !checked.isDone() || !ours {
		return checked
	}
	r.setUnguarded(r.host.GetUID(), false)
	return r.clearStatus()
}

// setUnguarded notes whether a custom resource has been there at a time when no admission policy may have held its operator back.
func (c *controller[T]) setUnguarded(uid types.UID, unguarded bool) {
	if c.kind.traits().hasOperator {
		c.memory.update(uid, func(s *objectState) { s.isUnguarded = unguarded })
	}
}

// checkInherited looks once for what the host's operator has made for an object that was there before the node watched its kind,
// or before it wanted it. No status need show that: Trainer 2.0 writes none while a job runs, and a restored backup has none.
func (r *reconcile[T]) checkInherited() result {
	uid := r.host.GetUID()
	// An object is in the cache a moment before hostChanged has heard of it.
	isUnguarded := !r.hosts.State(r.key.Namespace).Synced() || r.memory.get(uid).isUnguarded
	if !r.facts.hasOperator || !isUnguarded || r.facts.host.claimedBy != "" {
		return done
	}
	checked := r.requireNoneOnHost("pods", r.hasHostPods)
	if checked.isDone() {
		checked = r.requireNoneOnHost("anything", r.hasHostChild)
	}
	r.setUnguarded(uid, !checked.isDone())
	return checked
}

// requireNoneOnHost leaves a job to the operator if that has made something which the status does not show yet. KubeRay shows
// no pod until the cluster is ready, and the training operators make theirs before they write. The admission policies
// cannot see those, and would hold the operator back for ever, so the finding goes on the job.
func (r *reconcile[T]) requireNoneOnHost(what string, look func() (bool, error)) result {
	found, err := look()
	if err != nil {
		return resultOf(fault.Wait(fault.HostError, "farnode cannot tell whether the host's own operator has made %s for it: %v", what, err))
	}
	if !found {
		return done
	}
	var patch recordPatch
	patch.Metadata.ResourceVersion = r.host.GetResourceVersion()
	patch.Metadata.Annotations = map[string]string{marks.StartedOnHostAnnotation: string(r.host.GetUID())}
	data, err := json.Marshal(patch)
	if err != nil {
		return resultOf(err)
	}
	host, err := r.hostAPI.Patch(r.ctx, r.host, types.MergePatchType, data)
	if err != nil {
		return hostResult("leave it to the operator on", err)
	}
	r.host = r.hosts.Observe(host)
	return startedOnHost(r.kind.definition, r.facts.host)
}

func startedOnHost(d *kinds.Definition, host hostFacts) result {
	operator := "operator"
	if host.operator != "" {
		operator += " (" + host.operator + ")"
	}
	return resultOf(fault.Wait(fault.HostOperator, "the host's own %s has made pods for this %s, or something that makes them, "+
		"so farnode leaves it alone; %s", operator, d.Resource.Kind, hostOperatorRemedy))
}

// hasHostPods reads the host live, since no cache has the pods of other nodes. Pods that have ended count too,
// and so do the shadows of a child that has been forwarded by itself.
func (r *reconcile[T]) hasHostPods() (found bool, err error) {
	d := r.kind.definition
	selector := "!" + marks.QuotaLabel
	if len(childKinds(d)) == 0 {
		selector += ",!" + marks.ShadowLabel
	}
	var pods []*metav1.PartialObjectMetadata
	err = r.Host.EachMetadata(r.ctx, corev1.SchemeGroupVersion.WithResource("pods"), r.key.Namespace, selector,
		func(pod *metav1.PartialObjectMetadata) {
			found = found || isOwnerlessPodOf(d, r.host, pod)
			if lineage.MayLeadTo(d, pod) && !isShadowOf(r.host, pod) {
				pods = append(pods, pod)
			}
		})
	if err != nil || found {
		return found, err
	}
	for _, pod := range pods {
		root, err := r.hostTracer.Root(r.ctx, d, pod)
		if err != nil {
			return false, err
		}
		if root != nil && root.UID == r.host.GetUID() {
			return true, nil
		}
	}
	return false, nil
}

// hasHostChild finds a child that has no pod here, as one that waits on a remote. Most roles may list only the kinds
// that the node forwards, so a child of any other is looked for under the job's own name.
func (r *reconcile[T]) hasHostChild() (found bool, err error) {
	d := r.kind.definition
	visit := func(child *metav1.PartialObjectMetadata) { found = found || isOwnedBy(r.host, child) }
	for _, kind := range childKinds(d) {
		err := r.Host.EachMetadata(r.ctx, kind.GVR(), r.key.Namespace, "", visit)
		if apierrors.IsForbidden(err) {
			var namesake *metav1.PartialObjectMetadata
			if namesake, err = r.Host.Metadata.Resource(kind.GVR()).Namespace(r.key.Namespace).Get(r.ctx, r.key.Name, metav1.GetOptions{}); err == nil {
				visit(namesake)
			}
		}
		isOnlyAGuess := apierrors.IsForbidden(err) && !slices.Contains(d.Children.SameName, kind.Kind)
		if err != nil && !apierrors.IsNotFound(err) && !isOnlyAGuess {
			return false, err
		}
	}
	return found, nil
}

// childKinds are the kinds between a job and its pods whose mere existence says that it has been started.
// A Job's does not, since an operator may make one suspended.
func childKinds(d *kinds.Definition) []kinds.Resource {
	return slices.DeleteFunc(slices.Clone(d.PodOwners), func(owner kinds.Resource) bool {
		return owner == kinds.PlainPod.Resource || owner.GVR().GroupResource() == batchv1.Resource("jobs")
	})
}

// isOwnedBy counts any owner, since not every operator makes a job the controller.
func isOwnedBy(job, object metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == job.GetUID() })
}

// isShadowOf picks what is left of a job's own copy after a hand-back.
func isShadowOf(job, pod metav1.Object) bool {
	_, isShadow := pod.GetLabels()[marks.ShadowLabel]
	return isShadow && isOwnedBy(job, pod)
}

// isOwnerlessPodOf goes by labels, as for a Spark driver. A pod that is older than the job was an earlier one's of that name.
func isOwnerlessPodOf(d *kinds.Definition, job, pod metav1.Object) bool {
	isOlder := pod.GetCreationTimestamp().Time.Before(job.GetCreationTimestamp().Time)
	if len(pod.GetOwnerReferences()) > 0 || isOlder || pod.GetLabels()[d.Children.NameLabel] != job.GetName() {
		return false
	}
	children, err := labels.Parse(d.Children.Selector)
	return err == nil && children.Matches(labels.Set(pod.GetLabels()))
}

// clearStatus removes the status, and with it its field manager. A job that the host's operator only held in its queue
// is then like any new one, however long it waits and whoever edits it. The write is a compare-and-swap
// on the version that proved that it has never started.
func (r *reconcile[T]) clearStatus() result {
	next, err := r.kind.mirror.WithStatus(r.host, nil)
	if err != nil {
		return resultOf(err)
	}
	cleared := r.writeStatus(next, marks.Manager)
	r.readFacts()
	return cleared
}
