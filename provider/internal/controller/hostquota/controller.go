package hostquota

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	workers = 4
	// gatherTime lets one plan do for a burst of changes.
	gatherTime = 25 * time.Millisecond
	// awaitTime is how long a seat stays free for a pod that was refused. It outlasts the longest backoff between two tries.
	awaitTime = 20 * time.Second
	// recountTime is how long the host may take to notice that a seat has gone.
	recountTime = 10 * time.Second
	maxDeleted  = 4096
)

// Jobs are the host's objects of one kind, in a cache that is indexed by namespace.
type Jobs struct {
	Definition *kinds.Definition
	Cache      *cluster.Cache[*unstructured.Unstructured]
}

// Options configure a Controller.
type Options struct {
	Config *config.Config
	// Rewrites returns those in force now, since a reload can change them within a term.
	Rewrites func() config.Rewrites
	Policy   *placement.Policy
	Lease    guard.Lease
	Host     *cluster.Host
	Node     *node.Node
	Waitlist *waitlist.Waitlist
	Events   *events.Recorder
	Jobs     []Jobs
}

// Controller keeps the quota pods of a node's jobs. Its keys are host namespaces.
type Controller struct {
	options  Options
	lifetime context.Context // The watches that are started on demand end with it.
	queue    queue.Queue[string]
	onChange map[string][]func(types.NamespacedName)
	// The caches are indexed by namespace. quotas holds those that bind pods. ranges and shadows are started only for those.
	quotas        *cluster.Cache[*corev1.ResourceQuota]
	ranges        *cluster.Cache[*corev1.LimitRange]
	pods, shadows *cluster.Cache[*corev1.Pod]
	// deleted holds the UIDs of jobs that have gone. The host's garbage collector may not know their kind yet.
	deleted *lru.Cache

	// mu guards the rest.
	mu       sync.Mutex
	requests map[types.UID]*request
	ledgers  map[string]*ledger
	// othersWroteAt is by namespace, for those that have a ledger.
	othersWroteAt map[string]time.Time
	fence         fence
}

// request is what the node's other controllers have asked about a job.
type request struct {
	kind string
	key  types.NamespacedName
	// generation is the last that Charge was called for, and answer is nil if that may run.
	generation int64
	answer     *fault.Fault
	// hasSeats says that it holds any. awaited are its pods that were refused, by name.
	hasSeats bool
	awaited  map[string]refusals
}

type refusals struct{ first, last time.Time }

// unsettled is the answer until a plan has given one. The host shows no such reason.
var unsettled = fault.Wait(fault.CacheBehind, "the host's quotas are being read")

// New returns a Controller whose watches last until ctx ends. Call it before the caches of the jobs start.
func New(ctx context.Context, o Options) *Controller {
	c := &Controller{
		options: o, lifetime: ctx, queue: queue.New(func(namespace string) queue.Flow { return queue.Flow{Namespace: namespace} }),
		onChange: map[string][]func(types.NamespacedName){}, deleted: lru.New(maxDeleted),
		requests: map[types.UID]*request{}, ledgers: map[string]*ledger{}, othersWroteAt: map[string]time.Time{},
	}
	c.quotas = watch(c, cluster.CacheOptions[*corev1.ResourceQuota]{
		Source: o.Host.CoreSource("resourcequotas"),
		Transform: func(quota *corev1.ResourceQuota) bool {
			quota.ManagedFields = nil
			return len(limitsOf(quota)) > 0
		},
	})
	c.ranges = watch(c, cluster.CacheOptions[*corev1.LimitRange]{Source: o.Host.CoreSource("limitranges")})
	c.pods = watch(c, cluster.CacheOptions[*corev1.Pod]{Source: o.Host.Pods().Source, Fields: marks.QuotaPods})
	c.shadows = watch(c, cluster.CacheOptions[*corev1.Pod]{Source: o.Host.Pods().Source, Labels: marks.ShadowLabel, Transform: trimShadow})
	c.pods.OnChange(c.noteWriter)
	for _, jobs := range o.Jobs {
		jobs.Cache.OnChange(c.jobChanged)
		jobs.Cache.OnState(c.requeueAll)
	}
	return c
}

func watch[T cluster.Object](c *Controller, options cluster.CacheOptions[T]) *cluster.Cache[T] {
	options.LongWatch, options.Index = true, func(object T) []string { return []string{object.GetNamespace()} }
	cache := cluster.NewCache(options)
	cache.OnChange(func(object T, _ bool) { c.queue.AddAfter(object.GetNamespace(), gatherTime) })
	cache.OnState(c.requeueAll)
	return cache
}

