// Package inbound lets the host's Services reach forwarded pods and the pods behind shadows.
//
// Each port of such a pod gets a port on farnode's own address, and each Service that selects the pod gets an
// EndpointSlice that names it. The host's own EndpointSlices, for its local pods, stay as they are.
package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
)

const workers = 4

// Options configure a Controller.
type Options struct {
	Owner   marks.Owner
	Lease   guard.Lease
	Host    *cluster.Host
	Events  *events.Recorder
	Index   *podindex.Index
	Gateway *gateway.Gateway
	// HostPods are the host's pods on the node.
	HostPods *cluster.Cache[*corev1.Pod]
	// Policies is from networkpolicies.NewHostCache.
	Policies *cluster.Cache[*networkingv1.NetworkPolicy]
	// Jobs are the custom resources that shadows belong to.
	Jobs []workload.HostResources
}

// Controller keeps the EndpointSlices of one node. Its keys are those of host pods.
type Controller struct {
	options Options
	// services are indexed by namespace, and slices by the key of their pod.
	services *cluster.Cache[*corev1.Service]
	slices   *cluster.Cache[*discoveryv1.EndpointSlice]
	policies *policies
	queue    queue.Queue[types.NamespacedName]
}

// New returns a Controller whose subscriptions last until ctx ends.
func New(ctx context.Context, o Options) *Controller {
	c := &Controller{options: o, policies: newPolicies(o), queue: queue.New(queue.ByNamespace)}
	c.services = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: o.Host.Services().Source,
		Transform: func(s *corev1.Service) bool {
			s.ManagedFields, s.Annotations = nil, nil
			return len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName && s.DeletionTimestamp == nil
		},
		Index: func(s *corev1.Service) []string { return []string{s.Namespace} },
	})
	c.slices = cluster.NewCache(cluster.CacheOptions[*discoveryv1.EndpointSlice]{
		Source: o.Host.EndpointSlices().Source, Labels: marks.EndpointSliceLabels(o.Owner.Node).String(),
		Index: func(slice *discoveryv1.EndpointSlice) []string { return []string{podOf(slice).String()} },
	})
	o.Index.OnChange(ctx, c.queue.Add)
	c.slices.OnChange(func(slice *discoveryv1.EndpointSlice, gone bool) {
		c.queue.Add(podOf(slice))
		if gone && podNameIn(slice) == "" {
			// Somebody had emptied it, so any pod may be the one that needs it again.
			c.requeueLater(slice.Namespace)
		}
	})
	c.services.OnChange(func(s *corev1.Service, _ bool) { c.requeueLater(s.Namespace) })
	c.policies.cache.OnChange(func(p *networkingv1.NetworkPolicy, _ bool) { c.requeueLater(p.Namespace) })
	o.Gateway.OnTunnelChange(ctx, func(string) { c.requeueLater(metav1.NamespaceAll) })
	for _, subscribe := range []func(func()){c.services.OnState, c.slices.OnState, c.policies.cache.OnState, o.HostPods.OnState} {
		subscribe(func() { c.requeueLater(metav1.NamespaceAll) })
	}
	for _, jobs := range o.Jobs {
		jobs.Cache.OnState(func() { c.requeueLater(metav1.NamespaceAll) })
	}
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.services.Start(ctx, metav1.NamespaceAll)
	c.slices.Start(ctx, metav1.NamespaceAll)
	c.policies.cache.Start(ctx, metav1.NamespaceAll)
	c.queue.Run(ctx, log, workers, func(ctx context.Context, key types.NamespacedName) error {
		if key.Name == "" {
			c.requeue(key.Namespace)
			return nil
		}
		return c.reconcile(ctx, key)
	})
}

// Depth returns how many pods wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// requeueLater adds a key with no name, which stands for every pod of a namespace. So many changes cost one walk over the pods.
func (c *Controller) requeueLater(namespace string) {
	if c.services.State(namespace).Pending() {
		namespace = metav1.NamespaceAll
	}
	c.queue.Add(types.NamespacedName{Namespace: namespace})
}

func (c *Controller) requeue(namespace string) {
	keys := c.options.Gateway.ExposedPods()
	for _, link := range c.options.Index.List() {
		keys = append(keys, link.Host.Key)
	}
	for _, slice := range c.slices.List() {
		keys = append(keys, podOf(slice))
	}
	for _, key := range keys {
		if namespace == metav1.NamespaceAll || key.Namespace == namespace {
			c.queue.Add(key)
		}
	}
}

