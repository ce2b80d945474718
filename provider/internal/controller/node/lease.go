package node

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// annotatedLeases puts measurements for farnode status and doctor on the node's Lease. That is written
// every few seconds anyway, and unlike the Node it wakes no scheduler.
type annotatedLeases struct {
	coordinationclient.LeaseInterface
	roundTrip         func() time.Duration
	certificateExpiry func() time.Time
	fullQuotas        func() placement.FullQuotas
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
	delete(lease.Annotations, marks.FullQuotasAnnotation)
	if full := l.fullQuotas(); len(full) > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marks.FullQuotasAnnotation, full.Annotation())
	}
	if took := l.roundTrip(); took > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marks.RoundTripAnnotation, took.Round(100*time.Microsecond).String())
	}
	if at := l.certificateExpiry(); !at.IsZero() {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marks.CertificateExpiryAnnotation, at.UTC().Format(time.RFC3339))
	}
	return lease
}

// fullQuotas leaves out, where any namespace of the remote may be used, those that have no work of this node.
func (n *Node) fullQuotas() placement.FullQuotas {
	quotas := n.Quotas(metav1.NamespaceAll)
	if n.reader.namespaces() == nil {
		var inUse marks.InUse
		if object := n.Object(); object != nil {
			inUse = marks.InUseOf(object)
		}
		quotas = slices.DeleteFunc(slices.Clone(quotas), func(q *corev1.ResourceQuota) bool { return !inUse.HasNamespace(q.Namespace) })
	}
	return placement.FullOf(quotas)
}
