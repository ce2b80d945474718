package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
)

// After a restore of etcd, an API server accepts a watch from a version of the history that was undone. It sends nothing
// until its own count has got there, and never what the restore changed. Once it has passed that version, only a list
// can tell. But no restore goes by without breaking the open watches, so a watch goes on only from one that was whole.

// errListAgain makes the reflector give up its version.
var errListAgain = errors.New("the watch may have missed something")

// revisionInterval paces the reads of a remote's revision. With the longest watch, it stays within a minute.
const revisionInterval = 10 * time.Second

// burstGap is the longest pause between the events of a burst.
const burstGap = 500 * time.Millisecond

// ending is how one watch ended.
type ending int

const (
	// endedOnTime is by the timeout that farnode asked for, or a little after it.
	endedOnTime ending = iota
	// endedInBurst is for one that was delivering. A server drops a watch that it cannot feed as fast as the objects change.
	endedInBurst
	// endedEarly is for any other that had been working.
	endedEarly
	// endedInFailure is for one that could not be opened, or was over at once.
	endedInFailure
	// endedInSilence is for one that farnode had to end itself.
	endedInSilence
)

// watchTimes are those of a watch that is over. It was to last for length, and took that long in all.
// It was open for the last part of that, and nothing had come for quiet.
type watchTimes struct{ length, took, open, quiet time.Duration }

// wasOnlySlow reports whether a watch that farnode ended was still delivering, or had opened too late for the server
// to have ended it. That comes of a busy machine, which neither an alarm nor a list would help.
func (t watchTimes) wasOnlySlow() bool {
	openedLate := t.open >= time.Second && t.open < t.length+watchSlack/2
	return openedLate || t.quiet < watchSlack
}

func (t watchTimes) ending() ending {
	switch {
	case t.took >= t.length+watchSlack && !t.wasOnlySlow():
		return endedInSilence
	case t.took >= t.length-time.Second:
		return endedOnTime
	case t.quiet < min(t.open, burstGap):
		return endedInBurst
	case t.open < time.Second:
		// client-go turns a connection that fails in some ways into an empty watch.
		return endedInFailure
	default:
		return endedEarly
	}
}

// breaksContinuity reports whether a list must follow. Watches that keep ending early are a proxy's limit. A list after each
// of those, or in a burst, would cost more the more there is. No restore is so quick that the next watch would not fail.
func breaksContinuity(previous, last ending) bool {
	isRoutine := last == endedEarly && previous == endedEarly
	return last != endedOnTime && last != endedInBurst && !isRoutine
}

// watchHealth is what the watches of one cluster share. It may be nil.
type watchHealth struct {
	// silences tells of the resource of each watch that neither delivered nor ended in time.
	silences Notifier[string]
	// rollbacks counts how often the cluster's revision has been seen to go back.
	rollbacks atomic.Int64
}

func (h *watchHealth) noteSilence(resource string) {
	if h != nil {
		h.silences.Notify(resource)
	}
}

func (h *watchHealth) countRollbacks() int64 {
	if h == nil {
		return 0
	}
	return h.rollbacks.Load()
}

// OnSilentWatch adds a function that hears, until ctx ends, of the resource of each watch that went silent. It must not block.
func (c *Clients) OnSilentWatch(ctx context.Context, f func(resource string)) {
	c.watches.silences.Subscribe(ctx, f)
}

// FollowRevision has every cache list again whenever the remote's revision goes back, until ctx ends. That finds
// a restore which broke no watch, as when a load balancer drains its connections to the old control plane.
func (r *Remote) FollowRevision(ctx context.Context, wentBack func()) {
	var last string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		now, err := r.readRevision(ctx)
		if err != nil {
			// The probe reports that.
			return
		}
		if isBefore(now, last) {
			r.watches.rollbacks.Add(1)
			wentBack()
		}
		last = now
	}, revisionInterval)
}

// readRevision lists what Probe does. That takes an answer from any cache, and this one is as of now.
func (r *Remote) readRevision(ctx context.Context) (revision string, err error) {
	ctx, cancel := context.WithTimeout(ctx, revisionInterval)
	defer cancel()
	for _, namespace := range r.config.Scopes() {
		list, listErr := r.Unthrottled.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{FieldSelector: ProbeSelector})
		if err = listErr; err == nil {
			return list.ResourceVersion, nil
		}
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	return "", err
}

// isBefore is false for versions that cannot be compared.
func isBefore(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order < 0
}