// isSynced keeps a new term from closing ports on the word of a cache whose first list has failed.
func (c *Controller) isSynced() bool {
	const all = metav1.NamespaceAll
	states := []cluster.State{c.slices.State(all), c.policies.cache.State(all)}
	for _, jobs := range c.options.Jobs {
		states = append(states, jobs.Cache.State(all))
	}
	mayYetList := func(s cluster.State) bool {
		return !s.Listed && !apierrors.IsForbidden(s.Err) && !apierrors.IsNotFound(s.Err)
	}
	return c.services.State(all).Listed && c.options.HostPods.State(all).Listed && !slices.ContainsFunc(states, mayYetList)
}

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	if !c.isSynced() {
		return nil
	}
	wanted, exposed, err := c.wantedFor(key)
	if err := cmp.Or(err, c.options.Lease.Check()); err != nil {
		return err
	}
	// A port that must close does so even if its EndpointSlice cannot be deleted.
	c.options.Gateway.Conceal(key, exposed)
	var errs []error
	for _, slice := range c.slices.Indexed(key.String()) {
		if !slices.ContainsFunc(wanted, func(w endpoint) bool { return w.slice.Name == slice.Name }) {
			errs = append(errs, c.options.Host.EndpointSlices().Delete(ctx, slice, nil))
		}
	}
	for _, w := range wanted {
		err := c.write(ctx, w.slice)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			c.warn(w.service, "farnode cannot write an EndpointSlice: "+err.Error())
		}
		errs = append(errs, err)
	}
	return cmp.Or(errs...)
}

// endpoint is one pod behind one Service.
type endpoint struct {
	service *corev1.Service
	slice   *discoveryv1.EndpointSlice
}

// wantedFor opens the ports that a host pod needs, and returns its EndpointSlices.
func (c *Controller) wantedFor(key types.NamespacedName) (wanted []endpoint, exposed []gateway.Target, err error) {
	o, pod := c.options, c.options.HostPods.Get(key)
	if pod == nil {
		return nil, nil, nil
	}
	pair, found := o.Index.ByHost(key, pod.UID)
	if !found || !needsEndpoint(pod, pair.Remote) {
		return nil, nil, nil
	}
	for _, service := range c.services.Indexed(key.Namespace) {
		if !labels.ValidatedSetSelector(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		obstacle := cmp.Or(checkService(service, o.Gateway.Address()), c.checkShadow(service, pod), checkMesh(pod), c.policies.checkIngress(pod))
		if obstacle != nil {
			c.warn(service, obstacle.Error())
			continue
		}
		targets, others := targetPorts(service, pod)
		if len(others) > 0 {
			c.warn(service, "the network carries only TCP, so not "+strings.Join(others, ", "))
		}
		ports := map[string]uint16{}
		for name, number := range targets {
			target := gateway.Target{Pod: key, UID: pod.UID, Port: number}
			if ports[name], err = o.Gateway.Expose(target, c.admit); err != nil {
				c.warn(service, "farnode cannot open a port: "+err.Error())
				return nil, nil, err
			}
			exposed = append(exposed, target)
		}
		if len(ports) > 0 {
			reachable := o.Gateway.HasTunnel(pair.Remote.Namespace)
			wanted = append(wanted, endpoint{service, newSlice(o.Owner, service, pod, o.Gateway.Address(), ports, reachable)})
		}
	}
	return wanted, exposed, nil
}

// admit judges each connection again, since an EndpointSlice takes a while to go.
func (c *Controller) admit(ctx context.Context, client netip.Addr, target gateway.Target) error {
	pair, found := c.options.Index.ByHost(target.Pod, target.UID)
	if !found {
		return errors.New("the pod has gone")
	}
	if err := c.policies.checkIngress(pair.Host); err != nil {
		return err
	}
	return c.policies.checkEgress(ctx, client, pair.Host, target.Port)
}

func (c *Controller) warn(service *corev1.Service, why string) {
	c.options.Events.Warn(service, "NoEndpoint", fmt.Sprintf("this Service does not reach a pod on node %q: %s", c.options.Owner.Node, why))
}

func (c *Controller) write(ctx context.Context, wanted *discoveryv1.EndpointSlice) error {
	api, existing := c.options.Host.EndpointSlices(), c.slices.Get(cluster.Key(wanted))
	var err error
	switch {
	case existing == nil:
		_, err = api.Create(ctx, wanted)
		if apierrors.IsAlreadyExists(err) {
			// The cache is behind, and its watch brings the next reconcile.
			return nil
		}
	case existing.AddressType != wanted.AddressType:
		err = api.Delete(ctx, existing, nil)
	case !isUpToDate(existing, wanted):
		wanted.UID, wanted.ResourceVersion = existing.UID, existing.ResourceVersion
		if wanted, err = api.Update(ctx, wanted); err == nil {
			c.slices.Observe(wanted)
		}
	}
	return err
}
