package workload

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement"
)

// parentRecheck is how often a child asks again whether its parent is forwarded.
const parentRecheck = 3 * time.Second

// ParentKinds lets a Policy read the host's objects of each kind.
func ParentKinds(host *cluster.Host, all []HostResources) (parents []placement.ParentKind) {
	for _, hosts := range all {
		get := func(ctx context.Context, namespace string, ref metav1.OwnerReference) (object, error) {
			if err := hosts.Cache.State(namespace).Err; apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
				return nil, err
			}
			if cached := hosts.Cache.Get(types.NamespacedName{Namespace: namespace, Name: ref.Name}); cached != nil && cached.GetUID() == ref.UID {
				return cached, nil
			}
			// The child's watch may be ahead of the parent's.
			live, err := host.Custom(hosts.Definition.Resource.GVR()).Live(ctx, namespace, ref.Name)
			if live == nil || live.GetUID() != ref.UID {
				return nil, err
			}
			return live, nil
		}
		parents = append(parents, placement.ParentKind{Definition: hosts.Definition, TurnedOff: hosts.TurnedOff, Get: get})
	}
	return parents
}

// madeForParent is the wait of what the host's operator has made for a forwarded parent.
func madeForParent(what, parent string) error {
	return fault.Wait(fault.HostOperator,
		"the host's own operator made this %s for %s, which farnode forwards whole; running it would run the job twice; %s",
		what, parent, hostOperatorRemedy)
}

// childWait is madeForParent for a custom resource. Its status is left to whoever made it.
type childWait struct{ error }

// awaitParent tells of a child in an event alone. The parent may yet turn out to stay on the host.
func (r *reconcile[T]) awaitParent(wait childWait) result {
	r.Events.Warn(r.host, fault.HostOperator, fault.As(wait.error).Message)
	return r.waitUpTo(parentRecheck, fault.NotSelected)
}
