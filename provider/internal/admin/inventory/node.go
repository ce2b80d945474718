package inventory

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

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
}

// HeartbeatOf returns nothing to a user who may not read the Lease.
func HeartbeatOf(ctx context.Context, host *cluster.Host, name string) (h Heartbeat) {
	if lease, err := host.Core.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{}); err == nil {
		h.RoundTrip, _ = time.ParseDuration(lease.Annotations[marks.RoundTripAnnotation])
		h.CertificateExpiry, _ = time.Parse(time.RFC3339, lease.Annotations[marks.CertificateExpiryAnnotation])
	}
	return h
}

// usage returns what the node's work requests, and what is left. A resource whose capacity is not known has no free amount.
func (w Work) usage(n *corev1.Node) (used, free corev1.ResourceList) {
	var byPods, byShadows corev1.ResourceList
	for _, workload := range w.Unfinished() {
		if workload.Pod != nil {
			byPods = quota.Add(byPods, placement.Requests(workload.Pod))
		}
	}
	for _, shadow := range w.Shadows {
		byShadows = quota.Add(byShadows, remoteRequests(shadow))
	}
	used = quota.Add(byPods, byShadows)
	ofCapacity := quota.SubtractWithNonNegativeResult(n.Status.Capacity, used)
	// Under a quota, Allocatable has the operators' pods taken off already, with whatever others use.
	allocatable := placement.KnownAllocatable(n)
	ofAllocatable := quota.SubtractWithNonNegativeResult(allocatable, byPods)
	free = corev1.ResourceList{}
	for name := range allocatable {
		free[name] = ofCapacity[name]
		if less := ofAllocatable[name]; less.Cmp(free[name]) < 0 {
			free[name] = less
		}
	}
	return used, free
}

// remoteRequests returns what the pod that a shadow stands for takes on the remote.
func remoteRequests(shadow *corev1.Pod) corev1.ResourceList {
	if original := placement.AsOnRemote(shadow); original != nil {
		return placement.Requests(original)
	}
	return nil
}
