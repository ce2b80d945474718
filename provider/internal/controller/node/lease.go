package node

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// annotatedLeases puts measurements for farnode status and doctor on the node's Lease. That is written
// every few seconds anyway, and unlike the Node it wakes no scheduler.
type annotatedLeases struct {
	coordinationclient.LeaseInterface
	roundTrip         func() time.Duration
	certificateExpiry func() time.Time
}

func (l annotatedLeases) Create(ctx context.Context, lease *coordinationv1.Lease, o metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.LeaseInterface.Create(ctx, l.annotated(lease), o)
}

func (l annotatedLeases) Update(ctx context.Context, lease *coordinationv1.Lease, o metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return l.LeaseInterface.Update(ctx, l.annotated(lease), o)
}

func (l annotatedLeases) annotated(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	delete(lease.Annotations, marks.RoundTripAnnotation)
	delete(lease.Annotations, marks.CertificateExpiryAnnotation)
	if took := l.roundTrip(); took > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marks.RoundTripAnnotation, took.Round(100*time.Microsecond).String())
	}
	if at := l.certificateExpiry(); !at.IsZero() {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marks.CertificateExpiryAnnotation, at.UTC().Format(time.RFC3339))
	}
	return lease
}
