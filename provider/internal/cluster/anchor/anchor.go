// Package anchor keeps one ConfigMap in each remote namespace that the node has used.
//
// It is the controller of copied pods, which keeps a remote ReplicaSet from adopting them. Its
// keys name the resources that were copied there, so that after a restart farnode watches
// those and asks for nothing else. No running work depends on it, and one that is deleted is made again.
package anchor

import (
	"context"
	"maps"
	"sync"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Kind is that of an anchor, for marks.
const Kind = "Anchor"

// Anchors are the anchors of one node.
type Anchors struct {
	*cluster.Cache[*corev1.ConfigMap]
	remote           *cluster.Remote
	owner            marks.Owner
	createNamespaces bool
	// writing keeps a burst of new workloads from racing to write the same anchor.
	writing sync.Mutex
	repairs *rate.Limiter
}

// New returns the anchors. They are known once Start has been called for each scope.
func New(remote *cluster.Remote, owner marks.Owner, createNamespaces bool) *Anchors {
	return &Anchors{
		remote:           remote,
		owner:            owner,
		createNamespaces: createNamespaces,
		repairs:          rate.NewLimiter(rate.Every(repairInterval), repairBurst),
		Cache: cluster.NewCache(cluster.CacheOptions[*corev1.ConfigMap]{
			Source: remote.CoreSource("configmaps"),
			// The name is a digest of the owner, and nobody can take that off.
			Fields: "metadata.name=" + owner.AnchorName(),
		}),
	}
}

// ForNamespace returns the anchor of a remote namespace, or nil.
func (a *Anchors) ForNamespace(namespace string) *corev1.ConfigMap {
	return a.Get(types.NamespacedName{Namespace: namespace, Name: a.owner.AnchorName()})
}

// Lists reports whether a resource was ever copied to an anchor's namespace.
func Lists(anchor *corev1.ConfigMap, resource string) bool {
	if anchor == nil {
		return false
	}
	_, listed := anchor.Data[resource]
	return listed
}

// Ensure makes the namespace's anchor list a resource, and returns a reference that makes the anchor a controller.
func (a *Anchors) Ensure(ctx context.Context, namespace, resource string) (metav1.OwnerReference, error) {
	anchor := a.ForNamespace(namespace)
	if !Lists(anchor, resource) {
		var err error
		if anchor, err = a.write(ctx, namespace, resource, a.createNamespaces); err != nil {
			return metav1.OwnerReference{}, err
		}
	}
	if err := checkUsable(anchor, a.remote.Name); err != nil {
		return metav1.OwnerReference{}, err
	}
	return Reference(anchor), nil
}

// Restore makes the namespace's anchor list resources again. It makes no namespace: gone says that there is none, or soon will be.
func (a *Anchors) Restore(ctx context.Context, namespace string, resources []string) (gone bool, err error) {
	for _, resource := range resources {
		if Lists(a.ForNamespace(namespace), resource) {
			continue
		}
		_, err := a.write(ctx, namespace, resource, false)
		if f := fault.As(err); f != nil && f.Reason == fault.MissingNamespace {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// Unlist takes a resource off the namespace's anchor.
func (a *Anchors) Unlist(ctx context.Context, namespace, resource string) error {
	client := a.remote.Core.CoreV1().ConfigMaps(namespace)
	anchor, err := client.Get(ctx, a.owner.AnchorName(), metav1.GetOptions{})
	if err == nil && Lists(anchor, resource) {
		delete(anchor.Data, resource)
		_, err = client.Update(ctx, anchor, metav1.UpdateOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return a.remote.Fault(err, "updating", "configmaps", namespace)
}

// checkUsable refuses an anchor that is being deleted, as the garbage collector would take its new dependents with it.
func checkUsable(anchor *corev1.ConfigMap, remote string) error {
	if anchor.DeletionTimestamp != nil {
		return fault.Wait(fault.RemoteError, "ConfigMap %s/%s on remote %q is being deleted", anchor.Namespace, anchor.Name, remote)
	}
	return nil
}

// Reference makes an anchor the controller of an object.
func Reference(anchor *corev1.ConfigMap) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: anchor.Name, UID: anchor.UID, Controller: new(true)}
}

func (a *Anchors) write(ctx context.Context, namespace, resource string, mayCreateNamespace bool) (*corev1.ConfigMap, error) {
	a.writing.Lock()
	defer a.writing.Unlock()
	cached, client := a.ForNamespace(namespace), a.remote.Core.CoreV1().ConfigMaps(namespace)
	if Lists(cached, resource) {
		return cached, nil
	}
	// That saves a round trip, unless the cache is behind.
	if cached != nil {
		if anchor, err := client.Update(ctx, withResource(cached, resource), metav1.UpdateOptions{}); err == nil {
			return a.Observe(anchor), nil
		}
	}
	anchor, err := client.Get(ctx, a.owner.AnchorName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return a.create(ctx, namespace, resource, mayCreateNamespace)
	case err != nil:
		return nil, a.remote.Fault(err, "reading", "configmaps", namespace)
	case Lists(anchor, resource):
		return anchor, nil
	}
	anchor, err = client.Update(ctx, withResource(anchor, resource), metav1.UpdateOptions{})
	if err != nil {
		return nil, a.remote.Fault(err, "updating", "configmaps", namespace)
	}
	return a.Observe(anchor), nil
}

func (a *Anchors) create(ctx context.Context, namespace, resource string, mayCreateNamespace bool) (*corev1.ConfigMap, error) {
	client := a.remote.Core.CoreV1().ConfigMaps(namespace)
	wanted := withResource(&corev1.ConfigMap{ObjectMeta: ownedBy(a.owner, Kind, a.owner.AnchorName())}, resource)
	anchor, err := client.Create(ctx, wanted, metav1.CreateOptions{})
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil, fault.Wait(fault.MissingNamespace, "namespace %q on remote %q is being deleted", namespace, a.remote.Name)
	}
	if cluster.IsGone(err, namespace) {
		if !mayCreateNamespace {
			return nil, fault.Wait(fault.MissingNamespace,
				"namespace %q does not exist on remote %q; create it, or set remote.createNamespaces in farnode's config", namespace, a.remote.Name)
		}
		if err := a.createNamespace(ctx, namespace); err != nil {
			return nil, err
		}
		anchor, err = client.Create(ctx, wanted, metav1.CreateOptions{})
	}
	return anchor, a.remote.Fault(err, "creating", "configmaps", namespace)
}

func (a *Anchors) createNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: ownedBy(a.owner, "Namespace", name)}
	_, err := a.remote.Core.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return fault.FromRemote(a.remote.Name, "creating namespace "+name, err)
}

// withResource returns a copy of an anchor that also lists a resource.
func withResource(anchor *corev1.ConfigMap, resource string) *corev1.ConfigMap {
	changed := anchor.DeepCopy()
	changed.Data = map[string]string{resource: ""}
	maps.Copy(changed.Data, anchor.Data)
	return changed
}

// ownedBy returns the metadata of an object that a node makes for itself, with no source on the host.
func ownedBy(owner marks.Owner, kind, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        name,
		Labels:      owner.Labels(kind),
		Annotations: map[string]string{marks.HostClusterAnnotation: string(owner.Host), marks.NodeAnnotation: owner.Node},
	}
}
