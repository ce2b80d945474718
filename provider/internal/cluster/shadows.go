package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

// DeleteShadow removes a shadow at once, and leaves no marks.DeletionEvidence. Pods().Delete would, and so stop the remote's pod.
func (h *Host) DeleteShadow(ctx context.Context, shadow *corev1.Pod) error {
	if marks.HasShadowFinalizer(shadow) {
		const withoutFinalizer = `{"metadata":{"uid":%q,"$deleteFromPrimitiveList/finalizers":[%q]}}`
		patch := fmt.Appendf(nil, withoutFinalizer, shadow.UID, marks.ShadowFinalizer)
		_, err := h.Pods().Patch(ctx, shadow, types.StrategicMergePatchType, patch)
		if cause, found := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid); found && cause.Field == "metadata.uid" {
			// Another pod has the name by now.
			return nil
		}
		if err != nil && !IsGone(err, shadow.Name) {
			return err
		}
	}
	// No kubelet will end a grace period, so only a deletion without one removes a shadow.
	return h.Pods().Delete(ctx, shadow, new(int64(0)))
}
