package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// standIn is all that is ever done for a DaemonSet's pod that runs nowhere. It is no wait that anybody should be warned of.
func (r *reconcile[T]) standIn() result {
	shown, err := r.kind.placeholder.AsPlaceholder(r.ctx, r.host)
	if err != nil {
		return resultOf(err)
	}
	if written := r.writeStatus(shown, marks.Manager); !written.isDone() {
		return written
	}
	return waitFor(fault.NotSelected)
}

// AsPlaceholder leaves out since when the pod is Ready, unless its DaemonSet needs that for minReadySeconds.
// kubectl logs and exec on a DaemonSet pick the pod that has been Ready longest, and one with no time last.
func (k podKind) AsPlaceholder(ctx context.Context, host *corev1.Pod) (*corev1.Pod, error) {
	if translate.IsReadyPlaceholder(host) {
		return host, nil
	}
	owner, err := k.host.Core.AppsV1().DaemonSets(host.Namespace).Get(ctx, metav1.GetControllerOfNoCopy(host).Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	readySince := host.CreationTimestamp
	if err == nil && owner.Spec.MinReadySeconds == 0 {
		readySince = metav1.Time{}
	}
	return translate.PlaceholderPod(host, readySince), nil
}
