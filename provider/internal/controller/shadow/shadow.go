// Package shadow shows on the host the pods that the remote's operators make for forwarded objects.
//
// A shadow is a host pod that is bound to the virtual node and never runs. It lets kubectl and
// Flyte find the remote's pod by name and label, and reach its logs.
package shadow

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Controller keeps the shadows of one node. Its keys are those of remote pods.
type Controller struct {
	workload.Options
	resources []*workload.Resources
	tracer    *lineage.Tracer
	// originals are the remote's pods whose owners could lead to a copy.
	originals *cluster.Cache[*corev1.Pod]
	queue     queue.Queue[types.NamespacedName]

	mu sync.Mutex
	// roots and children relate originals to the UIDs that their owners lead to.
	roots    map[types.NamespacedName]root
	children map[types.UID]sets.Set[types.NamespacedName]
}

// root is the remote object that the owners of one pod lead to.
type root struct {
	of   types.UID
	name string
	uid  types.UID
}

// IndexKeys are what the Controller needs the watch of the node's pods to index a pod by.
func IndexKeys(rules translate.Rules, pod *corev1.Pod) []string {
	if !marks.IsShadow(pod) {
		return nil
	}
	keys := []string{originalKey(rules, pod).String()}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		keys = append(keys, ownerKey(owner.UID))
	}
	return keys
}

func ownerKey(uid types.UID) string { return "owner:" + string(uid) }

func originalKey(rules translate.Rules, shadow *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: rules.Namespace(shadow.Namespace), Name: shadow.Name}
}

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, options workload.Options, resources []*workload.Resources) *Controller {
	c := &Controller{
		Options: options, resources: resources, tracer: lineage.NewTracer(options.Remote.Metadata), queue: queue.New(queue.ByNamespace),
		roots: map[types.NamespacedName]root{}, children: map[types.UID]sets.Set[types.NamespacedName]{},
	}
	c.originals = cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: c.Remote.Pods().Source, Labels: marks.KindLabel + "!=" + c.Rules().Owner.Labels(kinds.PodKind)[marks.KindLabel],
		Transform: func(pod *corev1.Pod) bool {
			pod.ManagedFields = nil
			return len(c.candidates(pod)) > 0
		},
	})
	c.originals.OnChange(func(pod *corev1.Pod, _ bool) { c.queue.Add(cluster.Key(pod)) })
	c.Node.Pods.OnChange(func(pod *corev1.Pod, _ bool) {
		if marks.IsShadow(pod) {
			c.queue.Add(originalKey(c.Rules(), pod))
		}
	})
	c.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) {
		if c.hasResources(a) {
			c.originals.Start(ctx, a.Namespace)
		}
		c.requeueAll()
	})
	for _, subscribe := range []func(func()){c.originals.OnState, c.Node.Pods.OnState, c.Anchors.OnState, c.Node.Health.OnChange} {
		subscribe(c.requeueAll)
	}
	for _, r := range resources {
		r.OnCopy(c.requeueChildren)
	}
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.queue.Run(ctx, log, 4, c.reconcile)
}

// Depth returns how many pods wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

func (c *Controller) hasResources(a *corev1.ConfigMap) bool {
	return slices.ContainsFunc(c.resources, func(r *workload.Resources) bool { return anchor.Lists(a, r.Definition.Resource.String()) })
}

func (c *Controller) candidates(pod *corev1.Pod) []*workload.Resources {
	return slices.DeleteFunc(slices.Clone(c.resources), func(r *workload.Resources) bool { return !lineage.MayLeadTo(r.Definition, pod) })
}

func (c *Controller) requeueAll() {
	for _, pod := range c.originals.List() {
		c.queue.Add(cluster.Key(pod))
	}
	for _, pod := range c.Node.Pods.List() {
		if marks.IsShadow(pod) {
			c.queue.Add(originalKey(c.Rules(), pod))
		}
	}
}

func (c *Controller) requeueChildren(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.children[uid] {
		c.queue.Add(key)
	}
}

// relate notes the root of an original. The zero root forgets it.
func (c *Controller) relate(key types.NamespacedName, r root) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, had := c.roots[key]; had && c.children[old.uid].Delete(key).Len() == 0 {
		delete(c.children, old.uid)
	}
	if delete(c.roots, key); r == (root{}) {
		return
	}
	if c.roots[key] = r; c.children[r.uid] == nil {
		c.children[r.uid] = sets.New[types.NamespacedName]()
	}
	c.children[r.uid].Insert(key)
}

// ownerOf follows a remote pod's owners, and returns the host object that it was made for, or nil.
func (c *Controller) ownerOf(ctx context.Context, original *corev1.Pod) (*unstructured.Unstructured, error) {
	var failure error
	for _, r := range c.candidates(original) {
		// farnode may have no right to the owners of a kind that it has never sent here.
		if !anchor.Lists(c.Anchors.ForNamespace(original.Namespace), r.Definition.Resource.String()) {
			continue
		}
		found, err := c.tracer.Root(ctx, r.Definition, original)
		if failure = cmp.Or(failure, err); found == nil {
			continue
		}
		c.relate(cluster.Key(original), root{original.UID, found.Name, found.UID})
		return c.knownOwner(original), nil
	}
	return nil, failure
}

// knownOwner is ownerOf from what is remembered.
func (c *Controller) knownOwner(original *corev1.Pod) *unstructured.Unstructured {
	c.mu.Lock()
	known := c.roots[cluster.Key(original)]
	c.mu.Unlock()
	for _, r := range c.resources {
		if host := r.HostOf(types.NamespacedName{Namespace: original.Namespace, Name: known.name}, known.uid); host != nil && known.of == original.UID {
			return host
		}
	}
	return nil
}

// Original returns the remote pod that a shadow shows, or nil. It goes by the remote's owners, so
// a shadow that a user forged reaches nothing outside that user's namespace.
func (c *Controller) Original(shadow *corev1.Pod) *corev1.Pod {
	original := c.originals.Get(originalKey(c.Rules(), shadow))
	if original == nil {
		return nil
	}
	if owner := c.knownOwner(original); owner == nil || !shows(shadow, original, owner) {
		return nil
	}
	return original
}

// Of returns the shadow of a remote pod, or nil.
func (c *Controller) Of(key types.NamespacedName, uid types.UID) *corev1.Pod {
	for _, shadow := range c.Node.Pods.Indexed(key.String()) {
		if original := c.Original(shadow); original != nil && original.UID == uid {
			return shadow
		}
	}
	return nil
}

func shows(shadow, original *corev1.Pod, owner *unstructured.Unstructured) bool {
	return shadow.Namespace == owner.GetNamespace() && metav1.IsControlledBy(shadow, owner) &&
		shadow.Annotations[marks.RemoteUIDAnnotation] == string(original.UID)
}
