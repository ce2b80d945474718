package workload

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// withdrawalTimeout bounds the write that takes an intent back. Unlike the attempt, that is safe after the lease has ended.
const withdrawalTimeout = 15 * time.Second

func (k *Resources) create(p *resourcePass, copied object, _ metav1.OwnerReference) (object, error) {
	ctx := p.ctx
	if !k.Config.Remote.Finalizer {
		// An intent with no attempt would count as a loss, so a reload or a SIGTERM lets both finish.
		ctx = context.WithoutCancel(ctx)
	}
	leased, cancel := context.WithDeadline(ctx, k.LeaseEnd())
	defer cancel()
	if err := k.intend(leased, p, true); err != nil {
		return nil, err
	}
	attempt, mayExist := cluster.TrackDelivery(leased)
	created, err := k.remote.Create(attempt, copied)
	switch {
	case err == nil:
		return created, nil
	case apierrors.IsAlreadyExists(err):
		if holder, err := p.holder(leased, copied); err != nil || p.isOwn(holder) {
			return holder, err
		}
		err = fault.Wait(fault.NameTaken, "another %s is named %q in %q on remote %q; this one goes when that has gone",
			k.kindName, copied.GetName(), copied.GetNamespace(), k.Remote.Name)
	case mayExist():
		return nil, k.Remote.Fault(err, "creating", k.remote.Resource(), copied.GetNamespace())
	}
	if err := k.withdraw(ctx, p); err != nil {
		return nil, err
	}
	return nil, k.Remote.Fault(err, "creating", k.remote.Resource(), copied.GetNamespace())
}

// withdraw takes an intent back, even if others have written the host object since. The next pass would take it for a loss.
func (k *Resources) withdraw(ctx context.Context, p *resourcePass) error {
	ctx, cancel := context.WithTimeout(ctx, withdrawalTimeout)
	defer cancel()
	for {
		conflict := k.intend(ctx, p, false)
		if !apierrors.IsConflict(conflict) {
			return conflict
		}
		live, err := p.controller.host.Live(ctx, p.host.GetNamespace(), p.host.GetName())
		if err != nil {
			return err
		}
		// Without the lease, an intent that reads the same may be the next leader's.
		if live == nil || live.GetAnnotations()[marks.RecordAnnotation] != p.host.GetAnnotations()[marks.RecordAnnotation] ||
			live.GetUID() != p.host.GetUID() || k.CheckLease() != nil {
			return conflict
		}
		p.host = live
	}
}

// intend puts an attempt on record, or withdraws it. That is needed only with no finalizer, when a copy can run, end and vanish unseen.
func (k *Resources) intend(ctx context.Context, p *resourcePass, intent bool) error {
	if k.Config.Remote.Finalizer {
		return nil
	}
	record := p.record
	record.Intent = intent
	_, err := p.writeRecordIn(ctx, record)
	return err
}
