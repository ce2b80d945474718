package workload

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// withdrawalTimeout bounds the write that takes an intent back. Unlike the attempt, that is safe after the lease has ended.
const withdrawalTimeout = 15 * time.Second

// setIntent puts an attempt to create a copy on record, or takes it off. That is needed only with
// the finalizer turned off, when a copy can run, end and vanish unseen.
func (r *reconcile[T]) setIntent(ctx context.Context, intent bool) result {
	if r.Config.Remote.Finalizer {
		return done
	}
	record := r.record
	record.Intent = intent
	return r.writeRecord(ctx, record)
}

// withdrawIntent takes an intent back, even if others have written the host object since.
// The next reconcile would take it for a loss.
func (r *reconcile[T]) withdrawIntent(ctx context.Context) result {
	ctx, cancel := context.WithTimeout(ctx, withdrawalTimeout)
	defer cancel()
	for {
		withdrawn := r.setIntent(ctx, false)
		if !apierrors.IsConflict(withdrawn.err) {
			return withdrawn
		}
		live, err := r.hostAPI.Live(ctx, r.key.Namespace, r.key.Name)
		if err != nil {
			return resultOf(err)
		}
		// Without the lease, an intent that reads the same may be the next leader's.
		if isNil(live) || !sameRecord(live, r.host) || r.Lease.Check() != nil {
			return withdrawn
		}
		r.host = live
	}
}

// sameRecord reports whether two reads are of one object, with one record.
func sameRecord(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetAnnotations()[marks.RecordAnnotation] == b.GetAnnotations()[marks.RecordAnnotation]
}
