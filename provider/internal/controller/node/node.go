// Package node keeps the virtual node: its object, lease, conditions, taints and capacity.
package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	vknode "github.com/virtual-kubelet/virtual-kubelet/node"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

const (
	// settle bounds how often the node is written, since a quota changes with every pod.
	settle = 250 * time.Millisecond
	// recheck ends the outage grace on time, and repeats a write that failed.
	recheck = 2 * time.Second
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
	// CertificateExpiry returns when the serving certificate ends, or the zero time.
	CertificateExpiry func() time.Time
	Log               logrus.FieldLogger
}

// Node is the virtual node.
type Node struct {
	// Health and Pods are those of the Options.
	Health *Health
	Pods   *cluster.Cache[*corev1.Pod]

	options   Options
	watch     *cluster.Cache[*corev1.Node]
	gauge     *gauge
	capacity  atomic.Pointer[placement.Capacity]
	dirty     chan struct{}
	remeasure atomic.Bool
	onChange  []func()
	last      *corev1.Node
}

// New returns a Node that is not registered yet.
func New(options Options) *Node {
	n := &Node{Health: options.Health, Pods: options.Pods, options: options, dirty: make(chan struct{}, 1)}
	n.gauge = newGauge(n.options.Config, n.options.Remote, n.Pods, func() { n.remeasure.Store(true); n.Resync() })
	n.capacity.Store(new(n.gauge.read()))
	n.watch = cluster.NewCache(cluster.CacheOptions[*corev1.Node]{Source: n.options.Host.CoreSource("nodes"), Fields: "metadata.name=" + n.options.Config.NodeName})
	n.watch.OnChange(func(*corev1.Node, bool) { n.Resync(); n.changed() })
	n.Health.OnChange(func() { n.Resync(); n.changed() })
	return n
}

// OnChange adds a function that hears when CheckSchedulable or placement.Capacity may have changed. Call it before Run.
func (n *Node) OnChange(f func()) { n.onChange = append(n.onChange, f) }

// OnQuota adds a function that hears when a quota on the remote changes. Call it before Run.
func (n *Node) OnQuota(f func()) { n.gauge.quotas.OnChange(func(*corev1.ResourceQuota, bool) { f() }) }

func (n *Node) changed() {
	for _, f := range n.onChange {
		f()
	}
}

// Resync has the node looked at again soon.
func (n *Node) Resync() {
	select {
	case n.dirty <- struct{}{}:
	default:
	}
}

// Capacity returns what the node offers now.
func (n *Node) Capacity() placement.Capacity { return *n.capacity.Load() }

// Object returns the Node as the host has it, or nil.
func (n *Node) Object() *corev1.Node {
	return n.watch.Get(types.NamespacedName{Name: n.options.Config.NodeName})
}

// Registered reports whether the host has the node.
func (n *Node) Registered() bool { return n.Object() != nil }

// CheckSchedulable returns a fault that says why the node takes no new work with these tolerations, or nil.
func (n *Node) CheckSchedulable(tolerations []corev1.Toleration) error {
	node, name := n.Object(), n.options.Config.NodeName
	if err := n.Health.Problem(); err != nil {
		return err
	}
	if node == nil {
		return fault.Wait(fault.NodeUnschedulable, "node %q is not registered yet", name)
	}
	if node.Spec.Unschedulable {
		return fault.Wait(fault.NodeUnschedulable, "node %q is cordoned", name)
	}
	// The host's own node.kubernetes.io taints trail conditions that farnode knows at first hand.
	trailing := []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable}
	if taint, found := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, tolerations, func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !isOwnTaint(*t) && !slices.Contains(trailing, t.Key)
	}, false); found {
		return fault.Wait(fault.NodeUnschedulable, "node %q has the taint %s", name, taint.ToString())
	}
	return nil
}

