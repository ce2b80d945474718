//go:build conformance

package conformance

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/farnode/farnode/test/conformance/verdict"
	"github.com/farnode/farnode/test/sandbox"
)

// podHistory remembers every pod of the host, and which of them had a copy. Each map is by the host pod's UID.
type podHistory struct {
	mu              sync.Mutex
	names           map[types.UID]types.NamespacedName
	started, copied map[types.UID]bool
}

func (r run) watchPods() *podHistory {
	h := &podHistory{names: map[types.UID]types.NamespacedName{}, started: map[types.UID]bool{}, copied: map[types.UID]bool{}}
	watch := func(c *sandbox.Cluster, note func(*corev1.Pod)) {
		seen := func(object any) {
			h.mu.Lock()
			defer h.mu.Unlock()
			note(object.(*corev1.Pod))
		}
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()),
			ObjectType:    &corev1.Pod{},
			Handler:       cache.ResourceEventHandlerFuncs{AddFunc: seen, UpdateFunc: func(_, object any) { seen(object) }},
		})
		go informer.RunWithContext(r.Context())
		if !cache.WaitForCacheSync(r.Context().Done(), informer.HasSynced) {
			r.Fatalf("cannot watch the pods of cluster %q", c.Name)
		}
	}
	watch(r.host, func(pod *corev1.Pod) {
		h.names[pod.UID] = types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		h.started[pod.UID] = h.started[pod.UID] || hasStarted(pod)
	})
	watch(r.remote, func(pod *corev1.Pod) { h.copied[types.UID(pod.Annotations["farnode.dev/host-uid"])] = true })
	return h
}

func hasStarted(pod *corev1.Pod) bool {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	hasContainer := slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.ContainerID != "" })
	return hasContainer || pod.Status.Phase == corev1.PodRunning || pod.Status.Phase == corev1.PodSucceeded
}

func (h *podHistory) in(namespaces []string) (pods []verdict.Pod) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for uid, name := range h.names {
		if slices.Contains(namespaces, name.Namespace) {
			pods = append(pods, verdict.Pod{Name: name.String(), Started: h.started[uid], Copied: h.copied[uid]})
		}
	}
	return pods
}
