package events

import (
	"cmp"
	"context"
	"errors"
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

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Limits on what a remote's events can cost the host.
const (
	perObjectBurst = 30
	perObjectQPS   = 0.2
	totalQPS       = 50
	lookInterval   = time.Second
)

// Subject returns the host object that shows a remote object's events, or nil.
type Subject func(remote corev1.ObjectReference) Object

// Mirror shows the remote's events on the host.
type Mirror struct {
	host    *cluster.Host
	node    string
	subject Subject
	watch   *cluster.Cache[*corev1.Event]
	queue   queue.Queue[corev1.ObjectReference]
	started time.Time

	total     flowcontrol.RateLimiter
	perObject *lru.Cache
	// shown holds the count that the host has, by the UID of the remote's event.
	shown   *lru.Cache
	backlog backlog
}

var errRationed = errors.New("the object has had its share of events")

// NewMirror returns a Mirror for the namespaces that have an anchor.
func NewMirror(ctx context.Context, host *cluster.Host, remote *cluster.Remote, anchors *anchor.Anchors, subject Subject) *Mirror {
	m := &Mirror{
		host: host, node: remote.Name, subject: subject, started: time.Now(),
		queue: queue.New(func(object corev1.ObjectReference) queue.Flow { return queue.Flow{Namespace: object.Namespace} }),
		total: flowcontrol.NewTokenBucketRateLimiter(totalQPS, 2*totalQPS), perObject: lru.New(remembered), shown: lru.New(remembered),
	}
	m.watch = cluster.NewCache(cluster.CacheOptions[*corev1.Event]{
		Source: remote.CoreSource("events"), LongWatch: true,
		Transform: func(event *corev1.Event) bool { m.take(event); return false },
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

// Depth returns how many objects have events that wait for a worker.
func (m *Mirror) Depth() int { return m.queue.Len() }

func (m *Mirror) take(remote *corev1.Event) {
	event := m.hostEvent(remote)
	if count, shown := m.shown.Get(remote.UID); shown && count == event.Count {
		return
	}
	about := remote.InvolvedObject
	object := corev1.ObjectReference{Namespace: about.Namespace, Name: about.Name, UID: about.UID}
	if m.backlog.add(object, entry{remote.UID, remote.ResourceVersion, event}, m.subject(object) != nil) {
		m.queue.Add(object)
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

// show writes one event of an object, so that objects take turns.
func (m *Mirror) show(ctx context.Context, object corev1.ObjectReference) error {
	next, waiting := m.backlog.newest(object)
	if !waiting {
		return nil
	}
	subject := m.subject(object)
	if subject == nil {
		if m.backlog.miss(object) {
			m.queue.AddAfter(object, lookInterval)
		}
		return nil
	}
	err := m.write(ctx, next.uid, next.event.DeepCopy(), subject)
	if errors.Is(err, errRationed) {
		m.queue.AddAfter(object, time.Duration(float64(time.Second)/perObjectQPS))
		return nil
	}
	// Events are best effort, as a kubelet's are: each gets only a few tries.
	if err != nil && m.queue.NumRequeues(object) < looks {
		return err
	}
	m.backlog.remove(object, next)
	m.queue.Add(object)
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
	client := m.host.Core.CoreV1().Events(event.Namespace)
	var old *corev1.Event
	if err = apierrors.NewNotFound(corev1.Resource("events"), event.Name); event.Count > 1 || event.FirstTimestamp.Time.Before(m.started) {
		if err := m.total.Wait(ctx); err != nil {
			return err
		}
		old, err = client.Get(ctx, event.Name, metav1.GetOptions{})
	}
	// What the host has already is not charged, or a restart would spend the object's share on it.
	stale := err == nil && old.Count != event.Count
	if stale || apierrors.IsNotFound(err) {
		if !m.ration(subject.GetUID()) {
			return errRationed
		}
		if err := m.total.Wait(ctx); err != nil {
			return err
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, event, metav1.CreateOptions{})
	case stale:
		old.Count, old.LastTimestamp, old.Message = event.Count, event.LastTimestamp, event.Message
		_, err = client.Update(ctx, old, metav1.UpdateOptions{})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	m.shown.Add(uid, event.Count)
	return nil
}
