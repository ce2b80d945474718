// Package hostservices gives each Service in network.hostServices an address on the remote.
//
// That address belongs to a remote Service, called its stand-in here, which leads to a port of the relays. The gateway
// is told which host Service each port stands for, and a new copy gets hostAliases from the names to the address.
// The proxy for the host's API has a stand-in too, wherever the pods of an account in network.hostAPI may run.
package hostservices

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/relays"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/network/gateway"
	"github.com/farnode/farnode/provider/internal/translate"
)

const workers = 2

// Relays is what the controller needs of the relays of a remote namespace.
type Relays interface {
	CheckReady(namespace string) error
	CheckRoom(namespace string) error
	OnChange(func())
}

// Options configure a Controller.
type Options struct {
	Config *config.Config
	Owner  marks.Owner
	// Domain is the host's cluster domain.
	Domain string
	// Definitions are the kinds whose copies may hold an alias.
	Definitions []*kinds.Definition
	Lease       guard.Lease
	Host        *cluster.Host
	Remote      *cluster.Remote
	Health      *node.Health
	Anchors     *anchor.Anchors
	Events      *events.Recorder
	Relays      Relays
	Gateway     *gateway.Gateway
	HostAPICA   Authority
}

// Controller keeps the stand-ins of one node. Its keys are remote namespaces.
type Controller struct {
	options Options
	// listed are the host's Services that the config lists, and endpoints those of the headless ones and of the API server, indexed by Service.
	listed    *cluster.Cache[*corev1.Service]
	endpoints *cluster.Cache[*discoveryv1.EndpointSlice]
	// standIns are indexed by namespace.
	standIns            *cluster.Cache[*corev1.Service]
	queue               queue.Queue[string]
	onReady, onNewAlias []func()

	// mu guards the maps, whose keys are those of stand-ins but for requested.
	mu sync.Mutex
	// requested holds the namespaces that a workload waits for, and that may have no anchor yet.
	requested sets.Set[string]
	states    map[types.NamespacedName]standInState
}

// standInState is what the controller remembers of one stand-in.
type standInState struct {
	// address outlives the stand-in, so that one which somebody deletes gets it back.
	address string
	// settled is when the remote's nodes will know its ports.
	settled time.Time
	// problem is why it could not be written.
	problem string
	// nextSweep is when to ask whether a stand-in that is no longer wanted is still in use.
	nextSweep time.Time
}

// New returns a Controller.
func New(o Options) *Controller {
	c := &Controller{
		options: o, requested: sets.New[string](), states: map[types.NamespacedName]standInState{},
		queue: queue.New(func(namespace string) queue.Flow { return queue.Flow{Namespace: namespace} }),
	}
	c.listed = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: o.Host.Services().Source,
		Transform: func(s *corev1.Service) bool {
			s.ManagedFields, s.Annotations = nil, nil
			return o.Config.Network.Lists(cluster.Key(s))
		},
	})
	c.endpoints = cluster.NewCache(cluster.CacheOptions[*discoveryv1.EndpointSlice]{
		Source: o.Host.EndpointSlices().Source,
		Transform: func(slice *discoveryv1.EndpointSlice) bool {
			slice.ManagedFields = nil
			return o.Config.Network.Lists(serviceOf(slice)) || serviceOf(slice) == translate.APIServerService
		},
		Index: func(slice *discoveryv1.EndpointSlice) []string { return []string{serviceOf(slice).String()} },
	})
	c.standIns = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: o.Remote.Services().Source, Labels: o.Owner.Labels(marks.HostServiceKind).String(),
		Transform: func(s *corev1.Service) bool {
			s.ManagedFields = nil
			_, ours := o.Owner.HostService(s)
			return ours
		},
		Index: func(s *corev1.Service) []string { return []string{s.Namespace} },
	})
	c.subscribe()
	return c
}

func (c *Controller) subscribe() {
	o := c.options
	c.listed.OnChange(func(*corev1.Service, bool) { c.requeueAll() })
	c.endpoints.OnChange(func(slice *discoveryv1.EndpointSlice, _ bool) {
		if service := c.listed.Get(serviceOf(slice)); service != nil && isHeadless(service) {
			c.requeueAll()
		}
	})
	c.standIns.OnChange(c.standInChanged)
	o.Anchors.OnChange(func(a *corev1.ConfigMap, _ bool) { c.queue.Add(a.Namespace) })
	for _, subscribe := range []func(func()){c.listed.OnState, c.endpoints.OnState, c.standIns.OnState, o.Anchors.OnState, o.Health.OnChange} {
		subscribe(c.requeueAll)
	}
	o.Relays.OnChange(func() { call(c.onReady) })
}

func serviceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	for _, entry := range c.options.Config.Network.HostServices {
		c.listed.Start(ctx, entry.Namespace)
		c.endpoints.Start(ctx, entry.Namespace)
	}
	if c.listsAccounts() {
		c.watchHostAPI(ctx)
	}
	for _, scope := range c.options.Remote.Scopes() {
		c.standIns.Start(ctx, scope)
	}
	c.queue.Run(ctx, log, workers, c.reconcile)
}

// Depth returns how many namespaces wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// OnReady adds a function that hears when Aliases or HostAPI may no longer return a fault. Call it before Run.
func (c *Controller) OnReady(f func()) { c.onReady = append(c.onReady, f) }

// OnNewAlias adds a function that hears when Aliases has one more. Call it before Run.
func (c *Controller) OnNewAlias(f func()) { c.onNewAlias = append(c.onNewAlias, f) }

func call(functions []func()) {
	for _, f := range functions {
		f()
	}
}

func (c *Controller) requeueAll() {
	o := c.options
	c.mu.Lock()
	requested := c.requested.UnsortedList()
	c.mu.Unlock()
	for _, namespace := range slices.Concat(relays.InUse(o.Remote, o.Anchors), o.Gateway.Namespaces(), requested) {
		c.queue.Add(namespace)
	}
}

func (c *Controller) standInChanged(standIn *corev1.Service, gone bool) {
	c.queue.Add(standIn.Namespace)
	if gone {
		return
	}
	isNew := false
	c.updateState(cluster.Key(standIn), func(s *standInState) {
		isNew = s.address != standIn.Spec.ClusterIP
		s.address = standIn.Spec.ClusterIP
	})
	if isNew {
		call(c.onNewAlias)
	}
}

func (c *Controller) stateOf(key types.NamespacedName) standInState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[key]
}

func (c *Controller) updateState(key types.NamespacedName, change func(*standInState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.states[key]
	change(&state)
	if c.states[key] = state; state == (standInState{}) {
		delete(c.states, key)
	}
}
