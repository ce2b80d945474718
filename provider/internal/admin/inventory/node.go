package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/kinds"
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

// Readings are what farnode last wrote on the node's Lease. Those that are not known are zero.
type Readings struct {
	RoundTrip         time.Duration
	CertificateExpiry time.Time
}

// ReadingsOf returns none to a user who may not read the Lease.
func ReadingsOf(ctx context.Context, host *cluster.Host, name string) (r Readings) {
	if lease, err := host.Core.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{}); err == nil {
		r.RoundTrip, _ = time.ParseDuration(lease.Annotations[marks.RoundTripAnnotation])
		r.CertificateExpiry, _ = time.Parse(time.RFC3339, lease.Annotations[marks.CertificateExpiryAnnotation])
	}
	return r
}

// Usage returns what the node's work requests, and what is left. A resource whose capacity is not known has no free amount.
func (w Work) Usage(n *corev1.Node) (used, free corev1.ResourceList) {
	pods, used, free := corev1.ResourceList{}, corev1.ResourceList{}, corev1.ResourceList{}
	for _, workload := range w.Unfinished() {
		if workload.Pod != nil {
			pods = quota.Add(pods, placement.Requests(workload.Pod))
		}
	}
	used = quota.Add(used, pods)
	for _, shadow := range w.Shadows {
		var sizes map[string]corev1.ResourceRequirements
		if kinds.PodOutcome(shadow) == kinds.Unfinished && json.Unmarshal([]byte(shadow.Annotations[marks.ResourcesAnnotation]), &sizes) == nil {
			original := shadow.DeepCopy()
			for _, containers := range [][]corev1.Container{original.Spec.InitContainers, original.Spec.Containers} {
				for i := range containers {
					containers[i].Resources = sizes[containers[i].Name]
				}
			}
			used = quota.Add(used, placement.Requests(original))
		}
	}
	leftOfTotal := quota.SubtractWithNonNegativeResult(n.Status.Capacity, used)
	leftBesidePods := quota.SubtractWithNonNegativeResult(n.Status.Allocatable, pods)
	for name, total := range n.Status.Capacity {
		if placement.IsGuess(name, total) {
			continue
		}
		// Under a quota, Allocatable has the operators' pods taken off already, with whatever others use.
		left, besidePods := leftOfTotal[name], leftBesidePods[name]
		if free[name] = left; besidePods.Cmp(left) < 0 {
			free[name] = besidePods
		}
	}
	return used, free
}
