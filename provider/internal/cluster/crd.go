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

// crdWatcher watches the CRD of a kind that the server does not serve, which spares asking for the kind again and again.
type crdWatcher struct {
	// crd holds the CRD only if that serves the kind's version.
	crd     *Cache[*unstructured.Unstructured]
	changed chan struct{}
	// forbidden says that RBAC does not let farnode watch CRDs, so it has stopped asking.
	forbidden bool
}

func newCRDWatcher(source Source, kind schema.GroupVersionResource) *crdWatcher {
	w := &crdWatcher{changed: make(chan struct{}, 1)}
	w.crd = NewCache(CacheOptions[*unstructured.Unstructured]{
		Source:    source,
		Fields:    fields.OneTermEqualSelector(metav1.ObjectNameField, kind.GroupResource().String()).String(),
		LongWatch: true,
		Transform: func(crd *unstructured.Unstructured) bool { return keepIfServes(crd, kind.Version) },
	})
	signal := func() {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
	w.crd.OnChange(func(*unstructured.Unstructured, bool) { signal() })
	w.crd.OnState(signal)
	return w
}

// keepIfServes reports whether a CRD serves a version. It drops the schemas, which take megabytes.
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
func (w *crdWatcher) await(ctx context.Context) {
	if w.forbidden {
		return
	}
	w.crd.Start(ctx, metav1.NamespaceAll)
	state := w.crd.State(metav1.NamespaceAll)
	if apierrors.IsForbidden(state.Err) {
		w.forbidden = true
		w.crd.Stop(metav1.NamespaceAll)
	}
	if state.Synced() && len(w.crd.List()) == 0 {
		select {
		case <-ctx.Done():
		case <-w.changed:
		}
	}
}

// Defines reports whether a CRD serves a kind. Unlike a 404 for the kind itself, its answer can be believed while the server starts.
func (c *Clients) Defines(ctx context.Context, kind schema.GroupVersionResource) (bool, error) {
	named := fields.OneTermEqualSelector(metav1.ObjectNameField, kind.GroupResource().String())
	list, err := c.Dynamic.Resource(crds).List(ctx, metav1.ListOptions{FieldSelector: named.String()})
	if err != nil {
		return false, err
	}
	return len(list.Items) > 0 && keepIfServes(&list.Items[0], kind.Version), nil
}
