package events

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// Every event goes to the host with the host's time. kubectl describe and farnode status order an object's events by their times,
// whoever wrote them.

// shifted returns an event whose times are those of a clock which is so far ahead.
func shifted(event *corev1.Event, ahead time.Duration) *corev1.Event {
	moved := *event
	moved.FirstTimestamp, moved.LastTimestamp = metav1.NewTime(event.FirstTimestamp.Add(ahead)), metav1.NewTime(event.LastTimestamp.Add(ahead))
	return &moved
}

// hostTimeSink corrects client-go's recorder, which knows only this machine's clock.
type hostTimeSink struct {
	record.EventSink
	clock *cluster.Clock
}

func (s hostTimeSink) Create(event *corev1.Event) (*corev1.Event, error) {
	moved := shifted(event, s.clock.Ahead())
	if isRepeat := event.Count > 1; isRepeat {
		// That has come back from the host.
		moved.FirstTimestamp = event.FirstTimestamp
	}
	return s.EventSink.Create(moved)
}

// Patch is for a repeat, of which only these fields change.
func (s hostTimeSink) Patch(event *corev1.Event, _ []byte) (*corev1.Event, error) {
	patch, err := json.Marshal(struct {
		Count         int32       `json:"count"`
		Message       string      `json:"message"`
		LastTimestamp metav1.Time `json:"lastTimestamp"`
	}{event.Count, event.Message, shifted(event, s.clock.Ahead()).LastTimestamp})
	if err != nil {
		return nil, err
	}
	return s.EventSink.Patch(event, patch)
}
