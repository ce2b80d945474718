package relays

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
)

const (
	// creationsPerSecond paces the creations in a namespace, after a burst that replaces every relay twice.
	creationsPerSecond = 0.2
	readTimeout        = 5 * time.Second
)

func (c *Controller) reconcile(ctx context.Context, namespace string) error {
	o := c.options
	state, anchors := c.pods.State(namespace), o.Anchors.State(namespace)
	if state.Pending() || anchors.Pending() {
		return nil
	}
	wanted := 0
	needed := o.Config.NeedsRelays(namespace) || o.Remote.WasShared(namespace)
	if needed && IsInUse(o.Remote, o.Anchors, namespace) {
		wanted = o.Config.Network.Relay.Replicas
	}
	if state.Listed {
		c.connect(namespace)
	}
	failure := cmp.Or(o.Health.Problem(), o.Remote.Fault(state.Err, "watching", "pods", namespace), o.Lease.Check())
	if failure == nil && !anchors.Listed {
		// A namespace would pass for unused, and lose its relays.
		failure = o.Remote.Fault(anchors.Err, "watching", "configmaps", namespace)
	}
	if failure == nil {
		failure = cmp.Or(c.removeUnlabelled(ctx, namespace), c.apply(ctx, namespace, wanted))
	}
	next := statusFrom(wanted, c.observe(namespace), failure)
	next.delayed = next.delayed || c.limiter(namespace).Tokens() < 1
	c.publish(namespace, next)
	return failure
}

// connect has the gateway keep a tunnel to each relay that runs.
func (c *Controller) connect(namespace string) {
	var running []gateway.Relay
	for _, pod := range c.pods.Indexed(namespace) {
		if isRunning(pod) {
			running = append(running, gateway.Relay{Name: pod.Name, UID: pod.UID, Stopping: pod.DeletionTimestamp != nil})
		}
	}
	c.options.Gateway.SetRelays(namespace, running)
}

// observe returns the relays of a namespace in the order of their names.
func (c *Controller) observe(namespace string) (relays []observed) {
	for _, pod := range c.pods.Indexed(namespace) {
		relays = append(relays, observed{pod, c.options.Gateway.Tunnel(namespace, pod.UID)})
	}
	slices.SortFunc(relays, func(a, b observed) int { return cmp.Compare(a.Name, b.Name) })
	return relays
}

func (c *Controller) apply(ctx context.Context, namespace string, wanted int) error {
	template := &corev1.Pod{}
	if wanted > 0 {
		var err error
		if template, err = c.template(ctx, namespace); err != nil {
			return err
		}
	}
	relays, spec := c.observe(namespace), template.Annotations[marks.RelaySpecAnnotation]
	plan := planChanges(wanted, spec, relays)
	for _, r := range relays {
		if c.isOnDeadNode(ctx, r) {
			plan.remove = append(plan.remove, r.Pod)
		}
	}
	var errs []error
	for _, name := range freeNames(c.options.Owner, relays, plan.create) {
		errs = append(errs, c.create(ctx, template, name))
	}
	noneFits := len(errs) > 0 && isQuotaFull(errs[0])
	if noneFits && len(plan.remove) == 0 && c.statusOf(namespace).isStuck(len(relays), time.Now()) {
		plan.remove = makeRoom(spec, relays, c.options.Remote.Now())
	}
	for _, pod := range plan.remove {
		errs = append(errs, c.options.Remote.Fault(c.options.Remote.Pods().Delete(ctx, pod, nil), "deleting", "pods", namespace))
	}
	return cmp.Or(errs...)
}

func (c *Controller) template(ctx context.Context, namespace string) (*corev1.Pod, error) {
	o := c.options
	image, err := o.Image(ctx)
	if err != nil {
		return nil, err
	}
	// An anchor that lists Services is where a later term, with the network off, looks for relays to remove.
	var controller metav1.OwnerReference
	for _, resource := range []string{"pods", "services"} {
		if controller, err = o.Anchors.Ensure(ctx, namespace, resource); err != nil {
			return nil, err
		}
	}
	pod := newPod(o.Owner, controller, o.Config.Network.Relay, image)
	pod.Namespace = namespace
	return pod, nil
}