// trimShadow keeps what tells whose a shadow is, and what its pod takes.
func trimShadow(pod *corev1.Pod) bool {
	pod.Labels, pod.ManagedFields, pod.Status = nil, nil, corev1.PodStatus{Phase: pod.Status.Phase}
	pod.Annotations = map[string]string{marks.ResourcesAnnotation: pod.Annotations[marks.ResourcesAnnotation]}
	return marks.IsShadow(pod)
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	if len(c.options.Jobs) > 0 {
		c.pods.Start(ctx, metav1.NamespaceAll)
		if c.options.Config.Host.EnforceQuota {
			c.quotas.Start(ctx, metav1.NamespaceAll)
		}
	}
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many namespaces wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// OnChange adds a function that hears of each job of a kind for which Charge has a new answer. Call it before Run.
func (c *Controller) OnChange(kind string, f func(types.NamespacedName)) {
	c.onChange[kind] = append(c.onChange[kind], f)
}

// Charge returns nil if the host's quotas count a job's pods as its spec is now, or need not. Otherwise it puts the job in line,
// and returns a fault. It makes no request.
func (c *Controller) Charge(_ context.Context, d *kinds.Definition, job *unstructured.Unstructured) error {
	if translate.IsSuspended(job) || c.bindsNothingIn(job.GetNamespace()) || c.isFenced() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.requestLocked(job)
	if r.generation != job.GetGeneration() {
		r.kind, r.generation, r.answer = d.Resource.Kind, job.GetGeneration(), unsettled
		c.queue.Add(job.GetNamespace())
	}
	if r.answer == nil {
		return nil
	}
	return r.answer
}

func (c *Controller) requestLocked(job metav1.Object) *request {
	r := c.requests[job.GetUID()]
	if r == nil {
		r = &request{key: cluster.Key(job), awaited: map[string]refusals{}}
		c.requests[job.GetUID()] = r
	}
	return r
}

// bindsNothingIn reports whether it is known that no quota is to be enforced in a namespace.
func (c *Controller) bindsNothingIn(namespace string) bool {
	if !c.options.Config.Host.EnforceQuota {
		return true
	}
	state := c.quotas.State(namespace)
	if apierrors.IsForbidden(state.Err) {
		c.warnOnNode("it may not list and watch them")
		return true
	}
	return state.Listed && c.quotas.Count(namespace) == 0
}

func (c *Controller) warnOnNode(why string) {
	if object := c.options.Node.Object(); object != nil {
		c.options.Events.Warn(object, "HostQuotaNotEnforced",
			fmt.Sprintf("farnode cannot have the host's ResourceQuotas bind custom resources, since %s; farnode doctor says what to apply", why))
	}
}

// MakeRoom is told that a quota has refused a pod for a job: a shadow, or a dry run. One of the job's seats then goes.
// It reports whether to expect that a try in a moment succeeds.
func (c *Controller) MakeRoom(job metav1.Object, pod string) (soon bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r, now := c.requests[job.GetUID()], time.Now()
	if r == nil {
		return false
	}
	refused, known := r.awaited[pod]
	if !known && !r.hasSeats {
		return false
	}
	if !known {
		refused.first = now
		c.queue.AddAfter(job.GetNamespace(), gatherTime)
	}
	r.awaited[pod] = refusals{refused.first, now}
	return now.Sub(refused.first) < recountTime
}

func (c *Controller) jobChanged(job *unstructured.Unstructured, gone bool) {
	namespace := job.GetNamespace()
	if gone {
		c.mu.Lock()
		delete(c.requests, job.GetUID())
		c.mu.Unlock()
	}
	if c.quotas.Count(namespace)+c.pods.Count(namespace) == 0 {
		return
	}
	if gone {
		c.deleted.Add(job.GetUID(), nil)
	}
	c.queue.AddAfter(namespace, gatherTime)
}

func (c *Controller) noteWriter(pod *corev1.Pod, gone bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !gone && pod.Labels[marks.QuotaLabel] != c.options.Config.NodeName && c.ledgers[pod.Namespace] != nil {
		c.othersWroteAt[pod.Namespace] = time.Now()
	}
}

func (c *Controller) requeueAll() {
	c.mu.Lock()
	namespaces := slices.Collect(maps.Keys(c.ledgers))
	for _, r := range c.requests {
		namespaces = append(namespaces, r.key.Namespace)
	}
	c.mu.Unlock()
	for _, quota := range c.quotas.List() {
		namespaces = append(namespaces, quota.Namespace)
	}
	for _, pod := range c.pods.List() {
		namespaces = append(namespaces, pod.Namespace)
	}
	for _, namespace := range namespaces {
		c.queue.AddAfter(namespace, gatherTime)
	}
}

// answer gives Charge its answer for one generation of a job, and has the lifecycle ask again if that is news.
func (c *Controller) answer(uid types.UID, generation int64, answer *fault.Fault) {
	c.mu.Lock()
	r := c.requests[uid]
	if r == nil || r.generation != generation || sameAnswer(r.answer, answer) {
		c.mu.Unlock()
		return
	}
	r.answer = answer
	kind, key := r.kind, r.key
	c.mu.Unlock()
	for _, f := range c.onChange[kind] {
		f(key)
	}
}

func sameAnswer(a, b *fault.Fault) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b
}
