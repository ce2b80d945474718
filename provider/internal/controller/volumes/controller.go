package volumes

import (
	"cmp"
	"context"
	"sync"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const workers, locks = 4, 256

// Options configure a Controller.
type Options struct {
	Rules   func() translate.Rules
	Lease   guard.Lease
	Host    *cluster.Host
	Remote  *cluster.Remote
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
}

// Controller keeps the twins of one node. Its keys are the names of placeholder volumes.
type Controller struct {
	options  Options
	lifetime context.Context // The watches that are started on demand end with it.

	claims  *cluster.Cache[*corev1.PersistentVolumeClaim]
	classes *cluster.Cache[*storagev1.StorageClass]
	// volumes are all of the host's. The node's placeholders are indexed by the node's name and by their twin.
	volumes *cluster.Cache[*corev1.PersistentVolume]
	// twins are watched in each remote namespace that a placeholder names.
	twins *cluster.Cache[*corev1.PersistentVolumeClaim]

	queue queue.Queue[string]
	// writing is held by a placeholder's name, so that no twin is created while its placeholder is being deleted.
	writing keymutex.KeyMutex
	// awaited holds the keys of the claims that a workload has asked about since they last changed.
	awaited sync.Map
	changes cluster.Notifier[string]
}

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	self := o.Remote.Name
	c := &Controller{
		options: o, lifetime: ctx, writing: keymutex.NewHashed(locks), queue: queue.New(func(string) queue.Flow { return queue.Flow{} }),
		claims:  cluster.NewCache(cluster.CacheOptions[*corev1.PersistentVolumeClaim]{Source: o.Host.VolumeClaims().Source}),
		classes: cluster.NewCache(cluster.CacheOptions[*storagev1.StorageClass]{Source: o.Host.StorageClasses()}),
		volumes: cluster.NewCache(cluster.CacheOptions[*corev1.PersistentVolume]{
			Source: o.Host.Volumes().Source,
			Index: func(volume *corev1.PersistentVolume) []string {
				if place, _ := marks.TwinOf(volume); place.Node == self {
					return []string{self, place.NamespacedName.String()}
				}
				return nil
			},
		}),
		twins: cluster.NewCache(cluster.CacheOptions[*corev1.PersistentVolumeClaim]{
			Source: o.Remote.VolumeClaims().Source,
			// A twin can lose its labels, but not its name.
			Transform: func(twin *corev1.PersistentVolumeClaim) bool {
				twin.ManagedFields = nil
				return marks.IsGenerated(twin.Name)
			},
		}),
	}
	c.subscribe()
	return c
}

func (c *Controller) subscribe() {
	c.claims.OnChange(func(claim *corev1.PersistentVolumeClaim, _ bool) {
		c.enqueue(c.volumes.Get(types.NamespacedName{Name: claim.Spec.VolumeName}))
		c.wake(cluster.Key(claim))
	})
	c.volumes.OnChange(func(volume *corev1.PersistentVolume, _ bool) {
		c.enqueue(volume)
		c.wake(claimKeyOf(volume))
	})
	c.twins.OnChange(func(twin *corev1.PersistentVolumeClaim, _ bool) {
		c.enqueue(c.volumes.Indexed(cluster.Key(twin).String())...)
	})
	requeueAll := func() { c.enqueue(c.volumes.Indexed(c.options.Remote.Name)...) }
	c.twins.OnState(requeueAll)
	c.options.Health.OnChange(requeueAll)
}

// enqueue passes over nil, and over all but the node's placeholders.
func (c *Controller) enqueue(volumes ...*corev1.PersistentVolume) {
	for _, volume := range volumes {
		if place, _ := marks.TwinOf(volume); place.Node == c.options.Remote.Name {
			c.queue.Add(volume.Name)
		}
	}
}

func (c *Controller) wake(claim types.NamespacedName) {
	if _, isAwaited := c.awaited.LoadAndDelete(claim); isAwaited {
		c.changes.Notify(claim.Namespace)
	}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.claims.Start(ctx, metav1.NamespaceAll)
	c.classes.Start(ctx, metav1.NamespaceAll)
	c.volumes.Start(ctx, metav1.NamespaceAll)
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many volumes wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// OnChange adds a function that hears of a host namespace for which Check or Ensure may have a new answer.
func (c *Controller) OnChange(f func(hostNamespace string)) { c.changes.Subscribe(c.lifetime, f) }

// hostState is that of all three caches of the host.
func (c *Controller) hostState() cluster.State {
	const all = metav1.NamespaceAll
	claims, classes, volumes := c.claims.State(all), c.classes.State(all), c.volumes.State(all)
	return cluster.State{Listed: claims.Listed && classes.Listed && volumes.Listed, Err: cmp.Or(claims.Err, classes.Err, volumes.Err)}
}

// HostOf returns the host claim that shows the events of a remote object, or nil.
func (c *Controller) HostOf(key types.NamespacedName, uid types.UID) *corev1.PersistentVolumeClaim {
	for _, volume := range c.volumes.Indexed(key.String()) {
		claim := c.claims.Get(claimKeyOf(volume))
		if volume.Annotations[marks.TwinUIDAnnotation] == string(uid) && translate.IsVolumeOf(volume, claim) {
			return claim
		}
	}
	return nil
}

// CountByState counts the node's placeholders, or is nil while they are not known.
func (c *Controller) CountByState() map[string]int {
	if !c.hostState().Synced() {
		return nil
	}
	counts := map[string]int{}
	for _, state := range translate.VolumeStates {
		counts[string(state)] = 0
	}
	for _, volume := range c.volumes.Indexed(c.options.Remote.Name) {
		state, _ := translate.StateOfVolume(volume, c.claims.Get(claimKeyOf(volume)))
		counts[string(state)]++
	}
	return counts
}

// claimKeyOf is empty for a volume that refers to no claim.
func claimKeyOf(volume *corev1.PersistentVolume) types.NamespacedName {
	if ref := volume.Spec.ClaimRef; ref != nil {
		return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	}
	return types.NamespacedName{}
}