// isOnDeadNode asks the remote itself, since the cache is as stale as the tunnel when the link is at fault.
func (c *Controller) isOnDeadNode(ctx context.Context, r observed) bool {
	dead, recheck := r.seemsOnDeadNode(time.Now())
	if recheck > 0 || dead {
		c.queue.AddAfter(r.Namespace, cmp.Or(recheck, deadNodeTimeout))
	}
	if !dead {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	live, _ := c.options.Remote.Pods().Live(ctx, r.Namespace, r.Name) // Without an answer, it is asked again.
	if live == nil || live.ResourceVersion != r.ResourceVersion {
		return false
	}
	return !c.options.Gateway.Tunnel(r.Namespace, r.UID).Open
}

func (c *Controller) create(ctx context.Context, template *corev1.Pod, name string) error {
	remote, limiter := c.options.Remote, c.limiter(template.Namespace)
	if limiter.Tokens() < 1 {
		c.queue.AddAfter(template.Namespace, time.Second)
		return nil
	}
	pod := template.DeepCopy()
	pod.Name = name
	_, err := remote.Pods().Create(ctx, pod)
	if err == nil {
		limiter.Allow()
	}
	if apierrors.IsConflict(err) {
		// It lost a race for a quota's own status. As a failure, that would let workloads take the relay's room.
		c.queue.AddAfter(template.Namespace, time.Second)
		return nil
	}
	if !apierrors.IsAlreadyExists(err) {
		return remote.Fault(err, "creating", "a relay", pod.Namespace)
	}
	foreign, err := c.removeIfUnlabelled(ctx, cluster.Key(pod))
	if foreign {
		return fault.Wait(fault.NameTaken, "pod %s/%s on remote %q has a relay's name, and is not farnode's", pod.Namespace, name, remote.Name)
	}
	// The cache is behind, or the name is free now.
	c.queue.AddAfter(pod.Namespace, time.Second)
	return err
}

// removeUnlabelled deletes the relays of a namespace that somebody has taken the labels off. No Service leads to those.
func (c *Controller) removeUnlabelled(ctx context.Context, namespace string) (failure error) {
	for entry := range c.unwatched.Range {
		if key := entry.(types.NamespacedName); key.Namespace == namespace {
			_, err := c.removeIfUnlabelled(ctx, key)
			failure = cmp.Or(failure, err)
			if err == nil {
				c.unwatched.Delete(key)
			}
		}
	}
	return failure
}

// removeIfUnlabelled looks at the pod that has a relay's name. foreign says that it never was one.
func (c *Controller) removeIfUnlabelled(ctx context.Context, key types.NamespacedName) (foreign bool, err error) {
	remote, owner := c.options.Remote, c.options.Owner
	holder, err := remote.Pods().Live(ctx, key.Namespace, key.Name)
	if holder == nil || owner.IsRelay(holder) {
		return false, remote.Fault(err, "reading", "pods", key.Namespace)
	}
	if _, isCopy := owner.Identify(holder, kinds.PodKind); isCopy || !owner.IsAnchored(holder) {
		return true, nil
	}
	return false, remote.Fault(remote.Pods().Delete(ctx, holder, new(int64(0))), "deleting", "pods", key.Namespace)
}

// limiter may be called only by the worker that has the namespace.
func (c *Controller) limiter(namespace string) *rate.Limiter {
	if limiter, found := c.creations.Get(namespace); found {
		return limiter.(*rate.Limiter)
	}
	limiter := rate.NewLimiter(creationsPerSecond, 3*c.options.Config.Network.Relay.Replicas)
	c.creations.Add(namespace, limiter)
	return limiter
}
