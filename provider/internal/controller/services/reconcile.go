package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	defer c.lock(key.Namespace)()
	places := c.placesFor(key.Namespace)
	inUse := len(places)
	for _, copied := range c.remotes.Indexed(tenantKey(key.Namespace)) {
		if p := (place{key.Namespace, copied.Namespace}); !slices.Contains(places, p) {
			places = append(places, p)
		}
	}
	var errs []error
	for i, p := range places {
		errs = append(errs, c.reconcileIn(ctx, placedName{p, key.Name}, i < inUse))
	}
	return errors.Join(errs...)
}

func (c *Controller) lock(hostNamespace string) (unlock func()) {
	c.locks.LockKey(hostNamespace)
	return func() { _ = c.locks.UnlockKey(hostNamespace) } // It never fails.
}

// reconcileIn makes nothing in a place that is not in use, whatever a record says: a user may have written that.
func (c *Controller) reconcileIn(ctx context.Context, n placedName, inUse bool) error {
	source, found := c.sources.Get(n.hostKey()), c.look(n)
	hasCopy := len(found.copies()) > 0
	wanted := inUse && c.isWanted(source, n.place, hasCopy)
	if inUse {
		c.tellOfMissedJobs(source, n.place)
	}
	if wanted && isExternal(source) && translate.CheckService(source) != nil {
		if !c.options.Rules().Config.Network.Lists(n.hostKey()) {
			c.options.Events.Warn(source, "NotReachable", translate.CheckService(source).Error())
		}
		wanted = false
	}
	if wanted || !hasCopy {
		c.idleSince.Delete(n)
	}
	if !wanted && !hasCopy {
		return nil
	}
	if err := c.options.Health.Problem(); err != nil {
		return err
	}
	if !wanted {
		return c.retire(ctx, n, source, found)
	}
	if hasCopy && !c.options.HostPods.State(n.host).Listed {
		// The copy's selector depends on which pods there are.
		c.queue.AddAfter(n.hostKey(), time.Second)
		return nil
	}
	found, err := c.write(ctx, n, source)
	if f := fault.As(err); f != nil {
		c.options.Events.Warn(source, f.Reason, "pods on the remote cannot find each other through this Service: "+f.Message)
	}
	if fault.IsTerminal(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.tellOfName(n, source, found)
}

func (c *Controller) isWanted(source *corev1.Service, p place, hasCopy bool) bool {
	// In a shared namespace any pod may have the copy's address as an alias, and the name must not fall to another tenant.
	mayBeInUse := hasCopy && c.rulesIn(p).SharesNamespace()
	switch {
	case !isCopyable(source):
		return false
	case mayBeInUse:
		return c.hasWork(p) || c.expectsPod(p)
	case isExternal(source):
		return c.hasWork(p)
	default:
		return selectsAny(source, c.podsIn(p)) || c.selectsJob(source, p)
	}
}

// selectsAny reports whether a host Service needs a copy for these forwarded pods of its namespace.
func selectsAny(source *corev1.Service, forwarded []*cluster.PodEntry) bool {
	return slices.ContainsFunc(forwarded, func(pod *cluster.PodEntry) bool {
		return selects(source, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: pod.Meta().GetLabels()}})
	})
}

// retireDelay returns how long a copy that nothing wants stays all the same.
func retireDelay(idle time.Duration, sourceExists, podsKnown bool) time.Duration {
	stays := sourceExists && idle < idleTimeout
	if stays || !podsKnown {
		return max(idleTimeout-idle, time.Second)
	}
	return 0
}

func (c *Controller) retire(ctx context.Context, n placedName, source *corev1.Service, found holding) error {
	since := time.Now()
	if isFormer := n.remote != c.options.Rules().Namespace(n.host); isFormer {
		// No new pod will come there, and farnode soon stops watching it.
		since = since.Add(-idleTimeout)
	}
	stored, _ := c.idleSince.LoadOrStore(n, since)
	known := c.knowsWork(n.host) && c.sources.State(n.host).Listed
	if delay := retireDelay(time.Since(stored.(time.Time)), isCopyable(source), known); delay > 0 {
		c.queue.AddAfter(n.hostKey(), delay)
		return nil
	}
	if !isCopyable(source) {
		live, err := c.options.Host.Services().Live(ctx, n.host, n.name)
		if err != nil || isCopyable(live) {
			// The watch will bring it.
			return err
		}
	}
	for _, copied := range found.copies() {
		if err := c.remove(ctx, copied); err != nil {
			return err
		}
	}
	return nil
}

func (c *Controller) write(ctx context.Context, n placedName, source *corev1.Service) (holding, error) {
	if err := cmp.Or(c.options.Policy.Admits(ctx, source.Namespace), translate.CheckService(source)); err != nil {
		return holding{}, err
	}
	found, err := c.ensure(ctx, n, source)
	for _, copied := range found.copies() {
		switch {
		case err != nil:
		case copied == found.own && c.rulesIn(n.place).IsReservedService(n.name):
			// An earlier release gave it that name.
			err = c.remove(ctx, copied)
		default:
			err = c.update(ctx, c.copyOf(source, n.place), copied)
		}
	}
	return found, err
}

// tellOfName returns a fault while the name is another's, so that the copy takes it once it is free.
func (c *Controller) tellOfName(n placedName, source *corev1.Service, found holding) error {
	remote := c.options.Remote.Name
	if found.own != nil {
		if n.remote != n.host && !hasAddress(source) {
			c.options.Events.Note(source, "Translated", onlyByShortName(n, remote)+", unless that is in their env, commands or args")
		}
		return nil
	}
	if found.holder == ownOperator && !selectsAny(source, c.podsIn(n.place)) {
		c.options.Events.Note(source, "Translated", fmt.Sprintf("on remote %q its name leads to the Service that a job's operator makes", remote))
		return nil
	}
	outcome := "pods on the remote cannot find each other through this Service"
	if found.spare != nil {
		outcome = "its copy is named " + found.spare.Name + ", and pods that start from now on find that by its usual names"
	}
	taken := fault.Wait(fault.NameTaken, "%s: %s", c.nameIsTaken(n), outcome)
	c.options.Events.Warn(source, taken.Reason, taken.Message)
	return taken
}

func (c *Controller) nameIsTaken(n placedName) string {
	if c.rulesIn(n.place).IsReservedService(n.name) {
		return fmt.Sprintf("no copy may be named %q in %q on remote %q", n.name, n.remote, c.options.Remote.Name)
	}
	return fmt.Sprintf("another Service is named %q in %q on remote %q", n.name, n.remote, c.options.Remote.Name)
}

func onlyByShortName(n placedName, remote string) string {
	return fmt.Sprintf("on remote %q pods find the Service %s as %[2]s or %[2]s.%[3]s, but not as %[2]s.%[4]s", remote, n.name, n.remote, n.host)
}
