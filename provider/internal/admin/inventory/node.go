package inventory

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// Node returns nil if the host has no node of that name, and an error if it has one that is not farnode's.
func Node(ctx context.Context, host *cluster.Host, name string) (*corev1.Node, error) {
	found, err := host.Core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading node %q on the host: %w", name, err)
	}
	if guard.CheckVirtual(found) != nil {
		return nil, fmt.Errorf("the host's node %q is not farnode's", name)
	}
	return found, nil
}

// Heartbeat is what farnode last wrote on the node's Lease. What is not known is zero.
type Heartbeat struct {
	RoundTrip         time.Duration
	CertificateExpiry time.Time
	FullQuotas        placement.FullQuotas
}

// HeartbeatOf returns nothing to a user who may not read the Lease.
func HeartbeatOf(ctx context.Context, host *cluster.Host, name string) Heartbeat {
	h, _ := readHeartbeat(ctx, host, name)
	return h
}

func readHeartbeat(ctx context.Context, host *cluster.Host, name string) (h Heartbeat, err error) {
	lease, err := host.Core.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return h, err
	}
	h.RoundTrip, _ = time.ParseDuration(lease.Annotations[marks.RoundTripAnnotation])
	h.CertificateExpiry, _ = time.Parse(time.RFC3339, lease.Annotations[marks.CertificateExpiryAnnotation])
	h.FullQuotas = placement.PublishedFullQuotas(lease)
	return h, nil
}
