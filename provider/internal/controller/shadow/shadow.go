// Package shadow shows on the host the pods that the remote's operators make for forwarded objects.
//
// A shadow is a host pod that is bound to the virtual node and never runs. It lets kubectl and
// Flyte find the remote's pod by name and label, and reach its logs. The remote's pod is called
// the original here, and the forwarded custom resource that it was made for is its job.
// The shadow of a job's driver outlives its original; kept.go says when.
// Deleting a shadow deletes its original if a person did it; deletion_decide.go says how that is known.
package shadow

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/recent"
	"github.com/farnode/farnode/provider/internal/translate"
)

const workers = 4

// A pod that has gone is remembered until its shadow has had time to take its last status.
const maxDeparted, departedTTL = 1024, 10 * time.Minute

// Jobs is what the controller needs of the lifecycle of one kind of custom resource.
type Jobs interface {
	Definition() *kinds.Definition
	// HostOf returns the host object whose copy a remote object is, or nil.
	HostOf(key types.NamespacedName, uid types.UID) *unstructured.Unstructured
	// OnCopy adds a function that hears the UID of a copy when HostOf may have a new answer for it.
	OnCopy(func(types.UID))
	// Job returns the host object of a key and UID with what is known of its copy. known is false while the caches cannot tell.
	Job(key types.NamespacedName, uid types.UID) (job Job, known bool)
	// OnJob adds a function that hears the UID of a host object that has changed.
	OnJob(func(types.UID))
	WarnOfHostOperator(ctx context.Context, job *unstructured.Unstructured, original *corev1.Pod)
}

// Job is a forwarded custom resource.
type Job struct {
	// Host is nil if it has gone.
	Host *unstructured.Unstructured
	// CopyUID is that of the copy which this node has on record, if any.
	CopyUID   types.UID
	CopyEnded bool
}

// Options configure a Controller.
type Options struct {
	Rules   func() translate.Rules
	Lease   guard.Lease
	Host    *cluster.Host
	Remote  *cluster.Remote
	Node    *node.Node
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// HostPods are the host's pods on the node, indexed by IndexKeys.
	HostPods *cluster.Cache[*corev1.Pod]
	// Index is told which original lies behind each shadow.
	Index *podindex.Index
	Jobs  []Jobs
	// MakeRoom is told of a shadow that a quota has refused, and reports whether the job holds a place for it.
	MakeRoom func(job metav1.Object, shadow string) (soon bool)
}

// Controller keeps the shadows of one node. Its keys are those of remote pods.
type Controller struct {
	options  Options
	lifetime context.Context
	tracer   *lineage.Tracer
	// originals are the remote's pods whose owners could lead to a copy.
	originals *cluster.Cache[*corev1.Pod]
	// unbound are the shadows that are still to be bound.
	unbound *cluster.Cache[*corev1.Pod]
	roots   *roots
	// departed is by the remote pod's UID.
	departed  *recent.Map[types.UID, departedPod]
	deletions deletions
	// explained holds each explanation that a job has had lately.
	explained *cache.LRUExpireCache
	// liveNamespaces holds the host namespaces that were lately found not to be deleted.
	liveNamespaces *cache.LRUExpireCache
	// unshown holds the UIDs of the pods that were there when the term began, and whose shadows have not been seen.
	unshown sync.Map
	queue   queue.Queue[types.NamespacedName]
}

// IndexKeys are what the Controller needs the cache of the node's pods to index a pod by.
func IndexKeys(rules translate.Rules, pod *corev1.Pod) []string {
	if !marks.IsShadow(pod) {
		return nil
	}
	keys := []string{allKey, originalKey(rules, pod).String()}
	if job := metav1.GetControllerOfNoCopy(pod); job != nil {
		keys = append(keys, JobKey(job.UID))
		if marks.IsKept(pod) {
			keys = append(keys, keptKey(job.UID))
		}
	}
	return keys
}

// allKey is the one of IndexKeys that every shadow has.
const allKey = "shadows"

// JobKey is the one of IndexKeys that all the shadows of a job have.
func JobKey(uid types.UID) string { return "job:" + string(uid) }

