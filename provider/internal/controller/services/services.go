// Package services copies the host's Services that select forwarded pods or the pods of forwarded jobs, so that those are found
// on the remote by the names that they would use on the host. The ExternalName Services of their namespaces follow them too.
//
// Where host namespaces share a remote one, a name can be another tenant's, and name.namespace is in no DNS.
// There the lifecycle asks Prepare for the aliases and rewrites that a new copy needs, and Follow tells a running one what it lacks.
package services

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	resource = "services"
	// idleTimeout keeps a copy, and so its address, while its pods are being replaced.
	idleTimeout = 30 * time.Second
	lockCount   = 64
	// addressCount bounds how many copies can come back under their old address.
	addressCount = 4096
)

// Options configure a Controller.
type Options struct {
	Rules   func() translate.Rules
	Policy  *placement.Policy
	Host    *cluster.Host
	Remote  *cluster.Remote
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// HostPods are the host's pods on the node, indexed by IndexKeys and by shadow.IndexKeys.
	HostPods *cluster.Cache[*corev1.Pod]
	Index    *podindex.Index
	Jobs     []Jobs
	// Domain is the host's cluster domain.
	Domain string
}

// Controller keeps the copies of Services. Its keys are those of the host's.
type Controller struct {
	options  Options
	lifetime context.Context // The watches that are started on demand end with it.
	// remotes holds every Service of the remote namespaces in use: a copy may have lost its labels, and others hold names.
	sources, remotes *cluster.Cache[*corev1.Service]
	queue            queue.Queue[types.NamespacedName]
	// news holds the Services whose users are to be woken. Finding those is too slow for a watch's goroutine.
	news queue.Queue[types.NamespacedName]
	held heldNames
	// justMade holds, by their keys, the copies that are being created or that the cache has yet to show.
	justMade sync.Map
	// locks are by host namespace. They keep a copy from being deleted while Prepare hands out its address.
	locks keymutex.KeyMutex
	// idleSince holds a time.Time for each placedName whose copy nothing needs.
	idleSince sync.Map
	// written holds, by a copy's UID, a digest of the last update and its result.
	written sync.Map
	// tenants holds the host namespace of each copy, by its UID.
	tenants sync.Map
	repairs queue.Repairs[types.UID]
	// addresses holds, by placedName, the oldAddress of each copy that has gone.
	addresses *lru.Cache
	// wakers are by kind of workload.
	wakers map[string][]func(types.NamespacedName)
}

func nameKey(name string) string { return "name:" + name }

func tenantKey(hostNamespace string) string { return "tenant:" + hostNamespace }

func copiesKey(remoteNamespace string) string { return "copies:" + remoteNamespace }

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, options Options) *Controller {
	c := &Controller{
		options: options, lifetime: ctx, queue: queue.New(queue.ByNamespace), news: queue.New(queue.ByNamespace),
		locks: keymutex.NewHashed(lockCount), addresses: lru.New(addressCount), wakers: map[string][]func(types.NamespacedName){},
		repairs: queue.NewRepairs[types.UID](repairInterval),
	}
	rules := options.Rules()
	c.sources = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: options.Host.Services().Source, LongWatch: true, Transform: trimSource,
		Index: func(s *corev1.Service) []string { return []string{s.Namespace, nameKey(s.Name)} },
	})
	c.remotes = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: options.Remote.Services().Source, LongWatch: true,
		Index: func(s *corev1.Service) []string {
			if tenant := rules.ServiceTenant(s); tenant != "" {
				return []string{s.Namespace, tenantKey(tenant), copiesKey(s.Namespace)}
			}
			return []string{s.Namespace}
		},
	})
	c.sources.OnChange(c.sourceChanged)
	c.sources.OnState(c.requeueCopies)
	c.remotes.OnChange(c.remoteChanged)
	options.HostPods.OnChange(func(pod *corev1.Pod, gone bool) {
		c.workChanged(pod, gone || kinds.PodOutcome(pod) != kinds.Unfinished)
	})
	for _, jobs := range options.Jobs {
		jobs.Cache.OnChange(func(job *unstructured.Unstructured, gone bool) {
			c.workChanged(job, gone || jobs.Definition.Outcome(job) != kinds.Unfinished)
		})
	}
	options.Anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
		if gone {
			c.remotes.Stop(a.Namespace)
		} else if anchor.Lists(a, resource) {
			c.remotes.Start(ctx, a.Namespace)
		}
	})
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.sources.Start(ctx, metav1.NamespaceAll)
	var waking sync.WaitGroup
	defer waking.Wait()
	waking.Go(func() { c.news.Run(ctx, log, 1, c.wakeUsers) })
	c.queue.Run(ctx, log, 2, c.reconcile)
}

