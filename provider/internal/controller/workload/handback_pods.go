package workload

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const unfinishedPods = "status.phase!=" + string(corev1.PodSucceeded) + ",status.phase!=" + string(corev1.PodFailed)

// operatorPods selects the remote's unfinished pods that are not copies.
func (r *reconcile[T]) operatorPods() metav1.ListOptions {
	notCopies := marks.KindLabel + "!=" + r.Rules().Owner.Labels(kinds.PodKind)[marks.KindLabel]
	return metav1.ListOptions{LabelSelector: notCopies, FieldSelector: unfinishedPods}
}

// awaitNoPods waits until no pod that could be the suspended copy's has anything left to run.
func (r *reconcile[T]) awaitNoPods() result {
	if found, read := r.hasUnfinishedPods(); !found {
		return read
	}
	r.recheckAfter(time.Second)
	return resultOf(fault.Wait(fault.CopyStopping, "it moves once its pods on remote %q have gone: %s", r.Remote.Name, r.record.HandBack.Why))
}

// hasUnfinishedPods reads the remote live.
func (r *reconcile[T]) hasUnfinishedPods() (bool, result) {
	namespace := r.copy.GetNamespace()
	pods, err := r.Remote.Metadata.Resource(kinds.PlainPod.Resource.GVR()).Namespace(namespace).List(r.ctx, r.operatorPods())
	if err != nil {
		return false, resultOf(r.Remote.Fault(err, "listing", "pods", namespace)).neverRefusal()
	}
	// A new tracer remembers no owner that has gone since.
	tracer := lineage.NewTracer(r.Remote.Metadata)
	for i := range pods.Items {
		found, err := r.mayBePodOfCopy(tracer, &pods.Items[i])
		if err != nil {
			return false, resultOf(r.Remote.Fault(err, "reading", "the owners of pods", namespace)).neverRefusal()
		}
		if found {
			return true, done
		}
	}
	return false, done
}

func (r *reconcile[T]) mayBePodOfCopy(tracer *lineage.Tracer, pod metav1.Object) (bool, error) {
	d := r.kind.definition
	if isOwnerlessPodOf(d, r.copy, pod) {
		return true, nil
	}
	root, err := tracer.Root(r.ctx, d, pod)
	if root != nil || err != nil {
		return root != nil && root.UID == r.copy.GetUID(), err
	}
	// An operator suspends a job by deleting what stands between it and its pods, which then take their time to stop.
	if !labels.SelectorFromSet(r.Rules().Owner.PodLabels(r.key.Namespace)).Matches(labels.Set(pod.GetLabels())) {
		return false, nil
	}
	return tracer.IsOrphan(r.ctx, d, pod)
}
