// Package logs decides which of the remote's logs are read, and when. It drops them when their host pod goes.
//
// It makes no request itself. logs/follow does the reading, and outlives a term.
package logs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/logs/follow"
	"github.com/farnode/farnode/provider/internal/marks"
)

// A sink knows its pods only once it has loaded them, so the first sweeps follow each other closely.
const (
	firstSweep    = time.Second
	sweepInterval = time.Minute
)

const evictionReason = "Evicted"

// Jobs are the host's objects of one kind of custom resource.
type Jobs struct {
	Definition *kinds.Definition
	Cache      *cluster.Cache[*unstructured.Unstructured]
}

// Options configure a Controller.
type Options struct {
	Config   config.Logs
	Readers  *follow.Readers
	Health   *node.Health
	Index    *podindex.Index
	HostPods *cluster.Cache[*corev1.Pod]
	Jobs     []Jobs
	// ShadowsOf returns the shadows of a job.
	ShadowsOf func(job types.UID) []*corev1.Pod
}

// key names a host pod. One that is known only to a sink has no name.
type key struct {
	types.NamespacedName
	uid types.UID
}

// seen is the last pair that a host pod had.
type seen struct {
	podindex.Link
	// requested says that the readers have been told of it.
	requested bool
}

// Controller tells the readers of each change of a pod.
type Controller struct {
	options Options
	queue   queue.Queue[key]
	// seen belongs to the one worker.
	seen map[types.UID]seen
	// evicted holds the UIDs of the host pods whose remote pod its kubelet has begun to evict.
	evicted sync.Map
}

// New returns a Controller whose subscriptions last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	c := &Controller{options: o, seen: map[types.UID]seen{}, queue: queue.New(func(key) queue.Flow { return queue.Flow{} })}
	o.Readers.SetFollowersPerNode(o.Config.FollowersPerNode)
	var inherited []key
	for _, link := range o.Index.List() {
		c.seen[link.Host.UID] = seen{Link: link}
		inherited = append(inherited, key{link.Host.Key, link.Host.UID})
	}
	// No watch reports a pod that went between two terms.
	o.HostPods.OnState(func() {
		for _, k := range inherited {
			c.queue.Add(k)
		}
	})
	o.Index.OnChange(ctx, func(name types.NamespacedName) {
		if host := o.HostPods.Entry(name); host != nil {
			c.queue.Add(key{name, host.UID})
		}
	})
	o.HostPods.OnChange(func(host *corev1.Pod, gone bool) {
		if gone {
			c.enqueue(host)
		}
	})
	o.Readers.OnDone(ctx, c.enqueue)
	o.Health.OnChange(func() {
		if o.Health.Problem() == nil {
			o.Readers.Retry()
		}
	})
	for _, jobs := range o.Jobs {
		jobs.Cache.OnChange(func(job *unstructured.Unstructured, _ bool) {
			if shadows := o.ShadowsOf(job.GetUID()); slices.ContainsFunc(shadows, c.waitsForItsEnd) && jobs.hasEnded(job) {
				for _, shadow := range shadows {
					c.enqueue(shadow)
				}
			}
		})
	}
	return c
}

func (j Jobs) hasEnded(job *unstructured.Unstructured) bool {
	return j.Definition.Outcome(job) != kinds.Unfinished
}

func (c *Controller) enqueue(host *corev1.Pod) { c.queue.Add(key{cluster.Key(host), host.UID}) }

// SeeEvent learns of an eviction by a kubelet. That shows on the pod only when its containers have stopped, and their logs are going.
func (c *Controller) SeeEvent(event *corev1.Event) {
	if event.Reason != evictionReason {
		return
	}
	about := event.InvolvedObject
	if pair, found := c.options.Index.ByRemote(types.NamespacedName{Namespace: about.Namespace, Name: about.Name}, about.UID); found {
		c.evicted.Store(pair.Host.UID, true)
		c.enqueue(pair.Host)
	}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() {
		backoff := wait.Backoff{Duration: firstSweep, Factor: 2, Steps: 10, Cap: sweepInterval}
		_ = backoff.DelayFunc().Until(ctx, false, true, func(context.Context) (bool, error) { c.sweep(); return false, nil })
	})
	c.queue.Run(ctx, log, 1, c.reconcile)
}

// Depth returns how many pods wait for the worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// IsKept reports whether a remote pod may go as far as its logs are concerned: each has been read to its end
// and is stored or exported, or cannot be had. It makes no request.
func (c *Controller) IsKept(host, remote *corev1.Pod) bool {
	return c.options.Readers.IsSettled(host, remote)
}

func (c *Controller) reconcile(_ context.Context, k key) error {
	o := c.options
	last, wasSeen := c.seen[k.uid]
	host := o.HostPods.Entry(k.NamespacedName)
	if host == nil || host.UID != k.uid {
		c.release(k)
		return nil
	}
	link, isPaired := o.Index.LinkOf(k.NamespacedName, k.uid)
	if !isPaired && !wasSeen {
		return nil
	}
	if !isPaired {
		link = podindex.Link{Host: host, Remote: last.Remote}
	}
	pair := link.Pair()
	_, isEvicted := c.evicted.Load(k.uid)
	request := decide(o.Config, facts{
		Pair: pair, unpaired: !isPaired, evicted: isEvicted, jobHasEnded: c.waitsForItsEnd(pair.Host) && c.jobHasEnded(pair.Host),
	})
	request.First = !last.requested
	o.Readers.Update(request)
	if isPaired {
		c.seen[k.uid] = seen{link, true}
	} else {
		// The readers find out the rest themselves.
		delete(c.seen, k.uid)
	}
	return nil
}

// release is for a host pod that the cache lacks.
func (c *Controller) release(k key) {
	o := c.options
	if !o.HostPods.State(metav1.NamespaceAll).Listed {
		return
	}
	if last, wasSeen := c.seen[k.uid]; wasSeen {
		request := decide(o.Config, facts{Pair: last.Pair(), unpaired: true})
		request.Keep = false
		o.Readers.Update(request)
		delete(c.seen, k.uid)
	}
	c.evicted.Delete(k.uid)
	o.Readers.Release(k.uid)
}

// sweep finds what has gone while no controller looked, which no watch reports.
func (c *Controller) sweep() {
	o := c.options
	// The cache is read last, so that it has every pod that was there in time to be among these.
	known := o.Readers.Pods()
	if !o.HostPods.State(metav1.NamespaceAll).Listed {
		return
	}
	for _, host := range o.HostPods.Entries() {
		if !known.Has(host.UID) {
			continue
		}
		known.Delete(host.UID)
		if _, isPaired := o.Index.LinkOf(host.Key, host.UID); !isPaired {
			if request, namesPod := endIfGone(host.Object()); namesPod {
				o.Readers.Update(request)
			}
		}
	}
	for uid := range known {
		c.queue.Add(key{uid: uid})
	}
}

// waitsForItsEnd reports whether a pod is a shadow of which nothing is read while it runs.
func (c *Controller) waitsForItsEnd(host *corev1.Pod) bool {
	return !c.options.Config.FollowsFromStart() && marks.IsShadow(host) && kinds.PodOutcome(host) == kinds.Unfinished
}

func (c *Controller) jobHasEnded(shadow *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(shadow)
	return owner != nil && slices.ContainsFunc(c.options.Jobs, func(jobs Jobs) bool {
		job := jobs.Cache.Get(types.NamespacedName{Namespace: shadow.Namespace, Name: owner.Name})
		return job != nil && job.GetUID() == owner.UID && jobs.hasEnded(job)
	})
}
