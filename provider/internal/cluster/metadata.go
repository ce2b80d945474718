package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
)

// EachMetadata visits the metadata of the objects in a namespace that a label selector finds, a page at a time.
func (c *Clients) EachMetadata(
	ctx context.Context, gvr schema.GroupVersionResource, namespace, selector string, visit func(*metav1.PartialObjectMetadata),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Metadata.Resource(gvr).Namespace(namespace).List(ctx, options)
	})
	// The pager would hold ten pages ahead, each object with its managed fields, and so set the peak of farnode's memory.
	pages.PageBufferSize = 0
	return pages.EachListItemWithAlloc(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		if object, ok := item.(*metav1.PartialObjectMetadata); ok {
			visit(object)
		}
		return nil
	})
}