func originalKey(rules translate.Rules, shadow *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: rules.NamespaceOf(shadow), Name: shadow.Name}
}

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	c := &Controller{
		options: o, lifetime: ctx, tracer: lineage.NewTracer(o.Remote.Metadata), roots: newRoots(), queue: queue.New(queue.ByNamespace),
		departed: recent.New[types.UID, departedPod](departedTTL, maxDeparted), explained: cache.NewLRUExpireCache(maxExplained),
		liveNamespaces: cache.NewLRUExpireCache(maxLiveNamespaces),
	}
	c.originals = cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: o.Remote.Pods().Source, Labels: marks.KindLabel + "!=" + o.Rules().Owner.Labels(kinds.PodKind)[marks.KindLabel],
		Pack: cluster.PackPods(),
		Transform: func(pod *corev1.Pod) bool {
			// They tell whether a pod ended before it was deleted.
			if pod.DeletionTimestamp == nil {
				pod.ManagedFields = nil
			}
			return len(c.candidates(pod)) > 0
		},
	})
	c.watchUnbound()
	c.originals.OnChange(func(pod *corev1.Pod, gone bool) {
		c.noteDeparture(pod, gone)
		c.noteFound(pod, gone)
		c.changed(cluster.Key(pod))
		o.Index.RemoteChanged(pod, gone)
	})
	o.HostPods.OnChange(c.hostPodChanged)
	o.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) {
		if c.listsJobs(a) {
			c.originals.Start(ctx, a.Namespace)
		}
		c.requeueAll()
	})
	c.originals.OnState(c.requeueAll)
	o.HostPods.OnState(c.requeueAll)
	o.Anchors.OnState(c.requeueAll)
	o.Health.OnChange(c.requeueAll)
	for _, jobs := range o.Jobs {
		jobs.OnJob(c.requeueKept)
		jobs.OnCopy(func(copied types.UID) {
			for _, key := range c.roots.originalsOf(copied) {
				c.queue.Add(key)
			}
		})
	}
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.unbound.Start(ctx, metav1.NamespaceAll)
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many pods wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

func (c *Controller) hostPodChanged(pod *corev1.Pod, gone bool) {
	if !marks.IsShadow(pod) {
		return
	}
	key := originalKey(c.options.Rules(), pod)
	if gone || pod.DeletionTimestamp != nil {
		c.deletions.see(key, pod, c.options.HostPods.State(metav1.NamespaceAll).Listed)
	}
	c.changed(key)
}

func (c *Controller) changed(key types.NamespacedName) {
	c.link(key)
	c.queue.Add(key)
}

func (c *Controller) requeueAll() {
	defer c.sweepIndex()
	for _, pod := range c.originals.Entries() {
		c.queue.Add(pod.Key)
	}
	for _, key := range c.deletions.originals() {
		c.queue.Add(key)
	}
	for _, entry := range slices.Concat(c.options.HostPods.IndexedEntries(allKey), c.unbound.Entries()) {
		if pod := entry.Object(); marks.IsShadow(pod) {
			c.changed(originalKey(c.options.Rules(), pod))
		}
	}
}

func (c *Controller) sweepIndex() { c.options.Index.Sweep(c.originals, true) }

// link tells the index what lies behind the shadows that name a remote pod.
func (c *Controller) link(key types.NamespacedName) {
	find := func(shadow *corev1.Pod) (*cluster.PodEntry, bool) {
		if !marks.IsShadow(shadow) {
			return nil, false
		}
		original := c.originals.Entry(key)
		if original == nil {
			return nil, c.originals.State(key.Namespace).Listed
		}
		return originalOf(shadow, original, c.knownJobOf(original.Object()))
	}
	for _, shadow := range c.options.HostPods.IndexedEntries(key.String()) {
		c.options.Index.Update(c.lifetime, c.options.HostPods, shadow.Key, find)
	}
}

