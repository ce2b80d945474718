package relays

import (
	"cmp"
	"context"
	"sync"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Remover stands in for the network's controllers while the config has no network. It removes what an earlier
// config left on the remote, with two requests for each namespace, no watch, and no right of its own.
type Remover struct {
	owner  marks.Owner
	lease  guard.Lease
	remote *cluster.Remote
	queue  queue.Queue[string]
	// seen holds the namespaces that have been put in the queue.
	seen sync.Map
}

// NewRemover returns a Remover for the namespaces that may have had relays.
func NewRemover(owner marks.Owner, lease guard.Lease, remote *cluster.Remote, anchors *anchor.Anchors) *Remover {
	r := &Remover{owner: owner, lease: lease, remote: remote}
	r.queue = queue.New(func(namespace string) queue.Flow { return queue.Flow{Namespace: namespace} })
	anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
		// What an anchor comes to list during this term is not the network's.
		if _, seen := r.seen.LoadOrStore(a.Namespace, true); !seen && !gone && anchor.Lists(a, "services") {
			r.queue.Add(a.Namespace)
		}
	})
	return r
}

// Run works until ctx ends.
func (r *Remover) Run(ctx context.Context, log logrus.FieldLogger) {
	r.queue.Run(ctx, log, 1, r.remove)
}

// Depth returns how many namespaces wait for a worker.
func (r *Remover) Depth() int { return r.queue.Len() }

func (r *Remover) remove(ctx context.Context, namespace string) error {
	core := r.remote.Core.CoreV1()
	pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: r.owner.Labels(marks.RelayKind).String()})
	if err != nil {
		return err
	}
	services, err := core.Services(namespace).List(ctx, metav1.ListOptions{LabelSelector: r.owner.Labels(marks.HostServiceKind).String()})
	if err := cmp.Or(err, r.lease.Check()); err != nil {
		return err
	}
	var errs []error
	for _, pod := range pods.Items {
		if r.owner.IsRelay(&pod) {
			errs = append(errs, r.remote.Pods().Delete(ctx, &pod, nil))
		}
	}
	for _, service := range services.Items {
		if _, ours := r.owner.HostService(&service); ours {
			errs = append(errs, r.remote.Services().Delete(ctx, &service, nil))
		}
	}
	return cmp.Or(errs...)
}
