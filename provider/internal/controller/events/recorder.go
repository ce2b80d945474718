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
	"k8s.io/utils/lru"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	remembered = 16384
	// repeatAfter keeps the reason for a long wait in sight: the host deletes an event after an hour.
	repeatAfter = 30 * time.Minute
)

// Object is a host object that can have events.
type Object interface {
	metav1.Object
	runtime.Object
}

// Recorder says each thing once in repeatAfter, however often a controller comes upon it.
type Recorder struct {
	recorder record.EventRecorder
	log      logrus.FieldLogger
	said     *lru.Cache
}

type saying struct {
	object types.UID
	digest string
}

// NewRecorder returns a Recorder that writes until ctx ends.
func NewRecorder(ctx context.Context, host *cluster.Host, node string, log logrus.FieldLogger) *Recorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: host.Core.CoreV1().Events(metav1.NamespaceAll)})
	return &Recorder{broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: marks.Manager, Host: node}), log, lru.New(remembered)}
}

// Note records a Normal event.
func (r *Recorder) Note(object Object, reason fault.Reason, message string) {
	r.say(object, corev1.EventTypeNormal, reason, message)
}

// Warn records a Warning event, and logs it.
func (r *Recorder) Warn(object Object, reason fault.Reason, message string) {
	if r.say(object, corev1.EventTypeWarning, reason, message) {
		r.log.WithFields(Fields(object)).WithField("reason", string(reason)).Info(message)
	}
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

func (r *Recorder) say(object Object, kind string, reason fault.Reason, message string) bool {
	key := saying{object.GetUID(), marks.Digest(16, string(reason), message)}
	if at, said := r.said.Get(key); said && time.Since(at.(time.Time)) < repeatAfter {
		return false
	}
	r.said.Add(key, time.Now())
	r.recorder.Event(object, kind, string(reason), fault.Clip(message, fault.MaxMessage))
	return true
}
