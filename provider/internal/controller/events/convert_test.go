package events

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestBothFormatsOfEventArriveInTheOlderOne(t *testing.T) {
	first, last := metav1.Unix(100, 0), metav1.Unix(200, 0)
	kubelet := corev1.EventSource{Component: "kubelet", Host: "east"}
	for name, c := range map[string]struct{ remote, want corev1.Event }{
		"the older format": {
			corev1.Event{
				Type: "Warning", Reason: "BackOff", Count: 3, FirstTimestamp: first, LastTimestamp: last,
				Source: corev1.EventSource{Component: "kubelet", Host: "machine"},
			},
			corev1.Event{Type: "Warning", Reason: "BackOff", Count: 3, FirstTimestamp: first, LastTimestamp: last, Source: kubelet},
		},
		"the newer format": {
			corev1.Event{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: first}, Type: "Odd", ReportingController: "kubelet"},
			corev1.Event{Type: "Normal", Count: 1, FirstTimestamp: first, LastTimestamp: first, Source: kubelet},
		},
		"a series": {
			corev1.Event{ReportingController: "kubelet", Series: &corev1.EventSeries{Count: 7, LastObservedTime: metav1.MicroTime(last)}},
			corev1.Event{Type: "Normal", Count: 7, LastTimestamp: last, Source: kubelet},
		},
	} {
		if diff := cmp.Diff(&c.want, hostEvent(&c.remote, "east")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEachRemoteEventHasOneNameOnTheHostObject(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "job", UID: "host"}}
	attached := func(uid types.UID, count int32) *corev1.Event {
		about := corev1.ObjectReference{Namespace: "shared", UID: "copy", FieldPath: "spec.containers{main}"}
		event, err := attach(&corev1.Event{InvolvedObject: about, Count: count}, uid, pod)
		if err != nil {
			t.Fatal(err)
		}
		return event
	}
	event := attached("a", 1)
	want := corev1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: "team", Name: "job", UID: "host", FieldPath: "spec.containers{main}",
	}
	if event.InvolvedObject != want || event.Namespace != "team" {
		t.Errorf("the event in %q is about %+v", event.Namespace, event.InvolvedObject)
	}
	if repeat, other := attached("a", 2), attached("b", 1); repeat.Name != event.Name || other.Name == event.Name {
		t.Errorf("the event is named %s, its repeat %s, and another %s", event.Name, repeat.Name, other.Name)
	}
}

func TestOnlyARepeatOrAnOldEventIsLookedForOnTheHost(t *testing.T) {
	for name, c := range map[string]struct {
		event corev1.Event
		want  bool
	}{
		"a new event":  {corev1.Event{Count: 1, FirstTimestamp: metav1.Unix(101, 0)}, false},
		"a repeat":     {corev1.Event{Count: 2, FirstTimestamp: metav1.Unix(101, 0)}, true},
		"an old event": {corev1.Event{Count: 1, FirstTimestamp: metav1.Unix(99, 0)}, true},
	} {
		if got := mayBeOnHost(&c.event, time.Unix(100, 0)); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestTheEventThatPlacesACopyFollowsTheHostSchedulers(t *testing.T) {
	at := metav1.Unix(100, 0)
	attached := func(name, scheduler string) *corev1.Event {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{SchedulerName: scheduler}}
		event, err := attach(&corev1.Event{Type: corev1.EventTypeNormal, Reason: "Scheduled", LastTimestamp: at}, "remote", pod)
		if err != nil {
			t.Fatal(err)
		}
		return event
	}
	event, latest := attached("job", ""), fmt.Sprintf("job.%x", math.MaxInt64)
	if event.Name <= latest || !event.LastTimestamp.After(at.Time) || !strings.Contains(event.Message, "All is well") {
		t.Errorf("%s at %s says %q", event.Name, event.LastTimestamp, event.Message)
	}
	if name := attached(strings.Repeat("a.", 126)+"a", "").Name; len(validation.IsDNS1123Subdomain(name)) > 0 {
		t.Errorf("%s is no name", name)
	}
	if message := attached("worker", marks.ShadowScheduler).Message; message != "" {
		t.Errorf("no scheduler of the host sees a shadow, and yet its event says %q", message)
	}
}
