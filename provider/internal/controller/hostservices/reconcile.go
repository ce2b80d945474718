package hostservices

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/relays"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	resource = "services"
	// sweepInterval paces the search for copies that still use a stand-in which is no longer wanted.
	// The first comes that long after, too, so that it finds a copy which was being made just then.
	sweepInterval = 30 * time.Second
)

var addressRetry = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 5}

func (c *Controller) reconcile(ctx context.Context, namespace string) error {
	o := c.options
	if !c.isSynced(namespace) {
		return nil
	}
	defer call(c.onReady)
	wanted, standIns := c.wantedIn(namespace), c.standIns.Indexed(namespace)
	ports := readRelayPorts(o.Owner, standIns)
	// The routes go first, so that a Service which has gone is refused even if the remote cannot be written.
	o.Gateway.SetRoutes(namespace, routesFor(ports, wanted, c.endpoints.Indexed))
	c.warnOfShortfalls()
	if err := cmp.Or(o.Health.Problem(), o.Lease.Check()); err != nil {
		return err
	}
	var errs []error
	for _, service := range wanted {
		errs = append(errs, c.write(ctx, namespace, service, ports))
	}
	for _, standIn := range standIns {
		if !slices.ContainsFunc(wanted, func(s *corev1.Service) bool { return c.standInKey(namespace, s) == cluster.Key(standIn) }) {
			errs = append(errs, c.retire(ctx, standIn))
		}
	}
	// A workload that still waits asks again. One that has gone must not keep its namespace in use.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requested.Delete(namespace)
	return cmp.Or(errs...)
}

// isSynced reports whether the caches can tell what a namespace needs. Until then the routes of the last term stand.
func (c *Controller) isSynced(namespace string) bool {
	o := c.options
	useKnown := o.Anchors.State(namespace).Listed || relays.IsInUse(o.Remote, o.Anchors, namespace)
	return useKnown && c.standIns.State(namespace).Listed && c.checkListed() == nil && c.endpointsRead()
}

// endpointsRead is also true if they cannot be read, which must hold up only the headless Services.
func (c *Controller) endpointsRead() bool {
	return !slices.ContainsFunc(c.options.Config.Network.HostServices, func(entry config.HostService) bool {
		return c.endpoints.State(entry.Namespace).Pending()
	})
}

// wantedIn returns the listed Services that the copies in a remote namespace may use, and hostAPIService if they may use that.
func (c *Controller) wantedIn(namespace string) []*corev1.Service {
	o := c.options
	c.mu.Lock()
	requested := c.requested.Has(namespace)
	c.mu.Unlock()
	if !requested && !relays.IsInUse(o.Remote, o.Anchors, namespace) {
		return nil
	}
	shared := o.Config.Remote.Namespace != "" || o.Remote.WasShared(namespace)
	wanted := c.listedFor(func(key types.NamespacedName) bool { return shared || o.Config.Network.Allows(key, namespace) })
	if takesAnyAccount := shared && c.listsAccounts(); takesAnyAccount || o.Config.Network.ListsAccountIn(namespace) {
		wanted = append(wanted, hostAPIService)
	}
	return wanted
}

func (c *Controller) warnOfShortfalls() {
	for _, service := range c.listed.List() {
		problem := translate.UnreachablePorts(service)
		if err := c.endpoints.State(service.Namespace).Err; isHeadless(service) && apierrors.IsForbidden(err) {
			problem = "farnode may not read its EndpointSlices, so forwarded pods cannot reach it; farnode doctor prints the missing rules"
		}
		if problem != "" {
			c.options.Events.Warn(service, "NotReachable", fmt.Sprintf("on node %q: %s", c.options.Remote.Name, problem))
		}
	}
}

// write brings one stand-in up to date, and remembers the outcome for Aliases.
func (c *Controller) write(ctx context.Context, namespace string, service *corev1.Service, ports relayPorts) error {
	key := c.standInKey(namespace, service)
	err := c.createOrUpdate(ctx, key, service, ports)
	c.updateState(key, func(s *standInState) { s.problem, s.nextSweep = "", time.Time{} })
	if f := fault.As(err); f != nil {
		c.updateState(key, func(s *standInState) { s.problem = f.Message })
		if service != hostAPIService {
			c.options.Events.Warn(service, f.Reason, "forwarded pods cannot reach this Service: "+f.Message)
		}
	}
	return err
}

func (c *Controller) createOrUpdate(ctx context.Context, key types.NamespacedName, service *corev1.Service, ports relayPorts) error {
	remote := c.options.Remote
	controller, err := c.options.Anchors.Ensure(ctx, key.Namespace, resource)
	if err != nil {
		return err
	}
	wanted, err := newStandIn(c.options.Owner, controller, service, ports)
	if err != nil {
		return err
	}
	wanted.Namespace = key.Namespace
	standIn := c.standIns.Get(key)
	if standIn == nil {
		return c.create(ctx, wanted)
	}
	if isUpToDate(standIn, wanted) {
		return nil
	}
	updated := standIn.DeepCopy()
	updated.Spec.Selector, updated.Spec.Ports, updated.OwnerReferences = wanted.Spec.Selector, wanted.Spec.Ports, nil
	if !isPlain(standIn.Spec) {
		// The remote keeps the address of a Service that is given none.
		updated.Spec = wanted.Spec
	}
	updated, err = remote.Services().Update(ctx, updated)
	if apierrors.IsConflict(err) {
		return err
	}
	if err == nil {
		c.standIns.Observe(updated)
		c.unsettle(key)
	}
	return remote.Fault(err, "updating", resource, key.Namespace)
}

