package events

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func numbered(n int) entry { return entry{uid: types.UID(strconv.Itoa(n)), version: strconv.Itoa(n)} }

func TestAnObjectsNewestEventsAreKeptAndComeFirst(t *testing.T) {
	var b backlog
	job := corev1.ObjectReference{Name: "job"}
	for i := range 100 {
		b.add(job, numbered(i*37%100+1), true)
	}
	for want := 100; want > 100-maxWaitingPerObject; want-- {
		got, _ := b.newest(job)
		if got != numbered(want) {
			t.Fatalf("got %v, want event %d", got, want)
		}
		b.remove(job, got)
	}
	if b.size != 0 || len(b.objects) != 0 {
		t.Errorf("%d events of %d objects are left", b.size, len(b.objects))
	}
}

func TestARepeatThatArrivesDuringAWriteIsNotLost(t *testing.T) {
	var b backlog
	job, repeat := corev1.ObjectReference{Name: "job"}, entry{uid: "1", version: "2"}
	b.add(job, numbered(1), true)
	b.add(job, repeat, true)
	b.remove(job, numbered(1))
	if got, _ := b.newest(job); got != repeat || b.size != 1 {
		t.Errorf("got %v of %d, want only %v", got, b.size, repeat)
	}
}

func TestStrangersEventsLeaveRoomAndAreForgotten(t *testing.T) {
	var b backlog
	for i := range 2 * maxWaiting {
		b.add(corev1.ObjectReference{Name: strconv.Itoa(i)}, numbered(i), false)
	}
	if !b.add(corev1.ObjectReference{Name: "job"}, numbered(1), true) {
		t.Error("no room for a known object's event")
	}
	stranger := corev1.ObjectReference{Name: "0"}
	for range maxAttempts {
		b.miss(stranger)
	}
	if _, waiting := b.newest(stranger); waiting {
		t.Error("a stranger's event still waits")
	}
}

func TestTheNormalEventsOfAJobsChildrenHideNoOther(t *testing.T) {
	var b backlog
	job := corev1.ObjectReference{Name: "job"}
	childs := func(n int, eventType string) entry {
		e := numbered(n)
		e.event = &corev1.Event{Type: eventType, Message: "words", InvolvedObject: corev1.ObjectReference{Kind: "Job", Name: "workers"}}
		return asChilds(e)
	}
	b.add(job, childs(1, corev1.EventTypeWarning), true)
	for i := range 100 {
		b.add(job, childs(i+2, corev1.EventTypeNormal), true)
	}
	if got, _ := b.newest(job); got.uid != "1" || got.event.Message != "Job workers: words" || b.size != maxWaitingPerObject {
		t.Errorf("event %s of %d comes first, and says %q", got.uid, b.size, got.event.Message)
	}
}