// Run registers the node and keeps it until ctx ends.
func (n *Node) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { n.gauge.start(ctx) })
	if n.Health.Problem() == nil {
		n.gauge.awaitReading(ctx)
		n.capacity.Store(new(n.gauge.read()))
	}
	n.watch.Start(ctx, metav1.NamespaceAll)

	nodes := n.options.Host.Unthrottled.CoreV1().Nodes()
	existing, err := nodes.Get(ctx, n.options.Config.NodeName, metav1.GetOptions{})
	if err == nil {
		n.last, err = existing, guard.CheckVirtual(existing)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading node %q on the host: %w", n.options.Config.NodeName, err)
	}
	provider := statusProvider{publish: make(chan func(*corev1.Node), 1)}
	leases := annotatedLeases{n.options.Host.Unthrottled.CoordinationV1().Leases(corev1.NamespaceNodeLease), n}
	controller, err := vknode.NewNodeController(provider, n.wanted(), nodes, vknode.WithNodeEnableLeaseV1(leases, vknode.DefaultLeaseDuration))
	if err != nil {
		return err
	}
	// The controller is not waited for: it can sleep for seconds after ctx ends, and would hold up a failover.
	go func() { _ = controller.Run(ctx) }()
	select {
	case <-controller.Done():
		return controller.Err()
	case <-controller.Ready():
	}
	n.options.Log.Info("the node is registered")
	n.maintain(ctx, <-provider.publish)
	return nil
}

// statusProvider hands over the controller's callback. Its Ping never fails, as that would stop the lease too.
type statusProvider struct{ publish chan func(*corev1.Node) }

func (statusProvider) Ping(context.Context) error { return nil }

func (p statusProvider) NotifyNodeStatus(_ context.Context, publish func(*corev1.Node)) {
	p.publish <- publish
}

func (n *Node) wanted() *corev1.Node {
	s := situation{config: n.options.Config, capacity: n.Capacity(), unreachable: n.Health.why(), apiProblem: n.options.APIProblem(), now: time.Now()}
	// A remote that does not answer has not been shown to be the cluster that holds the node's work.
	switch {
	case s.unreachable == nil:
		s.fingerprint = n.options.Remote.Fingerprint()
	case n.last == nil:
		s.fingerprint = guard.UnverifiedPrefix + n.options.Remote.Fingerprint()
	default:
		s.fingerprint = n.last.Annotations[marks.RemoteAnnotation]
	}
	n.last = s.object(n.last)
	return n.last.DeepCopy()
}

func (n *Node) maintain(ctx context.Context, publish func(*corev1.Node)) {
	for {
		if n.remeasure.Swap(false) {
			if old := n.capacity.Swap(new(n.gauge.read())); !equality.Semantic.DeepEqual(old.Allocatable, n.Capacity().Allocatable) {
				n.changed()
			}
		}
		if err := n.sync(ctx, publish); err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			n.options.Log.WithError(err).Warn("cannot write the node; will try again")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(settle):
		}
		select {
		case <-ctx.Done():
		case <-n.dirty:
		case <-time.After(recheck):
		}
	}
}

// sync does what the controller does not: it brings back a deleted node, and keeps its taints.
func (n *Node) sync(ctx context.Context, publish func(*corev1.Node)) (err error) {
	nodes, wanted, have := n.options.Host.Unthrottled.CoreV1().Nodes(), n.wanted(), n.Object()
	if have == nil {
		if n.watch.State(metav1.NamespaceAll).Synced() {
			_, err = nodes.Create(ctx, wanted, metav1.CreateOptions{})
		}
		return err
	}
	own := slices.DeleteFunc(slices.Clone(have.Spec.Taints), func(t corev1.Taint) bool { return !isOwnTaint(t) })
	if !slices.Equal(own, wanted.Spec.Taints) {
		tainted := have.DeepCopy()
		tainted.Spec.Taints = append(slices.DeleteFunc(tainted.Spec.Taints, isOwnTaint), wanted.Spec.Taints...)
		_, err = nodes.Update(ctx, tainted, metav1.UpdateOptions{})
	}
	if !shows(have, wanted) {
		// The callback blocks for good once the controller has stopped.
		sent := make(chan struct{})
		go func() { publish(wanted); close(sent) }()
		select {
		case <-ctx.Done():
		case <-sent:
		}
	}
	return err
}

func shows(have, wanted *corev1.Node) bool {
	same := equality.Semantic.DeepEqual
	for _, c := range wanted.Status.Conditions {
		if old := placement.NodeCondition(have, c.Type); old.Status != c.Status || old.Reason != c.Reason || old.Message != c.Message {
			return false
		}
	}
	return same(have.Status.Capacity, wanted.Status.Capacity) && same(have.Status.Allocatable, wanted.Status.Allocatable) &&
		same(have.Status.Addresses, wanted.Status.Addresses) && have.Status.DaemonEndpoints == wanted.Status.DaemonEndpoints &&
		same(have.Labels, map[string]string(labels.Merge(have.Labels, wanted.Labels))) &&
		same(have.Annotations, map[string]string(labels.Merge(have.Annotations, wanted.Annotations)))
}
