package node

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// nodesProbeInterval is how often a probe of the remote asks for its nodes. It takes the place of the usual one,
// so that a right which is given or taken is noticed with no further request.
const nodesProbeInterval = 40 * time.Second

// followNodes watches the remote's nodes for as long as farnode may, until ctx ends. A watch that is refused would ask every few seconds.
func (r *capacityReader) followNodes(ctx context.Context) {
	if !r.config.Remote.ReadNodes {
		r.withoutNodes.Store(true)
		r.changed()
		return
	}
	_ = wait.PollUntilContextCancel(ctx, probeInterval, true, func(ctx context.Context) (bool, error) {
		return r.probeNodes(ctx) == nil, nil
	})
	for {
		select {
		case <-ctx.Done():
			return
		case allowed := <-r.mayListNodes:
			if allowed {
				r.nodes.Start(ctx, metav1.NamespaceAll)
			} else {
				r.nodes.Stop(metav1.NamespaceAll)
			}
			if r.withoutNodes.Swap(!allowed) == allowed {
				r.changed()
			}
		}
	}
}

// probeNodes asks whether farnode may list the remote's nodes. A refusal is an answer, and no error.
func (r *capacityReader) probeNodes(ctx context.Context) error {
	nodes := r.remote.Unthrottled.CoreV1().RESTClient().Get().Resource("nodes").MaxRetries(0)
	err := nodes.Param("fieldSelector", cluster.ProbeSelector).Param("resourceVersion", "0").Do(ctx).Error()
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	select {
	case r.mayListNodes <- err == nil:
	default:
	}
	return nil
}
