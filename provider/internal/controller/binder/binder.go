// Package binder binds the pods that ask for the node.
//
// No scheduler of the host can, since the Node offers it no room: otherwise the host's own pods would land there.
// decide.go says whose pod it is to bind and which shortage holds it back, and Binder acts on that.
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

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

const (
	// workers are few. With more, a burst makes the host's watches lag, and so delays every other namespace's new pods.
	workers = 4
	// requeueDelay gathers the changes that could let waiting pods in.
	requeueDelay = 200 * time.Millisecond
)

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

// Binder binds pods to one node.
type Binder struct {
	nodeName string
	host     *cluster.Host
	policy   *placement.Policy
	node     Node
	events   *events.Recorder

	bound        *cluster.Cache[*corev1.Pod]
	unbound      *cluster.Cache[*corev1.Pod]
	reservations *reservations
	queue        queue.Queue[types.NamespacedName]
	// requeueDue says that all waiting pods are about to be queued again.
	requeueDue atomic.Bool
}

// New returns a Binder. Call it before the node and the cache of its pods start.
func New(options Options) *Binder {
	b := &Binder{
		nodeName:     options.NodeName,
		host:         options.Host,
		policy:       options.Policy,
		node:         options.Node,
		events:       options.Events,
		bound:        options.Pods,
		reservations: newReservations(),
		queue:        queue.New(queue.ByNamespace),
	}
	b.unbound = cluster.NewCache(cluster.CacheOptions[*corev1.Pod]{
		Source: b.host.Pods().Source,
		Fields: cluster.PodsOn(""),
		Transform: func(pod *corev1.Pod) bool {
			pod.ManagedFields = nil
			return isCandidate(b.policy.Labels(), pod)
		},
	})
	b.unbound.OnChange(func(pod *corev1.Pod, gone bool) {
		if !gone {
			b.queue.Add(cluster.Key(pod))
		}
	})
	b.bound.OnChange(b.countBound)
	b.bound.OnState(b.requeueAll)
	b.node.OnChange(b.requeueAll)
	return b
}

// Run binds pods until ctx ends.
func (b *Binder) Run(ctx context.Context, log logrus.FieldLogger) {
	b.unbound.Start(ctx, metav1.NamespaceAll)
	b.queue.Run(ctx, log, workers, b.reconcile)
}

// Depth returns how many pods wait for a worker.
func (b *Binder) Depth() int { return b.queue.Len() }

// Unbound returns how many pods ask for the node and are on none yet.
func (b *Binder) Unbound() int { return len(b.unbound.List()) }

// countBound keeps the reservations in step with the pods on the node.
func (b *Binder) countBound(pod *corev1.Pod, gone bool) {
	if placement.IsPlaceholder(pod) {
		return
	}
	if !gone && kinds.PodOutcome(pod) == kinds.Unfinished {
		b.reservations.set(pod.UID, placement.Requests(pod))
		return
	}
	b.reservations.remove(pod.UID)
	b.requeueAll()
}

// requeueAll queues the waiting pods again, oldest first.
func (b *Binder) requeueAll() {
	if b.requeueDue.Swap(true) {
		return
	}
	time.AfterFunc(requeueDelay, func() {
		b.requeueDue.Store(false)
		pods := b.unbound.List()
		slices.SortFunc(pods, func(x, y *corev1.Pod) int { return x.CreationTimestamp.Compare(y.CreationTimestamp.Time) })
		for _, pod := range pods {
			b.queue.Add(cluster.Key(pod))
		}
	})
}

func (b *Binder) reconcile(ctx context.Context, key types.NamespacedName) error {
	pod := b.unbound.Get(key)
	// The node and the cache each call requeueAll when they become ready.
	ready := b.node.Registered() && b.bound.State(key.Namespace).Listed
	if pod == nil || !ready {
		return nil
	}
	err := b.place(ctx, pod)
	if f := fault.As(err); f != nil {
		b.events.Warn(pod, f.Reason, f.Message)
	}
	return err
}

func (b *Binder) place(ctx context.Context, pod *corev1.Pod) error {
	if placement.IsPlaceholder(pod) {
		// It takes no room and needs no remote, and its DaemonSet's rollout waits for it.
		return b.bind(ctx, pod)
	}
	wish, err := b.interestIn(ctx, pod)
	if err != nil || wish == leave {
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
	room := roomFor(b.node.Capacity(), choice.Exclusive, time.Since(pod.CreationTimestamp.Time))
	room.strict = wish == takeIfItFits
	short := b.reservations.reserve(pod.UID, placement.Requests(pod), room)
	switch {
	case short == nil:
		return b.bind(ctx, pod)
	case room.yieldFor > 0:
		b.queue.AddAfter(cluster.Key(pod), room.yieldFor)
		return nil
	default:
		return fault.Wait(fault.NoRoom, "node %q has too little %s free: the pod needs %s, and the node offers %s in all",
			b.nodeName, short.name, &short.needed, &short.offered)
	}
}

func (b *Binder) interestIn(ctx context.Context, pod *corev1.Pod) (interest, error) {
	options := metav1.ListOptions{ResourceVersion: "0"}
	switch whoBinds(b.policy.Labels(), pod) {
	case hostScheduler:
		return leave, nil
	case farnode:
		return take, nil
	case bestVirtualNode:
		options.LabelSelector = marks.ClusterLabel
	case bestOfAllNodes:
	}
	nodes, err := b.host.Metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, options)
	if err != nil {
		return leave, err
	}
	return interestAmong(pod, nodes.Items, b.nodeName), nil
}

func (b *Binder) bind(ctx context.Context, pod *corev1.Pod) error {
	err := b.host.Bind(ctx, pod, b.nodeName)
	if err != nil && !b.isBound(pod) {
		b.reservations.remove(pod.UID)
	}
	switch {
	case err == nil, apierrors.IsConflict(err), apierrors.IsNotFound(err):
		b.unbound.Forget(pod)
		return nil
	default:
		return fault.Wait(fault.HostError, "farnode cannot bind the pod to node %q: %v", b.nodeName, err)
	}
}

func (b *Binder) isBound(pod *corev1.Pod) bool {
	bound := b.bound.Get(cluster.Key(pod))
	return bound != nil && bound.UID == pod.UID
}
