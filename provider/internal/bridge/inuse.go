package bridge

import (
	"context"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// readInUse learns from the Node what earlier configs have left running, and has the next term follow that too.
func (b *bridge) readInUse(ctx context.Context, c *config.Config) (stored marks.InUse, err error) {
	err = b.untilHostAnswers(ctx, func(ctx context.Context) error {
		stored, err = b.storedInUse(ctx, c)
		return err
	})
	if err != nil {
		return stored, err
	}
	catalog := b.resolved.Catalog
	termKinds, err := inuse.KindsFor(stored, b.definitions, catalog.Definitions(catalog.Names()))
	if err != nil {
		b.log.WithError(err).Warn("the jobs of a plugin that has gone cannot be followed; put its file back")
	}
	b.kinds.Store(&termKinds)
	b.remote.SetFormer(inuse.FormerNamespaces(stored, c.Remote))
	for _, former := range b.remote.Former() {
		b.log.Infof("following the work that an earlier config sent to namespace %s, until it has gone", former.Name)
	}
	for _, d := range termKinds.TurnedOff {
		b.log.Infof("plugin %s is turned off; following its %s until they have gone", d.Plugin, d.Resource)
	}
	return stored, nil
}

// storedInUse goes by the leader's Lease if the Node has been deleted, and has not been told again.
func (b *bridge) storedInUse(ctx context.Context, c *config.Config) (marks.InUse, error) {
	object, err := b.host.Unthrottled.CoreV1().Nodes().Get(ctx, c.NodeName, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return marks.InUse{}, fmt.Errorf("reading node %q on the host: %w", c.NodeName, err)
	}
	if err == nil && metav1.HasAnnotation(object.ObjectMeta, marks.InUseAnnotation) {
		return marks.InUseOf(object), nil
	}
	lease, err := b.host.Unthrottled.CoordinationV1().Leases(c.Host.LeaseNamespace).
		Get(ctx, marks.LeaderLease(c.NodeName), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return marks.InUse{}, nil
	}
	if err != nil {
		return marks.InUse{}, fmt.Errorf("reading the leader's lease on the host: %w", err)
	}
	return marks.InUseOf(lease), nil
}

// inUseLeases is the elector's client. It has each renewal carry what must outlive the Node or the process,
// since a write of its own would fail the next renewal.
type inUseLeases struct {
	typedcoordinationv1.LeaseInterface
	bridge *bridge
}

func (l inUseLeases) Leases(string) typedcoordinationv1.LeaseInterface { return l }

func (l inUseLeases) Update(ctx context.Context, lease *coordinationv1.Lease, o metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	// The elector sends its own object again after a failure, and that must keep the watermark which the host has.
	lease = lease.DeepCopy()
	if t := l.bridge.term.Load(); t != nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, marks.InUseAnnotation, t.inUse.Backup().String())
		if cordon := t.node.Cordon(); cordon != nil {
			cordon.StoreOn(&lease.ObjectMeta)
		}
	}
	stored := func() {}
	// Usage is counted by the remote's clock, as the starts and ends of its pods are.
	if clock := l.bridge.remote.Clock(); clock.IsKnown() {
		stored = l.bridge.meter.Stamp(&lease.ObjectMeta, clock.Now())
	}
	updated, err := l.LeaseInterface.Update(ctx, lease, o)
	if err == nil {
		stored()
	}
	return updated, err
}

// followedKinds are the enabled ones, and those that are turned off and still have work.
func (b *bridge) followedKinds() []*kinds.Definition {
	if known := b.kinds.Load(); known != nil {
		return known.Followed()
	}
	return b.definitions
}

// outstanding is inuse.Options.Outstanding. Secrets and the like have no workloads of their own.
func (t *term) outstanding(resource string) (namespaces sets.Set[string], known bool) {
	if resource == "pods" {
		return t.pods.Outstanding()
	}
	namespaces, known = sets.New[string](), true
	for _, r := range t.resources {
		if r.Definition().Resource.String() == resource {
			ofVersion, versionKnown := r.Outstanding()
			namespaces, known = namespaces.Union(ofVersion), known && versionKnown
		}
	}
	return namespaces, known
}

// closeTunnelsOutOfScope ends the tunnels to a former namespace that has been given up, which no controller watches any more.
func (b *bridge) closeTunnelsOutOfScope(l leadership) {
	for _, namespace := range l.gateway.Namespaces() {
		if !slices.Contains(b.remote.Scopes(), b.remote.Scope(namespace)) {
			l.gateway.SetRelays(namespace, nil)
			l.gateway.SetRoutes(namespace, nil)
		}
	}
}
