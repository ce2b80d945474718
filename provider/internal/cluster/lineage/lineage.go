// Package lineage follows a pod's owners up to the custom resource that it was made for.
// Owners are used, and not labels, because a user's pod template can set any label.
package lineage

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/recent"
)

const (
	maxDepth  = 6
	cacheSize = 4096
	cacheTTL  = 10 * time.Minute
)

// Tracer follows owners on one cluster.
type Tracer struct {
	client metadata.Interface
	// owners holds the owner references of an object, by its UID.
	owners *recent.Map[types.UID, []metav1.OwnerReference]
}

// NewTracer returns a Tracer that reads through client.
func NewTracer(client metadata.Interface) *Tracer {
	return &Tracer{client: client, owners: recent.New[types.UID, []metav1.OwnerReference](cacheTTL, cacheSize)}
}

// Is reports whether a reference is to a resource, in any version.
func Is(ref metav1.OwnerReference, r kinds.Resource) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == r.GVK().GroupKind()
}

// MayLeadTo reports, without a request, whether Root could find anything.
func MayLeadTo(d *kinds.Definition, object metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return Is(ref, d.Resource) || slices.ContainsFunc(d.PodOwners, func(r kinds.Resource) bool { return Is(ref, r) })
	})
}

// Root returns the object of d's kind that an object's owners lead to, or nil.
func (t *Tracer) Root(ctx context.Context, d *kinds.Definition, object metav1.Object) (*metav1.OwnerReference, error) {
	return findRoot(d, object.GetOwnerReferences(), func(r kinds.Resource, ref metav1.OwnerReference) ([]metav1.OwnerReference, error) {
		return t.ownersOf(ctx, r, object.GetNamespace(), ref)
	})
}

// RootOfChild is Root for an object of the resource r that is known only by a reference, as in an event.
func (t *Tracer) RootOfChild(
	ctx context.Context, d *kinds.Definition, r kinds.Resource, namespace string, child metav1.OwnerReference,
) (*metav1.OwnerReference, error) {
	owners, err := t.ownersOf(ctx, r, namespace, child)
	if err != nil {
		return nil, err
	}
	return t.Root(ctx, d, &metav1.ObjectMeta{Namespace: namespace, OwnerReferences: owners})
}

// ownerLookup returns the owners of the object that a reference names.
type ownerLookup func(kinds.Resource, metav1.OwnerReference) ([]metav1.OwnerReference, error)

// findRoot climbs one level at a time, and only through the kinds that the definition lists in PodOwners.
func findRoot(d *kinds.Definition, refs []metav1.OwnerReference, ownersOf ownerLookup) (*metav1.OwnerReference, error) {
	for range maxDepth {
		if root := firstOf(refs, d.Resource); root != nil {
			return root, nil
		}
		var next []metav1.OwnerReference
		for _, r := range d.PodOwners {
			ref := firstOf(refs, r)
			if ref == nil {
				continue
			}
			owners, err := ownersOf(r, *ref)
			if err != nil {
				return nil, err
			}
			next = append(next, owners...)
		}
		refs = next
	}
	return nil, nil
}

// firstOf returns the first reference to a resource, or nil.
func firstOf(refs []metav1.OwnerReference, r kinds.Resource) *metav1.OwnerReference {
	at := slices.IndexFunc(refs, func(ref metav1.OwnerReference) bool { return Is(ref, r) })
	if at < 0 {
		return nil
	}
	return &refs[at]
}

func (t *Tracer) ownersOf(
	ctx context.Context, r kinds.Resource, namespace string, ref metav1.OwnerReference,
) ([]metav1.OwnerReference, error) {
	if owners, ok := t.owners.Get(ref.UID); ok {
		return owners, nil
	}
	object, err := t.client.Resource(r.GVR()).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	replaced := err == nil && object.UID != ref.UID
	if replaced || cluster.IsGone(err, ref.Name) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s %s/%s: %w", r, namespace, ref.Name, err)
	}
	t.owners.Set(ref.UID, object.OwnerReferences)
	return object.OwnerReferences, nil
}

// IsOrphan reports whether the owner that stood between a pod and its job has gone, so that the pod could be any job's.
func (t *Tracer) IsOrphan(ctx context.Context, d *kinds.Definition, pod metav1.Object) (bool, error) {
	for _, r := range d.PodOwners {
		if ref := firstOf(pod.GetOwnerReferences(), r); ref != nil {
			// Only an owner that exists is remembered.
			_, err := t.ownersOf(ctx, r, pod.GetNamespace(), *ref)
			_, exists := t.owners.Get(ref.UID)
			return !exists && err == nil, err
		}
	}
	return false, nil
}