// originalOf is the index's Finder for a shadow, given the remote pod of its name and that pod's job, if that is known.
//
// A pod is found until it has gone, so that its last lines can be read. Its job's copy may go first, as after a time to live.
// Then, as while the job is not known yet, only what the index has had proof of before stands.
func originalOf(shadow *corev1.Pod, candidate *cluster.PodEntry, job *unstructured.Unstructured) (original *cluster.PodEntry, known bool) {
	switch {
	case job == nil:
		return candidate, false
	case podindex.IsShadow(shadow, candidate.Object(), job):
		return candidate, true
	default:
		return nil, true
	}
}

// listsJobs reports whether a custom resource was ever copied to an anchor's namespace.
func (c *Controller) listsJobs(a *corev1.ConfigMap) bool {
	return slices.ContainsFunc(c.options.Jobs, func(jobs Jobs) bool { return anchor.Lists(a, jobs.Definition().Resource.String()) })
}

// SeesRemote reports whether the watches of the remote's pods are current.
func (c *Controller) SeesRemote() bool { return c.originals.IsCurrent() }

// candidates are the kinds that a remote pod's owners could lead to.
func (c *Controller) candidates(pod *corev1.Pod) []Jobs {
	return slices.DeleteFunc(slices.Clone(c.options.Jobs), func(jobs Jobs) bool { return !lineage.MayLeadTo(jobs.Definition(), pod) })
}

// jobOf follows a remote pod's owners, and returns the host object that it was made for, or nil.
func (c *Controller) jobOf(ctx context.Context, original *corev1.Pod) (*unstructured.Unstructured, error) {
	var failure error
	found := root{original: original.UID}
	for _, jobs := range c.candidates(original) {
		// farnode may have no RBAC rule for the owners of a kind that it has never sent here.
		if !anchor.Lists(c.options.Anchors.ForNamespace(original.Namespace), jobs.Definition().Resource.String()) {
			continue
		}
		ref, err := c.tracer.Root(ctx, jobs.Definition(), original)
		if ref != nil {
			found.owners = append(found.owners, owner{name: ref.Name, uid: ref.UID, kind: jobs})
		}
		failure = cmp.Or(failure, err)
	}
	// The owners in between are deleted before their pods, so an answer stands even if they can no longer be followed.
	if len(found.owners) > 0 {
		c.roots.set(cluster.Key(original), found)
	}
	if job := c.knownJobOf(original); job != nil {
		return job, nil
	}
	return nil, failure
}

// CopyBehind returns the copy that a remote pod was made for, if this term has followed its owners and it is not being deleted.
func (c *Controller) CopyBehind(key types.NamespacedName, uid types.UID) (copied metav1.OwnerReference, found bool) {
	original := c.originals.Get(key)
	if !isPresent(original) || original.UID != uid {
		return copied, false
	}
	root, job := c.knownRootOf(original)
	return metav1.OwnerReference{Name: root.name, UID: root.uid}, job != nil
}

// kindOf returns the followed kind of a shadow's controller, or nil.
func (c *Controller) kindOf(owner *metav1.OwnerReference) Jobs {
	for _, jobs := range c.options.Jobs {
		apiVersion, kind := jobs.Definition().Resource.GVK().ToAPIVersionAndKind()
		if owner != nil && owner.APIVersion == apiVersion && owner.Kind == kind {
			return jobs
		}
	}
	return nil
}

// knownJobOf is jobOf with no request. It is nil until this term has followed the owners, and read their kinds.
func (c *Controller) knownJobOf(original *corev1.Pod) *unstructured.Unstructured {
	_, job := c.knownRootOf(original)
	return job
}

// knownRootOf also returns the job's copy, which the job's stored record may not name yet.
func (c *Controller) knownRootOf(original *corev1.Pod) (owner, *unstructured.Unstructured) {
	found := c.roots.get(cluster.Key(original))
	if found.original != original.UID {
		return owner{}, nil
	}
	for _, o := range found.owners {
		if job := o.kind.HostOf(types.NamespacedName{Namespace: original.Namespace, Name: o.name}, o.uid); job != nil {
			return o, job
		}
	}
	return owner{}, nil
}
