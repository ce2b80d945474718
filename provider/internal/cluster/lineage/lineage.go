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
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/metadata"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
)

const (
	maxDepth  = 6
	cacheSize = 4096
	cacheTime = 10 * time.Minute
)

// Tracer follows owners on one cluster.
type Tracer struct {
	client metadata.Interface
	owners *cache.LRUExpireCache
}

// NewTracer returns a Tracer that reads through client.
func NewTracer(client metadata.Interface) *Tracer {
	return &Tracer{client, cache.NewLRUExpireCache(cacheSize)}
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
	refs := object.GetOwnerReferences()
	for range maxDepth {
		if at := slices.IndexFunc(refs, func(ref metav1.OwnerReference) bool { return Is(ref, d.Resource) }); at >= 0 {
			return &refs[at], nil
		}
		var next []metav1.OwnerReference
		for _, r := range d.PodOwners {
			if at := slices.IndexFunc(refs, func(ref metav1.OwnerReference) bool { return Is(ref, r) }); at >= 0 {
				owners, err := t.ownersOf(ctx, r, object.GetNamespace(), refs[at])
				if err != nil {
					return nil, err
				}
				next = append(next, owners...)
			}
		}
		refs = next
	}
	return nil, nil
}

func (t *Tracer) ownersOf(ctx context.Context, r kinds.Resource, namespace string, ref metav1.OwnerReference) ([]metav1.OwnerReference, error) {
	if owners, ok := t.owners.Get(ref.UID); ok {
		return owners.([]metav1.OwnerReference), nil
	}
	object, err := t.client.Resource(r.GVR()).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if cluster.IsGone(err, ref.Name) || err == nil && object.UID != ref.UID {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s %s/%s: %w", r, namespace, ref.Name, err)
	}
	t.owners.Add(ref.UID, object.OwnerReferences, cacheTime)
	return object.OwnerReferences, nil
}
