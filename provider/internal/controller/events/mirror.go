package events

import (
	"context"
	"errors"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/recent"
)

// These limit what a remote's events can cost the host.
const (
	perObjectBurst = 30
	perObjectQPS   = 0.2
	totalQPS       = 50
	workers        = 2
	// minorBurst and minorQPS are the part of an object's share that the Normal events of its children may take.
	minorBurst = perObjectBurst / 2
	minorQPS   = perObjectQPS / 2
)

// refillTime is how long an object takes to get its whole share back, after which its limiter is as good as a new one.
const refillTime = perObjectBurst / perObjectQPS * time.Second

// lookupInterval is the time between two searches for an event's host object.
const lookupInterval = time.Second

// Subject returns the host object that shows a remote object's events, or nil.
type Subject func(remote corev1.ObjectReference) Object

// Mirror shows the remote's events on the host.
type Mirror struct {
	host    *cluster.Host
	clock   *cluster.Clock // the remote's
	node    string
	subject Subject
	family  family
	// remoteEvents stores nothing. Its Transform hands each event to enqueue.
	remoteEvents *cluster.Cache[*corev1.Event]
	queue        queue.Queue[corev1.ObjectReference]
	backlog      backlog
	started      time.Time
	onEvent      []func(*corev1.Event)

	totalLimiter   flowcontrol.RateLimiter
	objectLimiters *recent.Map[share, flowcontrol.PassiveRateLimiter]
	// written holds the count that the host has, by the UID of the remote's event.
	written *recent.Map[types.UID, int32]
}

// share names what a host object may have of all events, or of the minor ones.
type share struct {
	object types.UID
	minor  bool
}

var errRateLimited = errors.New("the object has had its share of events")

// NewMirror returns a Mirror for the namespaces that have an anchor.
func NewMirror(ctx context.Context, host *cluster.Host, remote *cluster.Remote, anchors *anchor.Anchors, subject Subject, children Children) *Mirror {
	m := &Mirror{
		host:           host,
		clock:          remote.Clock(),
		node:           remote.Name,
		subject:        subject,
		family:         family{children, anchors, lineage.NewTracer(remote.Metadata), recent.New[rootKey, *metav1.OwnerReference](rootTTL, mostRemembered)},
		queue:          queue.New(func(object corev1.ObjectReference) queue.Flow { return queue.Flow{Namespace: object.Namespace} }),
		started:        host.Now(),
		totalLimiter:   flowcontrol.NewTokenBucketRateLimiter(totalQPS, 2*totalQPS),
		objectLimiters: recent.New[share, flowcontrol.PassiveRateLimiter](refillTime, mostRemembered),
		written:        recent.New[types.UID, int32](refillTime, mostRemembered),
	}
	m.remoteEvents = cluster.NewCache(cluster.CacheOptions[*corev1.Event]{
		Source:    remote.CoreSource("events"),
		LongWatch: true,
		Transform: func(event *corev1.Event) bool {
			for _, f := range m.onEvent {
				f(event)
			}
			// The list after a broken watch brings an hour of events again, far more than written remembers.
			if !m.remoteEvents.HasPassed(event) {
				m.enqueue(event)
			}
			return false
		},
	})
	anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
		if gone {
			m.remoteEvents.Stop(a.Namespace)
		} else {
			m.remoteEvents.Start(ctx, a.Namespace)
		}
	})
	return m
}

// OnEvent adds a function that hears of each of the remote's events as it arrives. Call it before the anchors start.
func (m *Mirror) OnEvent(f func(*corev1.Event)) { m.onEvent = append(m.onEvent, f) }

// Run writes events until ctx ends.
func (m *Mirror) Run(ctx context.Context, log logrus.FieldLogger) {
	m.queue.Run(ctx, log, workers, m.reconcile)
}

// Depth returns how many objects have events that wait for a worker.
func (m *Mirror) Depth() int { return m.queue.Len() }

