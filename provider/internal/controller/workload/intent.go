package workload

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// withdrawalTimeout bounds the write that takes an intent back.
const withdrawalTimeout = 15 * time.Second

// attempt is what one reconcile knows of its try at creating a custom resource.
type attempt struct {
	// intended says that it has put the intent on record, and cleared that an earlier one has been shown to have made nothing.
	intended, cleared bool
	// delivered says that its create may have reached the remote.
	delivered bool
}

// madeNothing reports whether the intent on record is known to be void.
func (a attempt) madeNothing() bool { return (a.intended || a.cleared) && !a.delivered }

// needsWithdrawal leaves an earlier intent in place through a wait that is soon over, which saves two writes.
func (a attempt) needsWithdrawal(waited result) bool {
	isBrief := a.cleared && waited.reason == fault.CacheBehind
	return a.madeNothing() && !isBrief
}

func (r *reconcile[T]) withIntent(record marks.Record) marks.Record {
	record.Intent = true
	record.Attempt = marks.Attempt{Version: r.copies.Version(r.remoteNamespace()), Time: metav1.NewTime(r.Remote.Now())}
	return record
}

// attemptContext lets an attempt finish despite a reload or a SIGTERM, if the finalizer is turned off.
// Its outcome could not be told after a long pause.
func (r *reconcile[T]) attemptContext() context.Context {
	if r.Config.Remote.Finalizer {
		return r.ctx
	}
	return context.WithoutCancel(r.ctx)
}

// withdrawIntent takes an intent back, even if others have written the host object since.
// A job that waits for long must not carry one, as the remote's history would expire.
func (r *reconcile[T]) withdrawIntent() result {
	ctx, cancel := context.WithTimeout(r.attemptContext(), withdrawalTimeout)
	defer cancel()
	for {
		// Without the lease, the next leader may be acting on this very intent.
		if err := r.Lease.Check(); err != nil {
			return resultOf(err)
		}
		record := r.record
		record.Intent, record.Attempt = false, marks.Attempt{}
		withdrawn := r.writeRecord(ctx, record)
		if !apierrors.IsConflict(withdrawn.err) {
			return withdrawn
		}
		live, err := r.hostAPI.Live(ctx, r.key.Namespace, r.key.Name)
		if err != nil {
			return resultOf(err)
		}
		if isNil(live) || !sameRecord(live, r.host) {
			return withdrawn
		}
		r.host = live
	}
}

// sameRecord reports whether two reads are of one object, with one record.
func sameRecord(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetAnnotations()[marks.RecordAnnotation] == b.GetAnnotations()[marks.RecordAnnotation]
}

// hostHas reports whether the host object holds exactly this record of this node's.
func (r *reconcile[T]) hostHas(record marks.Record) bool {
	return r.signed(record).String() == r.host.GetAnnotations()[marks.RecordAnnotation]
}

func (r *reconcile[T]) signed(record marks.Record) marks.Record {
	record.UID, record.Node, record.By = r.host.GetUID(), r.Config.NodeName, marks.Writer{}
	return record
}
