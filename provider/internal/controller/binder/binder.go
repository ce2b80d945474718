// Package binder binds the pods that ask for the node.
//
// No scheduler of the host can, since the Node offers it no room: otherwise the host's own pods would land there.
// decide.go says whose pod it is to bind and which shortage holds it back, and Binder acts on that.
// A pool's pods are not its to bind. unbound.go hands those to the lifecycle.
package binder

import (
	"context"
	"slices"
	"sync"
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
	"github.com/farnode/farnode/provider/internal/controller/volumes"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

const (
	// workers are few. With more, a burst makes the host's watches lag, and so delays every other namespace's new pods.
	workers = 4
	// requeueDelay gathers the changes that could let waiting pods in.
	requeueDelay = 200 * time.Millisecond
	// bindingTimeout is how long a pod keeps its room between its binding and the watch that shows it.
	bindingTimeout = time.Minute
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
	Waitlist *waitlist.Waitlist
	// Pods are the host's pods on the node. Unbound is from NewUnboundCache, and Run starts its watch.
	Pods, Unbound *cluster.Cache[*corev1.Pod]
	Events        *events.Recorder
	// Volumes is nil without volumes.provision.
	Volumes *volumes.Controller
}

// Binder binds pods to one node.
type Binder struct {
	nodeName string
	host     *cluster.Host
	policy   *placement.Policy
	node     Node
	events   *events.Recorder
	volumes  *volumes.Controller

	bound         *cluster.Cache[*corev1.Pod]
	unbound       *cluster.Cache[*corev1.Pod]
	waitlist      *waitlist.Waitlist
	queue, strays queue.Queue[types.NamespacedName]
	// binding holds the UIDs of the pods whose binding is on its way.
	binding sync.Map
	// requeueDue says that all waiting pods are about to be queued again.
	requeueDue atomic.Bool
}

// New returns a Binder. Call it before the node and the cache of its pods start.
func New(options Options) *Binder {
	b := &Binder{
		nodeName: options.NodeName,
		host:     options.Host,
		policy:   options.Policy,
		node:     options.Node,
		events:   options.Events,
		volumes:  options.Volumes,
		bound:    options.Pods,
		unbound:  options.Unbound,
		waitlist: options.Waitlist,
		queue:    queue.New(queue.ByNamespace),
		strays:   queue.New(queue.ByNamespace),
	}
	b.unbound.OnChange(b.unboundChanged)
	b.bound.OnChange(b.boundChanged)
	b.waitlist.OnPoolChange(b.requeueAll)
	b.bound.OnState(b.requeueAll)
	b.node.OnChange(b.requeueAll)
	return b
}

// Run binds pods until ctx ends.
func (b *Binder) Run(ctx context.Context, log logrus.FieldLogger) {
	b.unbound.Start(ctx, metav1.NamespaceAll)
	var strays sync.WaitGroup
	defer strays.Wait()
	strays.Go(func() { b.strays.Run(ctx, log, 1, b.followStray) })
	b.queue.Run(ctx, log, workers, b.reconcile)
}

// Depth returns how many pods wait for a worker.
func (b *Binder) Depth() int { return b.queue.Len() }

// Unbound returns how many pods ask for the node, and that no node has bound or claimed yet.
func (b *Binder) Unbound() int {
	return len(slices.DeleteFunc(b.unbound.Entries(), func(pod *cluster.PodEntry) bool { return marks.Holder(pod.Meta()) != "" }))
}

// requeueAll queues the waiting pods again, oldest first.
func (b *Binder) requeueAll() {
	if b.requeueDue.Swap(true) {
		return
	}
	time.AfterFunc(requeueDelay, func() {
		b.requeueDue.Store(false)
		for _, pod := range b.unbound.OldestFirst() {
			b.queue.Add(pod.Key)
		}
	})
}

func (b *Binder) reconcile(ctx context.Context, key types.NamespacedName) error {
	pod := b.unbound.Get(key)
	// The node and the cache each call requeueAll when they become ready.
	ready := b.node.Registered() && b.bound.State(key.Namespace).Listed
	if pod == nil || !ready || marks.Holder(pod) != "" {
		return nil
	}
	if isPools, known := b.waitlist.PlacesPod(pod); isPools || !known {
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
		b.waitlist.Drop(pod.UID)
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
		b.waitlist.Drop(pod.UID)
		return err
	}
	bind := b.bind
	if !choice.Exclusive && b.volumes != nil {
		// A binding cannot be undone, and another node may have the pod's data.
		if usable, err := b.volumes.CheckPod(pod); !usable {
			return b.awaitClaims(pod, err)
		}
		bind = b.bindWithClaims
	}
	room := roomFor(b.node.Capacity(), choice.Exclusive, b.host.Now().Sub(pod.CreationTimestamp.Time))
	room.strict = wish == takeIfItFits
	short, lacks := room.lacks(placement.Requests(pod))
	if lacks {
		b.waitlist.Drop(pod.UID)
	} else {
		answer := b.ask(pod, room)
		if answer.Go || room.waitsOnNode(answer.Shortage) {
			return bind(ctx, pod)
		}
		short = answer.Shortage
	}
	if room.yieldFor > 0 {
		b.queue.AddAfter(cluster.Key(pod), room.yieldFor)
	}
	if room.yieldFor > 0 || short.Resource == "" {
		return nil
	}
	return fault.Wait(fault.NoRoom, "%s", short.Fault(b.nodeName).Message)
}

func (b *Binder) bindWithClaims(ctx context.Context, pod *corev1.Pod) error {
	if usable, err := b.volumes.TakeShared(ctx, pod); !usable {
		return b.awaitClaims(pod, err)
	}
	return b.bind(ctx, pod)
}

// awaitClaims leaves a pod to other nodes for now.
func (b *Binder) awaitClaims(pod *corev1.Pod, why error) error {
	b.waitlist.Drop(pod.UID)
	b.queue.AddAfter(cluster.Key(pod), poolGrace)
	return why
}

func (b *Binder) ask(pod *corev1.Pod, room room) waitlist.Answer {
	key := cluster.Key(pod)
	answer := b.waitlist.Ask(waitlist.Request{
		Request: pool.Request{Workload: pool.OfPod(pod), Overflows: room.overflows()},
		Wake:    func() { b.queue.Add(key) },
	})
	// If the pod has gone since it was read, nothing else would take it out of the line.
	isThePod := func(held *corev1.Pod) bool { return held != nil && held.UID == pod.UID }
	if !isThePod(b.unbound.Get(key)) && !isThePod(b.bound.Get(key)) {
		b.waitlist.Drop(pod.UID)
		return waitlist.Answer{}
	}
	return answer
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
	key, uid := cluster.Key(pod), pod.UID
	b.binding.Store(uid, true)
	defer b.binding.Delete(uid)
	// A member that plans with the others may have claimed such a pod just now.
	mayBeClaimed, send := pool.MayBindLate(pod), b.host.Bind
	if mayBeClaimed {
		send = b.host.BindUnchanged
	}
	err := send(ctx, pod, b.nodeName)
	dropUnlessBound := func() {
		if held := b.bound.Get(key); held == nil || held.UID != uid || held.Spec.NodeName != b.nodeName {
			b.waitlist.Drop(uid)
		}
	}
	switch {
	case err == nil:
		time.AfterFunc(bindingTimeout, dropUnlessBound)
	case apierrors.IsConflict(err) && mayBeClaimed:
		dropUnlessBound()
		return err
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		dropUnlessBound()
	default:
		dropUnlessBound()
		return fault.Wait(fault.HostError, "farnode cannot bind the pod to node %q: %v", b.nodeName, err)
	}
	b.unbound.Forget(pod)
	if mayBeClaimed {
		b.strays.AddAfter(key, strayInterval)
	}
	return nil
}
