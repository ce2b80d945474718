package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// RemoveEndpointSlices deletes a node's EndpointSlices, for a config that has turned network.inbound off.
// It is no error to lack the right, as farnode does by then if farnode join made the change, and so deleted them.
func (h *Host) RemoveEndpointSlices(ctx context.Context, node string) error {
	list, err := h.Core.DiscoveryV1().EndpointSlices(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		LabelSelector: marks.EndpointSliceLabels(node).String(),
	})
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = h.EndpointSlices().Delete(ctx, &list.Items[i], nil)
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
