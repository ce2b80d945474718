// Package events writes events on the host: farnode's own, and those that the remote has for copies.
package events

import (
	"context"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/recent"
)

const (
	// mostRemembered bounds what is remembered about events that were written.
	mostRemembered = 16384
	// mostCorrelated is how many events client-go remembers, to count up one that comes again. It lets go of none until it has that many.
	mostCorrelated = 512
	// repeatAfter keeps the reason for a long wait in sight: the host deletes an event after an hour.
	repeatAfter = 30 * time.Minute
)

// Object is a host object that can have events.
type Object interface {
	metav1.Object
	runtime.Object
}

// Recorder records each of farnode's own events once in repeatAfter, however often a controller comes upon it.
type Recorder struct {
	recorder record.EventRecorder
	log      logrus.FieldLogger
	sent     *recent.Map[eventKey, struct{}]
	rounds   *recent.Map[roundKey, int]
	// lasting is by the object's UID.
	lasting *recent.Map[types.UID, lastingWait]
}

type eventKey struct {
	object types.UID
	digest string
	round  int
}

// roundKey counts how often an object's warnings of one reason have been taken back.
type roundKey struct {
	object types.UID
	reason fault.Reason
}

// round lasts for as long as any event of that round is remembered.
func (r *Recorder) round(object Object, reason fault.Reason) int {
	key := roundKey{object.GetUID(), reason}
	round, found := r.rounds.Get(key)
	if found {
		r.rounds.Set(key, round)
	}
	return round
}

func (r *Recorder) keyOf(object Object, reason fault.Reason, message string) eventKey {
	return eventKey{object.GetUID(), marks.Digest(16, string(reason), message), r.round(object, reason)}
}

// NewRecorder returns a Recorder that writes until ctx ends.
func NewRecorder(ctx context.Context, host *cluster.Host, node string, log logrus.FieldLogger) *Recorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{LRUCacheSize: mostCorrelated}))
	sink := &typedcorev1.EventSinkImpl{Interface: host.Core.CoreV1().Events(metav1.NamespaceAll)}
	broadcaster.StartRecordingToSink(hostTimeSink{sink, host.Clock()})
	source := corev1.EventSource{Component: marks.Manager, Host: node}
	return newRecorder(broadcaster.NewRecorder(scheme.Scheme, source), log)
}

func newRecorder(recorder record.EventRecorder, log logrus.FieldLogger) *Recorder {
	return &Recorder{
		recorder: recorder, log: log, sent: recent.New[eventKey, struct{}](repeatAfter, mostRemembered),
		rounds: recent.New[roundKey, int](repeatAfter, mostRemembered), lasting: recent.New[types.UID, lastingWait](2*repeatAfter, mostRemembered),
	}
}

// Note records a Normal event.
func (r *Recorder) Note(object Object, reason fault.Reason, message string) {
	r.recordOnce(object, corev1.EventTypeNormal, reason, message)
}

// Warn records a Warning event, and logs it.
func (r *Recorder) Warn(object Object, reason fault.Reason, message string) {
	if r.recordOnce(object, corev1.EventTypeWarning, reason, message) {
		r.log.WithFields(Fields(object)).WithField("reason", string(reason)).Info(message)
	}
}

// TakeBack follows the warnings of one reason with a Normal event, each time that it is called. Any of them is then news again,
// so that an object's last event is true also when the trouble comes back.
func (r *Recorder) TakeBack(object Object, warned, reason fault.Reason, message string) {
	r.rounds.Set(roundKey{object.GetUID(), warned}, r.round(object, warned)+1)
	r.recorder.Event(object, corev1.EventTypeNormal, string(reason), message)
}

// Fields name a host object and its recorded copy in the log.
func Fields(object Object) logrus.Fields {
	fields := logrus.Fields{"object": strings.TrimPrefix(cluster.Key(object).String(), "/"), "uid": object.GetUID()}
	if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
		fields["kind"] = kinds[0].Kind
	}
	if record := marks.RecordOf(object); record.HasCopy() {
		fields["copy"] = record.Copy.Namespace + "/" + record.Copy.Name
	}
	return fields
}

// recordOnce reports whether the event was new enough to be recorded.
func (r *Recorder) recordOnce(object Object, eventType string, reason fault.Reason, message string) bool {
	key := r.keyOf(object, reason, message)
	if _, sent := r.sent.Get(key); sent {
		return false
	}
	r.sent.Set(key, struct{}{})
	r.recorder.Event(object, eventType, string(reason), fault.Clip(message, fault.MaxMessage))
	return true
}
