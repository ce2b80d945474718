package workload

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// This file takes a job from the host's operator, which has only held it while it waited in Kueue's queue.

// takeFromOperator makes sure that the host's operator runs nothing of a workload that the node wants. ours says that this node will claim it.
func (r *reconcile[T]) takeFromOperator(ours bool) result {
	if !r.facts.host.neverStarted {
		return r.checkInherited()
	}
	if checked := r.requireNoHostPods(); !checked.isDone() || !ours {
		return checked
	}
	return r.clearStatus()
}

// checkInherited looks once for the pods of a long-lived object from before this term. It may have run on the host since
// before its plugin was turned on, and a backup that has been restored has its pods and no status.
func (r *reconcile[T]) checkInherited() result {
	uid := r.host.GetUID()
	isInherited := r.facts.host.longLived && r.host.GetCreationTimestamp().Time.Before(r.startedAt)
	if !isInherited || r.memory.get(uid).hasNoHostPods {
		return done
	}
	checked := r.requireNoHostPods()
	r.memory.update(uid, func(s *objectState) { s.hasNoHostPods = checked.isDone() })
	return checked
}

// requireNoHostPods leaves a job to the operator if that has made a pod which the status does not show yet. KubeRay shows
// none until the cluster is ready, and the training operators make theirs before they write. The admission policies
// cannot see pods, and would hold the operator back for ever, so the finding goes on the job.
func (r *reconcile[T]) requireNoHostPods() result {
	found, err := r.hasHostPods()
	if err != nil {
		return resultOf(fault.Wait(fault.HostError, "farnode cannot tell whether the host's own operator has made pods for it: %v", err))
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
	return resultOf(fault.Wait(fault.HostOperator, "the host's own %s has made pods for this %s, so farnode leaves it alone; %s",
		operator, d.Resource.Kind, hostOperatorRemedy))
}

// hasHostPods reads the host live, since no cache has the pods of other nodes. Pods that have ended count too.
func (r *reconcile[T]) hasHostPods() (found bool, err error) {
	d := r.kind.definition
	var pods []*metav1.PartialObjectMetadata
	err = r.Host.EachMetadata(r.ctx, corev1.SchemeGroupVersion.WithResource("pods"), r.key.Namespace, "!"+marks.ShadowLabel+",!"+marks.QuotaLabel,
		func(pod *metav1.PartialObjectMetadata) {
			found = found || isOwnerlessPodOf(d, r.host, pod)
			if lineage.MayLeadTo(d, pod) {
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
