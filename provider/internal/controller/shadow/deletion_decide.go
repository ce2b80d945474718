package shadow

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// A person who deletes a shadow means its pod. The host's machinery does not: it takes the shadow for a pod on a node that is
// drained, lost or full. So a deletion is passed on only with marks.DeletionEvidence, and if nothing else speaks against it.

// Why a deletion is not passed on. Each ends a sentence of the event on the job.
const (
	notByKubectl = "only a plain kubectl delete pod stops it, and this was a drain, a controller, another client or --cascade=foreground"
	noFinalizer  = "it was no plain kubectl delete pod, or an earlier release of farnode had made the shadow; delete the new one to stop the pod"
	notWitnessed = "farnode was not watching, so it cannot tell who did that; delete the new shadow to stop the pod"
	markedEnded  = "the host had marked the shadow as ended, as it does for the pods of a node that it gives up"
	noNamespace  = "the namespace is being deleted"
	jobNotFound  = "farnode could not tell then that the pod is this job's"
)

// whyNotAsked judges the first version of a shadow that is seen deleted, and is empty if a person has asked for that.
// watched says that a watch has brought it, and not the term's first list.
func whyNotAsked(shadow *corev1.Pod, watched bool) string {
	switch {
	case shadow.DeletionTimestamp == nil:
		return notWitnessed
	case marks.HasShadowFinalizer(shadow):
		return notByKubectl
	case len(marks.DeletionEvidence(shadow)) == 0:
		return noFinalizer
	case graceOf(shadow) == 0 && !watched:
		// An earlier release removes its shadows with such a request, and one may have been cut off halfway.
		return notWitnessed
	default:
		return ""
	}
}

// whyNotMeant finds the traces of machinery whose request looks like kubectl's, or that cuts short a person's grace period.
func whyNotMeant(shadow, original *corev1.Pod) string {
	// The shadow of a pod that its kubelet has evicted shows that pod's condition.
	if cause := translate.DisruptionOf(shadow); cause != nil && translate.DisruptionOf(original) == nil {
		return fmt.Sprintf("the host itself removed it (%s)", cause.Reason)
	}
	if kinds.PodOutcome(shadow) != kinds.Unfinished && kinds.PodOutcome(original) == kinds.Unfinished {
		return markedEnded
	}
	return ""
}

// needsDelete reports whether the remote has yet to hear of a shadow's deletion, or of a second one with less grace.
// wasGraceful says that the first had a grace period. If it had none and the pod is stopping already, it may be the
// deletion with which an earlier release answers that, and must not cut the pod's grace short.
func needsDelete(shadow, original *corev1.Pod, wasGraceful bool) bool {
	return isPresent(original) || wasGraceful && graceOf(shadow) < graceOf(original)
}

func graceOf(deleted metav1.Object) int64 {
	if grace := deleted.GetDeletionGracePeriodSeconds(); grace != nil {
		return *grace
	}
	return 0
}
