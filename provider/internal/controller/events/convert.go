package events

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// These bound the fields whose length the remote chooses.
const (
	maxName      = 120
	maxFieldPath = 256
)

// hostEvent keeps only what kubectl shows of a remote's event, in the older of the two event formats.
func hostEvent(remote *corev1.Event, node string) *corev1.Event {
	component := cmp.Or(remote.Source.Component, remote.ReportingController)
	event := &corev1.Event{
		InvolvedObject: remote.InvolvedObject,
		Type:           corev1.EventTypeNormal,
		Reason:         fault.Clip(remote.Reason, maxName),
		Message:        fault.Clip(remote.Message, fault.MaxMessage),
		Source:         corev1.EventSource{Component: fault.Clip(component, maxName), Host: node},
		FirstTimestamp: cmp.Or(remote.FirstTimestamp, remote.CreationTimestamp),
		LastTimestamp:  cmp.Or(remote.LastTimestamp, remote.CreationTimestamp),
		Count:          max(remote.Count, 1),
	}
	if remote.Type == corev1.EventTypeWarning {
		event.Type = remote.Type
	}
	if series := remote.Series; series != nil {
		event.Count = series.Count
		event.LastTimestamp = metav1.Time(series.LastObservedTime)
	}
	return event
}

// attach returns the event as one about a host object. It is named after the remote's event, so that a restart finds it again.
func attach(event *corev1.Event, remoteUID types.UID, subject Object) (*corev1.Event, error) {
	about, err := reference.GetPartialReference(scheme.Scheme, subject, fault.Clip(event.InvolvedObject.FieldPath, maxFieldPath))
	if err != nil {
		return nil, err
	}
	event = event.DeepCopy()
	event.InvolvedObject = *about
	event.Namespace = about.Namespace
	event.Name = marks.Source{NamespacedName: cluster.Key(subject)}.SpareName() + "." + marks.Digest(16, string(remoteUID))
	if placesCopy(event, subject) {
		sayAllIsWell(event, remoteUID)
	}
	return event, nil
}

// mayBeOnHost reports whether an event may have been written before: it is a repeat, or older than the Mirror.
func mayBeOnHost(event *corev1.Event, started time.Time) bool {
	return event.Count > 1 || event.FirstTimestamp.Time.Before(started)
}
