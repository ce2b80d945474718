package volumes

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

type condition = corev1.PersistentVolumeClaimCondition

// resizeConditions are those of a twin that its host claim shows.
var resizeConditions = []corev1.PersistentVolumeClaimConditionType{
	corev1.PersistentVolumeClaimResizing, corev1.PersistentVolumeClaimFileSystemResizePending,
	corev1.PersistentVolumeClaimControllerResizeError, corev1.PersistentVolumeClaimNodeResizeError,
}

// claimStatus is the part of a host claim's status that farnode writes.
type claimStatus struct {
	Capacity   corev1.ResourceList `json:"capacity,omitempty"`
	Conditions []condition         `json:"conditions"`
}

// trouble holds the errors of requests about a twin.
type trouble struct{ reading, resizing error }

// status returns what a claim that has its placeholder should show.
func (f facts) status(t trouble, now time.Time) claimStatus {
	own := []condition{f.readiness(t.reading)}
	if t.resizing != nil {
		own = append(own, condition{Type: corev1.PersistentVolumeClaimControllerResizeError, Status: corev1.ConditionTrue, Message: t.resizing.Error()})
	}
	status := claimStatus{Capacity: f.claim.Status.Capacity}
	for _, kind := range resizeConditions {
		isShown := slices.ContainsFunc(own, func(c condition) bool { return c.Type == kind })
		if !f.hasTwin() || isShown {
			continue
		}
		if c := translate.ClaimCondition(f.twin, kind); c.Type != "" {
			own = append(own, condition{Type: kind, Status: c.Status, Reason: fault.Clip(c.Reason, maxReason), Message: c.Message})
		}
	}
	// Until the claim is bound, the host's own controller clears its capacity.
	if size := f.capacity(); size != nil && f.claim.Status.Phase == corev1.ClaimBound {
		status.Capacity = size
	}
	status.Conditions = withOwnConditions(f.claim, own, now)
	return status
}

const maxReason = 120

// capacity is nil while the twin has none.
func (f facts) capacity() corev1.ResourceList {
	if !f.hasTwin() || f.twin.Status.Capacity.Storage().Sign() <= 0 {
		return nil
	}
	return corev1.ResourceList{corev1.ResourceStorage: *f.twin.Status.Capacity.Storage()}
}

func (f facts) readiness(readErr error) condition {
	ready := func(status corev1.ConditionStatus, state translate.VolumeState, message string) condition {
		return condition{Type: marks.TwinReady, Status: status, Reason: string(state), Message: message}
	}
	where := fmt.Sprintf("claim %s on remote %q", f.place().NamespacedName, f.owner.Node)
	switch loss := f.loss(); {
	case readErr != nil:
		return ready(corev1.ConditionUnknown, translate.VolumeUnknown, readErr.Error())
	case loss != nil:
		return ready(corev1.ConditionFalse, translate.VolumeLost, loss.Error())
	case f.twin == nil:
		return ready(corev1.ConditionFalse, translate.VolumePending, where+" is made when a workload needs it")
	case f.twin.Status.Phase != corev1.ClaimBound:
		return ready(corev1.ConditionFalse, translate.VolumePending, where+" has no volume yet; the events say why")
	default:
		return ready(corev1.ConditionTrue, translate.VolumeBound, "the data is in "+where)
	}
}

// withOwnConditions keeps the conditions that others have written, and the time of each that has not changed.
func withOwnConditions(claim *corev1.PersistentVolumeClaim, own []condition, now time.Time) []condition {
	all := slices.DeleteFunc(slices.Clone(claim.Status.Conditions), func(c condition) bool {
		return c.Type == marks.TwinReady || slices.Contains(resizeConditions, c.Type)
	})
	for _, c := range own {
		c.Message, c.LastTransitionTime = fault.Clip(c.Message, fault.MaxMessage), metav1.NewTime(now.Truncate(time.Second))
		if last := translate.ClaimCondition(claim, c.Type); last.Status == c.Status {
			c.LastTransitionTime = last.LastTransitionTime
		}
		all = append(all, c)
	}
	return all
}
