package events

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/anchor"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/queue"
)

// Limits on what a remote's events can cost the host. Events past them are dropped.
const (
	perObjectBurst = 30
	perObjectQPS   = 0.2
	totalQPS       = 50
	maxPending     = 5000
	// An event can arrive before its object is in a cache, so it gets a few more looks.
	looks        = 5
	lookInterval = time.Second
)

// Subject returns the host object that shows a remote object's events, or nil.
type Subject func(remote corev1.ObjectReference) Object

// Mirror shows the remote's events on the host.
type Mirror struct {
	host    *cluster.Host
	node    string
	subject Subject
	watch   *cluster.Watch[*corev1.Event]
	queue   queue.Queue[types.UID]
	started time.Time

	total     flowcontrol.RateLimiter
	perObject *lru.Cache
	// shown holds the count that the host has, by the UID of the remote's event.
	shown *lru.Cache

	mu      sync.Mutex
	pending map[types.UID]*pending
}

type pending struct {
	event *corev1.Event
	looks int
}

// NewMirror returns a Mirror for the namespaces that have an anchor.
func NewMirror(ctx context.Context, host *cluster.Host, remote *cluster.Remote, anchors *anchor.Anchors, subject Subject) *Mirror {
	m := &Mirror{
		host: host, node: remote.Name, subject: subject, queue: queue.New[types.UID](), started: time.Now(),
		total: flowcontrol.NewTokenBucketRateLimiter(totalQPS, 2*totalQPS), perObject: lru.New(remembered), shown: lru.New(remembered),
		pending: map[types.UID]*pending{},
	}
	m.watch = cluster.NewWatch(cluster.WatchOptions[*corev1.Event]{
		Source: remote.CoreSource("events"), Relaxed: true,
		Keep: func(event *corev1.Event) bool { m.take(event); return false },
	})
	anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
		if gone {
			m.watch.Stop(a.Namespace)
		} else {
			m.watch.Start(ctx, a.Namespace)
		}
	})
	return m
}

// Run writes events until ctx ends.
func (m *Mirror) Run(ctx context.Context, log logrus.FieldLogger) { m.queue.Run(ctx, log, 2, m.show) }

func (m *Mirror) take(remote *corev1.Event) {
	event := m.hostEvent(remote)
	if count, shown := m.shown.Get(remote.UID); shown && count == event.Count {
		return
	}
	subject := m.subject(remote.InvolvedObject)
	// Those of a known object are rationed here, so that one flood cannot fill the queue.
	if subject != nil && !m.ration(subject.GetUID()) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if room := maxPending - len(m.pending); room > maxPending/2 || room > 0 && subject != nil {
		m.pending[remote.UID] = &pending{event: event}
		if subject == nil {
			m.pending[remote.UID].looks = 1
		}
		m.queue.Add(remote.UID)
	}
}

func (m *Mirror) ration(object types.UID) bool {
	limiter, ok := m.perObject.Get(object)
	if !ok {
		limiter = flowcontrol.NewTokenBucketPassiveRateLimiter(perObjectQPS, perObjectBurst)
		m.perObject.Add(object, limiter)
	}
	return limiter.(flowcontrol.PassiveRateLimiter).TryAccept()
}

// hostEvent keeps only what kubectl shows, in the older of the two event formats.
func (m *Mirror) hostEvent(remote *corev1.Event) *corev1.Event {
	event := &corev1.Event{
		InvolvedObject: remote.InvolvedObject, Type: corev1.EventTypeNormal,
		Reason: fault.Clip(remote.Reason, 120), Message: fault.Clip(remote.Message, fault.MaxMessage),
		Source:         corev1.EventSource{Component: fault.Clip(cmp.Or(remote.Source.Component, remote.ReportingController), 120), Host: m.node},
		FirstTimestamp: cmp.Or(remote.FirstTimestamp, remote.CreationTimestamp),
		LastTimestamp:  cmp.Or(remote.LastTimestamp, remote.CreationTimestamp), Count: max(remote.Count, 1),
	}
	if remote.Type == corev1.EventTypeWarning {
		event.Type = remote.Type
	}
	if series := remote.Series; series != nil {
		event.Count, event.LastTimestamp = series.Count, metav1.Time(series.LastObservedTime)
	}
	return event
}

func (m *Mirror) show(ctx context.Context, uid types.UID) error {
	m.mu.Lock()
	p := m.pending[uid]
	m.mu.Unlock()
	if p == nil {
		return nil
	}
	subject := m.subject(p.event.InvolvedObject)
	if subject == nil && p.looks < looks {
		p.looks++
		m.queue.AddAfter(uid, lookInterval)
		return nil
	}
	if subject != nil && (p.looks == 0 || m.ration(subject.GetUID())) {
		// Events are best effort, as a kubelet's are: only a fault that may pass gets another try.
		if err := m.write(ctx, uid, p.event.DeepCopy(), subject); err != nil && m.queue.NumRequeues(uid) < looks {
			return err
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pending[uid] == p {
		delete(m.pending, uid)
	}
	return nil
}

// write names the host's event after the remote's, so that a restart finds it again.
func (m *Mirror) write(ctx context.Context, uid types.UID, event *corev1.Event, subject Object) error {
	about, err := reference.GetPartialReference(scheme.Scheme, subject, fault.Clip(event.InvolvedObject.FieldPath, 256))
	if err != nil {
		return err
	}
	event.InvolvedObject, event.Namespace = *about, about.Namespace
	event.Name = marks.Source{NamespacedName: cluster.Key(subject)}.SpareName() + "." + marks.Digest(16, string(uid))
	if err := m.total.Wait(ctx); err != nil {
		return err
	}
	client := m.host.Core.CoreV1().Events(event.Namespace)
	var old *corev1.Event
	if err = apierrors.NewNotFound(corev1.Resource("events"), event.Name); event.Count > 1 || event.FirstTimestamp.Time.Before(m.started) {
		old, err = client.Get(ctx, event.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, event, metav1.CreateOptions{})
	case err == nil && old.Count != event.Count:
		old.Count, old.LastTimestamp, old.Message = event.Count, event.LastTimestamp, event.Message
		_, err = client.Update(ctx, old, metav1.UpdateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	m.shown.Add(uid, event.Count)
	return nil
}
