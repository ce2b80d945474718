package cluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

// Pods returns the host's pods.
func (h *Host) Pods() HostAPI[*corev1.Pod] { return HostAPI[*corev1.Pod]{h.pods()} }

// Services returns the host's Services.
func (h *Host) Services() HostAPI[*corev1.Service] { return HostAPI[*corev1.Service]{h.services()} }

// Custom returns a custom resource of the host.
func (h *Host) Custom(gvr schema.GroupVersionResource) HostAPI[*unstructured.Unstructured] {
	custom := h.custom(gvr)
	custom.crds = new(h.dynamicSource(crds))
	return HostAPI[*unstructured.Unstructured]{custom}
}

// Pods returns the remote's pods.
func (r *Remote) Pods() RemoteAPI[*corev1.Pod] { return RemoteAPI[*corev1.Pod]{r.pods()} }

// Services returns the remote's Services.
func (r *Remote) Services() RemoteAPI[*corev1.Service] {
	return RemoteAPI[*corev1.Service]{r.services()}
}

// Custom returns a custom resource of the remote.
func (r *Remote) Custom(gvr schema.GroupVersionResource) RemoteAPI[*unstructured.Unstructured] {
	return RemoteAPI[*unstructured.Unstructured]{r.custom(gvr)}
}

func (c *Clients) pods() api[*corev1.Pod] {
	in := func(namespace string) resource[*corev1.Pod] { return c.Core.CoreV1().Pods(namespace) }
	source := c.CoreSource("pods")
	source.each = c.eachPod
	return api[*corev1.Pod]{Source: source, clients: c, in: in}
}

func (c *Clients) services() api[*corev1.Service] {
	in := func(namespace string) resource[*corev1.Service] { return c.Core.CoreV1().Services(namespace) }
	return api[*corev1.Service]{Source: c.CoreSource("services"), clients: c, in: in}
}

type customObject = *unstructured.Unstructured

func (c *Clients) custom(gvr schema.GroupVersionResource) api[customObject] {
	in := func(namespace string) resource[customObject] {
		return dynamicResource{c.Dynamic.Resource(gvr).Namespace(namespace)}
	}
	return api[customObject]{Source: c.dynamicSource(gvr), clients: c, in: in}
}

// dynamicResource gives the dynamic client the methods of a typed one, which take no subresources.
type dynamicResource struct{ dynamic.ResourceInterface }

func (d dynamicResource) Get(ctx context.Context, name string, o metav1.GetOptions) (customObject, error) {
	return d.ResourceInterface.Get(ctx, name, o)
}

func (d dynamicResource) Create(ctx context.Context, object customObject, o metav1.CreateOptions) (customObject, error) {
	return d.ResourceInterface.Create(ctx, object, o)
}

func (d dynamicResource) Update(ctx context.Context, object customObject, o metav1.UpdateOptions) (customObject, error) {
	return d.ResourceInterface.Update(ctx, object, o)
}

func (d dynamicResource) Delete(ctx context.Context, name string, o metav1.DeleteOptions) error {
	return d.ResourceInterface.Delete(ctx, name, o)
}

// EndpointSlices returns the host's EndpointSlices.
func (h *Host) EndpointSlices() HostAPI[*discoveryv1.EndpointSlice] {
	slices := h.Core.DiscoveryV1().EndpointSlices
	source := h.source(discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), func(namespace string) cache.ListerWatcherWithContext {
		return listWatch(slices(namespace))
	})
	in := func(namespace string) resource[*discoveryv1.EndpointSlice] {
		return withoutStatus[*discoveryv1.EndpointSlice]{slices(namespace)}
	}
	return HostAPI[*discoveryv1.EndpointSlice]{api[*discoveryv1.EndpointSlice]{Source: source, clients: &h.Clients, in: in}}
}

// withoutStatus fits the client of a kind that has no status to resource.
type withoutStatus[T Object] struct{ statuslessResource[T] }

func (withoutStatus[T]) UpdateStatus(_ context.Context, object T, _ metav1.UpdateOptions) (T, error) {
	return object, errors.New("this kind has no status")
}

// NetworkPolicies returns the host's NetworkPolicies.
func (h *Host) NetworkPolicies() Source { return h.networkPolicies().Source }

// NetworkPolicies returns the remote's NetworkPolicies.
func (r *Remote) NetworkPolicies() RemoteAPI[*networkingv1.NetworkPolicy] {
	return RemoteAPI[*networkingv1.NetworkPolicy]{r.networkPolicies()}
}

func (c *Clients) networkPolicies() api[*networkingv1.NetworkPolicy] {
	policies := c.Core.NetworkingV1().NetworkPolicies
	source := c.source(networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), func(namespace string) cache.ListerWatcherWithContext {
		return listWatch(policies(namespace))
	})
	in := func(namespace string) resource[*networkingv1.NetworkPolicy] {
		return withoutStatus[*networkingv1.NetworkPolicy]{policies(namespace)}
	}
	return api[*networkingv1.NetworkPolicy]{Source: source, clients: c, in: in}
}