func (m *Mirror) enqueue(remote *corev1.Event) {
	event := shifted(hostEvent(remote, m.node), m.host.Clock().Ahead()-m.clock.Ahead())
	if count, written := m.written.Get(remote.UID); written && count == event.Count {
		return
	}
	about := remote.InvolvedObject
	object := corev1.ObjectReference{Namespace: about.Namespace, Name: about.Name, UID: about.UID}
	known := m.subject(object) != nil
	if m.backlog.add(object, entry{uid: remote.UID, version: remote.ResourceVersion, event: event}, known) {
		m.queue.Add(object)
	}
}

// reconcile writes one event of an object, so that objects take turns.
func (m *Mirror) reconcile(ctx context.Context, object corev1.ObjectReference) error {
	next, waiting := m.backlog.newest(object)
	if !waiting {
		return nil
	}
	subject := m.subject(object)
	if subject == nil {
		if copied, isChild := m.jobOf(ctx, next.event.InvolvedObject, m.backlog.isLastTry(object)); isChild && copied != object {
			m.handToJob(object, copied)
		} else if m.backlog.miss(object) {
			m.queue.AddAfter(object, lookupInterval)
		}
		return nil
	}
	err := m.write(ctx, next, subject)
	if errors.Is(err, errRateLimited) {
		m.queue.AddAfter(object, time.Duration(float64(time.Second)/perObjectQPS))
		return nil
	}
	// Events are best effort, as a kubelet's are: each gets only a few tries.
	if err != nil && m.queue.NumRequeues(object) < maxAttempts {
		return err
	}
	m.backlog.remove(object, next)
	m.queue.Add(object)
	return nil
}

func (m *Mirror) write(ctx context.Context, next entry, subject Object) error {
	event, err := attach(next.event, next.uid, subject)
	if err != nil {
		return err
	}
	existing, err := m.findOnHost(ctx, event)
	if err != nil {
		return err
	}
	// What the host has already is not charged, or a restart would spend the object's share on it.
	if existing == nil || existing.Count != event.Count {
		if err := m.charge(ctx, subject.GetUID(), next.minor); err != nil {
			return err
		}
		if err := m.createOrUpdate(ctx, event, existing); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	m.written.Set(next.uid, event.Count)
	return nil
}

// findOnHost returns the host's earlier version of an event, or nil.
func (m *Mirror) findOnHost(ctx context.Context, event *corev1.Event) (*corev1.Event, error) {
	if !mayBeOnHost(event, m.started) {
		return nil, nil
	}
	if err := m.totalLimiter.Wait(ctx); err != nil {
		return nil, err
	}
	existing, err := m.host.Core.CoreV1().Events(event.Namespace).Get(ctx, event.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return existing, err
}

// charge counts one write against the object's rate limit, and waits for the limit that all objects share.
func (m *Mirror) charge(ctx context.Context, object types.UID, minor bool) error {
	if minor && !m.tryAccept(share{object, true}, minorQPS, minorBurst) {
		return errRateLimited
	}
	if !m.tryAccept(share{object: object}, perObjectQPS, perObjectBurst) {
		return errRateLimited
	}
	return m.totalLimiter.Wait(ctx)
}

func (m *Mirror) tryAccept(of share, qps float32, burst int) bool {
	limiter, ok := m.objectLimiters.Get(of)
	if !ok {
		limiter = flowcontrol.NewTokenBucketPassiveRateLimiter(qps, burst)
	}
	m.objectLimiters.Set(of, limiter)
	return limiter.TryAccept()
}

func (m *Mirror) createOrUpdate(ctx context.Context, event, existing *corev1.Event) error {
	client := m.host.Core.CoreV1().Events(event.Namespace)
	if existing == nil {
		_, err := client.Create(ctx, event, metav1.CreateOptions{})
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			// The namespace will never take it, and its pods have events while they stop.
			return nil
		}
		return err
	}
	existing.Count = event.Count
	existing.LastTimestamp = event.LastTimestamp
	existing.Message = event.Message
	_, err := client.Update(ctx, existing, metav1.UpdateOptions{})
	return err
}