func (c *Controller) create(ctx context.Context, wanted *corev1.Service) error {
	remote, key := c.options.Remote, cluster.Key(wanted)
	// The watch may report it before the reply does.
	c.unsettle(key)
	wanted.Spec.ClusterIP = c.stateOf(key).address
	isAddressTaken := func(err error) bool { return apierrors.IsInvalid(err) && wanted.Spec.ClusterIP != "" }
	// The remote frees an address only after it has reported the deletion of its Service.
	err := retry.OnError(addressRetry, isAddressTaken, func() error {
		_, err := remote.Services().Create(ctx, wanted)
		return err
	})
	if isAddressTaken(err) {
		// Another Service has taken the address that running pods know.
		wanted.Spec.ClusterIP = ""
		_, err = remote.Services().Create(ctx, wanted)
	}
	if err == nil {
		c.unsettle(key)
	}
	if !apierrors.IsAlreadyExists(err) {
		return remote.Fault(err, "creating", resource, key.Namespace)
	}
	holder, err := remote.Services().Live(ctx, key.Namespace, key.Name)
	if holder == nil {
		return remote.Fault(err, "reading", resource, key.Namespace)
	}
	if holder.Spec.Selector[marks.OwnerLabel] != c.options.Owner.ID() {
		return fault.Wait(fault.NameTaken, "Service %s on remote %q is not farnode's", key, remote.Name)
	}
	return c.restoreMarks(ctx, holder, wanted)
}

// restoreMarks brings a stand-in back into the cache, if somebody has changed its labels or annotations.
func (c *Controller) restoreMarks(ctx context.Context, standIn, wanted *corev1.Service) error {
	marked := standIn.DeepCopy()
	marked.Labels, marked.Annotations = labels.Merge(standIn.Labels, wanted.Labels), labels.Merge(standIn.Annotations, wanted.Annotations)
	if maps.Equal(marked.Labels, standIn.Labels) && maps.Equal(marked.Annotations, standIn.Annotations) {
		return nil
	}
	_, err := c.options.Remote.Services().Update(ctx, marked)
	return c.options.Remote.Fault(err, "updating", resource, standIn.Namespace)
}

// unsettle holds new copies back until the remote's nodes have learnt of a change.
func (c *Controller) unsettle(key types.NamespacedName) {
	c.updateState(key, func(s *standInState) { s.settled = time.Now().Add(relays.SettleTime) })
	time.AfterFunc(relays.SettleTime, func() { call(c.onReady) })
}

// retire deletes a stand-in once no copy has its address. Until then the address must not pass to a stranger's Service,
// and the host's Service may come back.
func (c *Controller) retire(ctx context.Context, standIn *corev1.Service) error {
	key, now := cluster.Key(standIn), time.Now()
	due := c.stateOf(key).nextSweep
	if due.After(now) {
		c.queue.AddAfter(key.Namespace, due.Sub(now))
		return nil
	}
	c.updateState(key, func(s *standInState) { s.nextSweep = now.Add(sweepInterval) })
	c.queue.AddAfter(key.Namespace, sweepInterval)
	if due.IsZero() {
		return nil
	}
	if used, err := c.isUsed(ctx, standIn); used || err != nil {
		return err
	}
	if err := c.options.Remote.Services().Delete(ctx, standIn, nil); err != nil {
		return err
	}
	c.updateState(key, func(s *standInState) { *s = standInState{} })
	return nil
}

// isUsed asks the remote itself, since this is rare and a wrong answer cannot be taken back.
func (c *Controller) isUsed(ctx context.Context, standIn *corev1.Service) (bool, error) {
	o := c.options
	service, _ := o.Owner.HostService(standIn)
	alias := translate.HostAlias{Service: service, Address: standIn.Spec.ClusterIP}
	resources := []schema.GroupVersionResource{o.Remote.Pods().GVR}
	for _, d := range o.Definitions {
		if anchor.Lists(o.Anchors.ForNamespace(standIn.Namespace), d.Resource.String()) {
			resources = append(resources, d.Resource.GVR())
		}
	}
	for _, gvr := range resources {
		options := metav1.ListOptions{LabelSelector: labels.Set{marks.OwnerLabel: o.Owner.ID()}.String(), Limit: 500}
		for more := true; more; more = options.Continue != "" {
			page, err := o.Remote.Metadata.Resource(gvr).Namespace(standIn.Namespace).List(ctx, options)
			if apierrors.IsNotFound(err) {
				break
			}
			if err != nil {
				return false, err
			}
			if slices.ContainsFunc(page.Items, func(copied metav1.PartialObjectMetadata) bool { return translate.HasHostAlias(&copied, alias) }) {
				return true, nil
			}
			options.Continue = page.Continue
		}
	}
	return false, nil
}
