// Package node keeps the virtual node: its object, lease, conditions, taints and capacity.
//
// Health probes the remote, and a capacityReader follows its quotas and nodes. host.go says what kind of host this is,
// and cordon.go what an administrator has done. desired.go and taints.go work out from those what the Node should be, and sync.go writes it.
package node

import (
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/namespaces"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

// Options configure a Node.
type Options struct {
	Config *config.Config
	Host   *cluster.Host
	Remote *cluster.Remote
	Health *Health
	// Pods are the host's pods on the node.
	Pods *cluster.Cache[*corev1.Pod]
	// APIProblem says why the kubelet API cannot serve.
	APIProblem func() string
	// ExportProblem says why logs are not being exported, if the config asks for that.
	ExportProblem func() string
	// KeepProblem says why logs are not being kept.
	KeepProblem func() string
	// Network says how the relays are.
	Network func() NetworkState
	// Member returns the value of marks.MemberAnnotation, for a node in a pool.
	Member func() string
	// Offer says what the node takes, and from whom.
	Offer func() untaken.Offer
	// Namespaces says which of the remote's have been deleted.
	Namespaces *namespaces.Tracker
	// CertificateExpiry returns when the serving certificate ends, or the zero time.
	CertificateExpiry func() time.Time
	Log               logrus.FieldLogger
}

// NetworkState is what the condition NetworkReady shows.
type NetworkState struct {
	Enabled bool
	// Known is false at the start of a term, when the last condition stands.
	Known bool
	// Problem is why some remote namespace has no relay that works.
	Problem string
}

// Node is the virtual node.
type Node struct {
	options Options
	// cache holds the host's one Node of this name.
	cache    *cluster.Cache[*corev1.Node]
	reader   *capacityReader
	capacity atomic.Pointer[placement.Capacity]
	supply   atomic.Pointer[Supply]
	// capacityStale says that something which the capacity depends on has changed.
	capacityStale          atomic.Bool
	resync                 chan struct{}
	onChange, onSpecChange []func()
	// cordon is that of the last Node seen. It is nil until Run has looked.
	cordon  atomic.Pointer[Cordon]
	silence hostSilence
	// last is the Node as it was last desired. Only Run uses it, and the fields below.
	last *corev1.Node
	host hostTraits
	// versionRead is of the last reading of the host's version.
	versionRead versionRead
}

// New returns a Node that is not registered yet.
func New(options Options) *Node {
	n := &Node{options: options, resync: make(chan struct{}, 1)}
	n.reader = newCapacityReader(options.Config, options.Remote, options.Pods, func() {
		n.capacityStale.Store(true)
		n.Resync()
	})
	if options.Config.Remote.ReadNodes {
		options.Health.probeNodes, options.Health.nodesProbed = n.reader.probeNodes, time.Now()
	}
	n.capacity.Store(new(n.reader.read()))
	n.supply.Store(&Supply{})
	n.cache = cluster.NewCache(cluster.CacheOptions[*corev1.Node]{
		Source: options.Host.CoreSource("nodes"),
		Fields: "metadata.name=" + options.Config.NodeName,
	})
	changed := func() {
		n.Resync()
		n.notify()
	}
	// In a pool the Node is written as often as its room changes, which is no news to the handlers.
	var lastSpec *corev1.NodeSpec
	n.cache.OnChange(func(object *corev1.Node, gone bool) {
		n.cordon.Store(new(cordonOf(object)))
		isNews := gone || lastSpec == nil || !equality.Semantic.DeepEqual(*lastSpec, object.Spec)
		if lastSpec = &object.Spec; gone {
			lastSpec = nil
		}
		n.Resync()
		if isNews {
			n.notify()
			for _, f := range n.onSpecChange {
				f()
			}
		}
	})
	options.Health.OnChange(changed)
	options.Health.heed(options.Namespaces)
	return n
}

// OnChange adds a function that is called when CheckSchedulable, Capacity or Supply may have changed. Call it before Run.
func (n *Node) OnChange(f func()) { n.onChange = append(n.onChange, f) }

// OnSpecChange adds a function that is called when the Node comes or goes, or its cordon or taints change. Call it before Run.
func (n *Node) OnSpecChange(f func()) { n.onSpecChange = append(n.onSpecChange, f) }

// OnQuota adds a function that is called when a quota on the remote changes. Call it before Run.
func (n *Node) OnQuota(f func()) { n.reader.quotas.OnChange(func(*corev1.ResourceQuota, bool) { f() }) }

func (n *Node) notify() {
	for _, f := range n.onChange {
		f()
	}
}

// Resync has the Node object brought up to date soon.
func (n *Node) Resync() {
	select {
	case n.resync <- struct{}{}:
	default:
	}
}

// Capacity returns what the node offers now.
func (n *Node) Capacity() placement.Capacity { return *n.capacity.Load() }

// Supply returns what the remote's nodes offer now.
func (n *Node) Supply() Supply { return *n.supply.Load() }

// Quotas returns those of a remote namespace, or of all that farnode uses.
func (n *Node) Quotas(namespace string) []*corev1.ResourceQuota {
	return n.reader.quotas.Indexed(namespace)
}

// Object returns the Node as the host has it, or nil.
func (n *Node) Object() *corev1.Node {
	return n.cache.Get(types.NamespacedName{Name: n.options.Config.NodeName})
}

// Registered reports whether the host has the node.
func (n *Node) Registered() bool { return n.Object() != nil }

// CheckSchedulable returns a fault that says why the node takes no new work with these tolerations, or nil.
func (n *Node) CheckSchedulable(tolerations []corev1.Toleration) error {
	if err := n.options.Health.Problem(); err != nil {
		return err
	}
	return checkSchedulable(n.options.Config.NodeName, n.Object(), tolerations)
}

// Cordon returns what an administrator has done to keep work off the node, or nil while that is not known.
func (n *Node) Cordon() *Cordon { return n.cordon.Load() }

// CheckCordon returns a fault if the node is known to be cordoned. It is for new work that no binding and no claim holds back.
func (n *Node) CheckCordon() error {
	if cordon := n.Cordon(); cordon != nil && cordon.Unschedulable {
		return cordoned(n.options.Config.NodeName)
	}
	return nil
}
