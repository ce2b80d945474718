package cluster

import (
	"context"

	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Source is what a Cache reads: one resource of one cluster.
type Source struct {
	GVR     schema.GroupVersionResource
	in      func(namespace string) cache.ListerWatcherWithContext
	watches *watchHealth
	// each, if set, reads a page of a list with only one object decoded at a time.
	each func(ctx context.Context, namespace string, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error)
	// crds is set where the CRD of a missing kind may be watched.
	crds *Source
	// isOptional is set where a role may lack the rule for good, and work goes on.
	isOptional bool
}

// Resource returns the name that RBAC rules and messages use, such as rayjobs.ray.io.
func (s Source) Resource() string { return s.GVR.GroupResource().String() }

// CoreSource returns a resource of the core group, as typed objects.
func (c *Clients) CoreSource(resource string) Source {
	return c.source(schema.GroupVersionResource{Version: "v1", Resource: resource}, func(namespace string) cache.ListerWatcherWithContext {
		return cache.NewFilteredListWatchFromClient(c.Core.CoreV1().RESTClient(), resource, namespace, func(*metav1.ListOptions) {})
	})
}

// PriorityClasses returns the host's, as typed objects.
func (h *Host) PriorityClasses() Source {
	return h.source(schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"), func(string) cache.ListerWatcherWithContext {
		return listWatch(h.Core.SchedulingV1().PriorityClasses())
	})
}

func (c *Clients) dynamicSource(gvr schema.GroupVersionResource) Source {
	return c.source(gvr, func(namespace string) cache.ListerWatcherWithContext {
		custom := listWatch(c.Dynamic.Resource(gvr).Namespace(namespace))
		custom.WatchFuncWithContext = func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return c.watchCustom(ctx, gvr, namespace, o)
		}
		return custom
	})
}

// MetadataSource returns a resource of the core group, without the contents of its objects.
func (c *Clients) MetadataSource(resource string) Source {
	gvr := schema.GroupVersionResource{Version: "v1", Resource: resource}
	return c.source(gvr, func(namespace string) cache.ListerWatcherWithContext {
		return listWatch(c.Metadata.Resource(gvr).Namespace(namespace))
	})
}

func (c *Clients) source(gvr schema.GroupVersionResource, in func(string) cache.ListerWatcherWithContext) Source {
	return Source{GVR: gvr, in: in, watches: c.watches}
}

type lister[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func listWatch[L runtime.Object](client lister[L]) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
		WatchFuncWithContext: client.Watch,
	}
}