// Depth returns how many Services wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// OnChange adds a function that hears of each workload of a kind for which Follow may have news. Call it before Run.
func (c *Controller) OnChange(kind string, wake func(types.NamespacedName)) {
	c.wakers[kind] = append(c.wakers[kind], wake)
}

// OnState adds a function that is called when IsReady may have a new answer. Call it before Run.
func (c *Controller) OnState(f func()) {
	c.sources.OnState(f)
	c.remotes.OnState(f)
}

func (c *Controller) sourceChanged(source *corev1.Service, gone bool) {
	c.held.forget()
	c.queue.Add(cluster.Key(source))
	// After a first list, the lifecycle looks at every workload anyway.
	if !gone && c.sources.State(source.Namespace).Listed {
		c.news.Add(cluster.Key(source))
	}
}

func (c *Controller) remoteChanged(remote *corev1.Service, gone bool) {
	c.held.forget()
	c.justMade.Delete(cluster.Key(remote))
	if gone {
		c.written.Delete(remote.UID)
		defer c.tenants.Delete(remote.UID)
	}
	if key, ours := c.sourceOf(remote); ours {
		c.tenants.Store(remote.UID, key.Namespace)
		if gone && hasAddress(remote) {
			c.addresses.Add(placedName{place{key.Namespace, remote.Namespace}, remote.Name}, oldAddress{remote.Spec.ClusterIP, time.Now()})
		}
		c.queue.Add(key)
	}
	for _, namesake := range c.sources.Indexed(nameKey(remote.Name)) {
		c.queue.Add(cluster.Key(namesake))
		if c.remotes.State(remote.Namespace).Listed {
			c.news.Add(cluster.Key(namesake))
		}
	}
}

func (c *Controller) requeueCopies() {
	for _, remote := range c.remotes.List() {
		if key, ours := c.sourceOf(remote); ours {
			c.queue.Add(key)
		}
	}
}

func (c *Controller) workChanged(workload metav1.Object, over bool) {
	for _, s := range c.sources.Indexed(workload.GetNamespace()) {
		if selects(s, workload) || c.selectedShadow(s, workload) != nil {
			c.queue.Add(cluster.Key(s))
		}
	}
	// It may have been the last work in its remote namespace, or have left a Service through a change of its labels.
	copies, delay := c.remotes.Indexed(tenantKey(workload.GetNamespace())), idleTimeout
	if len(copies) > 0 && over && !c.hasWork(c.placeOf(workload)) {
		delay = time.Second
	}
	for _, copied := range copies {
		key, _ := c.sourceOf(copied)
		c.queue.AddAfter(key, delay)
	}
}

// StaysOnHost reports whether the host has a Service that a workload's copy will not reach, as none of its pods is there.
func (c *Controller) StaysOnHost(ctx context.Context, key types.NamespacedName, w Workload) bool {
	s := c.sources.Get(key)
	if s == nil && !c.sources.State(key.Namespace).Listed {
		// An error costs no more than a warning.
		s, _ = c.options.Host.Services().Live(ctx, key.Namespace, key.Name)
	}
	switch {
	case s == nil:
		return false
	case s.Namespace != w.Object.GetNamespace():
		return true
	default:
		p := c.placeOf(w.Object)
		return !w.mayBeSelectedBy(s) && !selectsAny(s, c.podsIn(p)) && !c.selectsJob(s, p)
	}
}

// trimSource keeps only the annotation that isCopyable reads.
func trimSource(s *corev1.Service) bool {
	_, stays := s.Annotations[marks.NeverLeave]
	s.ManagedFields, s.Annotations = nil, nil
	if stays {
		s.Annotations = map[string]string{marks.NeverLeave: ""}
	}
	return true
}

func isCopyable(s *corev1.Service) bool {
	if s == nil || s.DeletionTimestamp != nil {
		return false
	}
	if isExternal(s) {
		_, labelled := s.Labels[marks.NeverLeave]
		_, annotated := s.Annotations[marks.NeverLeave]
		return !labelled && !annotated
	}
	return len(s.Spec.Selector) > 0
}

func isExternal(s *corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeExternalName }

// hasAddress reports whether a Service has an address of its own, or will be given one, so that an alias can lead to it.
func hasAddress(s *corev1.Service) bool {
	return !isExternal(s) && s.Spec.ClusterIP != corev1.ClusterIPNone
}

// selects reports whether a Service follows a workload of its namespace. Any may look an ExternalName up.
func selects(s *corev1.Service, workload metav1.Object) bool {
	if !isCopyable(s) {
		return false
	}
	_, isPod := workload.(*corev1.Pod)
	matches := isPod && labels.ValidatedSetSelector(s.Spec.Selector).Matches(labels.Set(workload.GetLabels()))
	return isExternal(s) || matches
}
