package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// lookout watches the CRD of a kind that the server does not serve, which spares asking for the kind again and again.
type lookout struct {
	// crd holds the CRD only if that has the kind's version.
	crd  *Cache[*unstructured.Unstructured]
	news chan struct{}
	// forbidden says that farnode lacks the right, and has stopped asking.
	forbidden bool
}

func newLookout(source Source, kind schema.GroupVersionResource) *lookout {
	l := &lookout{news: make(chan struct{}, 1), crd: NewCache(CacheOptions[*unstructured.Unstructured]{
		Source: source, Fields: fields.OneTermEqualSelector(metav1.ObjectNameField, kind.GroupResource().String()).String(), LongWatch: true,
		Transform: func(crd *unstructured.Unstructured) bool { return keepIfServes(crd, kind.Version) },
	})}
	tell := func() {
		select {
		case l.news <- struct{}{}:
		default:
		}
	}
	l.crd.OnChange(func(*unstructured.Unstructured, bool) { tell() })
	l.crd.OnState(tell)
	return l
}

// keepIfServes drops the schemas, which take megabytes.
func keepIfServes(crd *unstructured.Unstructured, version string) bool {
	crd.SetAnnotations(nil)
	crd.SetManagedFields(nil)
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := found.([]any)
	for _, v := range versions {
		entry, _ := v.(map[string]any)
		delete(entry, "schema")
	}
	return slices.ContainsFunc(versions, func(v any) bool {
		entry, _ := v.(map[string]any)
		return entry["name"] == version && entry["served"] == true
	})
}

// await returns when the kind may have come: at once, unless the watch can vouch that it has not.
// A server that is starting, or a proxy, also answers 404 for a kind that exists.
func (l *lookout) await(ctx context.Context) {
	if l.forbidden {
		return
	}
	l.crd.Start(ctx, metav1.NamespaceAll)
	state := l.crd.State(metav1.NamespaceAll)
	if l.forbidden = apierrors.IsForbidden(state.Err); l.forbidden {
		l.crd.Stop(metav1.NamespaceAll)
	}
	if state.Synced() && len(l.crd.List()) == 0 {
		select {
		case <-ctx.Done():
		case <-l.news:
		}
	}
}
