// Package binder binds the pods that ask for the node.
package binder

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

const (
	// courtesy is how long a node that may lack room leaves a pod to the others of its pool.
	courtesy = 3 * time.Second
	// binders are few. With more, a burst makes the host's watches lag, and so delays every other namespace's new pods.
	binders = 4
	// wakeInterval gathers the changes that could let waiting pods in.
	wakeInterval = 200 * time.Millisecond
)

// Binder binds the pods that ask for the node. The host's scheduler cannot: they do not
// tolerate its taint, or select labels that only the remote's nodes have.
type Binder struct {
	policy   *placement.Policy
	host     *cluster.Host
	node     Node
	nodeName string
	pods     *cluster.Cache[*corev1.Pod]
	events   *events.Recorder
	unbound  *cluster.Cache[*corev1.Pod]
	ledger   *ledger
	queue    queue.Queue[types.NamespacedName]
	// waking says that a look at all waiting pods is due.
	waking atomic.Bool
}

// Node is what the binder needs of the virtual node.
type Node interface {
	Registered() bool
	CheckSchedulable([]corev1.Toleration) error
	Capacity() placement.Capacity
	OnChange(func())
}

// Options configure a Binder.
type Options struct {
	NodeName string
	Host     *cluster.Host
	Policy   *placement.Policy
	Node     Node
	// Pods are the host's pods on the node.
	Pods   *cluster.Cache[*corev1.Pod]
	Events *events.Recorder
}

// New returns a Binder for a node.
func New(options Options) *Binder {
	policy, n := options.Policy, options.Node
	b := &Binder{nodeName: options.NodeName, pods: options.Pods, policy: policy, host: options.Host, node: n, events: options.Events, ledger: newLedger(), queue: queue.New(queue.ByNamespace)}
	b.unbound = cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: b.host.Pods().Source, Fields: cluster.PodsOn(""),
		Transform: func(pod *corev1.Pod) bool {
			pod.ManagedFields = nil
			return pod.DeletionTimestamp == nil && kinds.PodOutcome(pod) == kinds.Unfinished && len(pod.Spec.SchedulingGates) == 0 &&
				placement.OptedIn(policy.Labels(), pod) && policy.Labels().Select(&pod.Spec).Matches
		},
	})
	b.unbound.OnChange(func(pod *corev1.Pod, gone bool) {
		if !gone {
			b.queue.Add(cluster.Key(pod))
		}
	})
	b.pods.OnChange(func(pod *corev1.Pod, gone bool) {
		if !gone && kinds.PodOutcome(pod) == kinds.Unfinished {
			b.ledger.set(pod.UID, placement.Requests(pod))
			return
		}
		b.ledger.set(pod.UID, nil)
		b.wake()
	})
	b.pods.OnState(b.wake)
	n.OnChange(b.wake)
	return b
}

// wake looks at the waiting pods again, oldest first.
func (b *Binder) wake() {
	if b.waking.Swap(true) {
		return
	}
	time.AfterFunc(wakeInterval, func() {
		b.waking.Store(false)
		pods := b.unbound.List()
		slices.SortFunc(pods, func(x, y *corev1.Pod) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
		for _, pod := range pods {
			b.queue.Add(cluster.Key(pod))
		}
	})
}

// Run binds pods until ctx ends.
func (b *Binder) Run(ctx context.Context, log logrus.FieldLogger) {
	b.unbound.Start(ctx, metav1.NamespaceAll)
	b.queue.Run(ctx, log, binders, func(ctx context.Context, key types.NamespacedName) error {
		pod := b.unbound.Get(key)
		if pod == nil || !b.node.Registered() || !b.pods.State(key.Namespace).Listed {
			return nil
		}
		err := b.place(ctx, pod)
		if f := fault.As(err); f != nil {
			b.events.Warn(pod, f.Reason, f.Message)
		}
		return err
	})
}

// Depth returns how many pods wait for a worker.
func (b *Binder) Depth() int { return b.queue.Len() }

// Unbound returns how many pods ask for the node and are on none yet.
func (b *Binder) Unbound() int { return len(b.unbound.List()) }

func (b *Binder) place(ctx context.Context, pod *corev1.Pod) error {
	if ours, err := b.isOursToBind(ctx, pod); err != nil || !ours {
		return err
	}
	choice, err := b.policy.Pod(ctx, pod)
	if err != nil {
		return err
	}
	if choice.Refusal != nil {
		if !choice.Exclusive {
			return choice.Refusal
		}
		// It is bound so that it fails with the reason, and does not wait for ever.
		return b.bind(ctx, pod)
	}
	if err := b.node.CheckSchedulable(pod.Spec.Tolerations); err != nil {
		return err
	}
	capacity, wait := b.node.Capacity(), courtesy-time.Since(pod.CreationTimestamp.Time)
	if err := b.ledger.reserve(pod, b.nodeName, capacity, func(name corev1.ResourceName) bool {
		return limits(capacity, name, choice.Exclusive) || !choice.Exclusive && wait > 0
	}); err != nil {
		if choice.Exclusive || wait <= 0 {
			return err
		}
		b.queue.AddAfter(cluster.Key(pod), wait)
		return nil
	}
	return b.bind(ctx, pod)
}

// limits reports whether a shortage keeps a pod unbound. A pod that can go nowhere else is sent on,
// to wait or fail in the remote's own words, and so that the remote's autoscaler sees it.
func limits(capacity placement.Capacity, name corev1.ResourceName, exclusive bool) bool {
	switch total := capacity.Total[name]; capacity.Origin(name) {
	case placement.FromConfig:
		return true
	case placement.FromQuota:
		return !exclusive
	case placement.FromNodes:
		return !exclusive && total.IsZero()
	default:
		return false
	}
}

// isOursToBind leaves a pod that tolerates the taint to the scheduler, until that gives up on it.
func (b *Binder) isOursToBind(ctx context.Context, pod *corev1.Pod) (bool, error) {
	if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == marks.ProviderTaint) && (t.Operator == corev1.TolerationOpExists || t.Value == marks.ProviderValue) &&
			(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	}) {
		return b.policy.Labels().Select(&pod.Spec).OptedIn, nil
	}
	if !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	}) {
		return false, nil
	}
	if b.policy.Labels().Select(&pod.Spec).OptedIn {
		return true, nil
	}
	// It merely tolerates the node. If a real node has the labels that it selects, it waits for that one.
	nodes, err := b.host.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return false, err
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return !slices.ContainsFunc(nodes.Items, func(n metav1.PartialObjectMetadata) bool {
		matches, _ := affinity.Match(&corev1.Node{ObjectMeta: n.ObjectMeta})
		return matches && n.Name != b.nodeName
	}), nil
}

func (b *Binder) bind(ctx context.Context, pod *corev1.Pod) error {
	err := b.host.Core.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: b.nodeName},
	}, metav1.CreateOptions{})
	if bound := b.pods.Get(cluster.Key(pod)); err != nil && (bound == nil || bound.UID != pod.UID) {
		b.ledger.set(pod.UID, nil)
	}
	switch {
	case err == nil, apierrors.IsConflict(err), apierrors.IsNotFound(err):
		b.unbound.Forget(pod)
		return nil
	default:
		return fault.Wait(fault.HostError, "farnode cannot bind the pod to node %q: %v", b.nodeName, err)
	}
}
