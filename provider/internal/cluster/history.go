package cluster

import (
	"context"
	"errors"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// An API server remembers its recent past: for a watch at least 75 s, and for a list about five minutes.
// This file asks it what happened while farnode was not looking.

// ErrNoHistory says that the remote no longer remembers that far back.
var ErrNoHistory = errors.New("the remote's history has expired")

// replayTime is how long a watch stays open to deliver the past. Nothing in a watch says that it has caught up.
const replayTime = 2 * time.Second

// Change is one version of an object.
type Change[T Object] struct {
	Object T
	// Removed says that the object ceased to exist with this version.
	Removed bool
}

// ChangesSince returns what has happened under one name since a resourceVersion, oldest first.
func (a RemoteAPI[T]) ChangesSince(ctx context.Context, namespace, name, version string) ([]Change[T], error) {
	if version == "" {
		return nil, ErrNoHistory
	}
	ctx, cancel := context.WithTimeout(ctx, replayTime+watchSlack)
	defer cancel()
	stream, err := a.Source.in(namespace).WatchWithContext(ctx, metav1.ListOptions{
		FieldSelector: named(name), ResourceVersion: version, TimeoutSeconds: new(int64(replayTime.Seconds())),
	})
	if err != nil {
		return nil, historyError(err)
	}
	defer stream.Stop()
	opened := time.Now()
	var changes []Change[T]
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return nil, historyError(apierrors.FromObject(event.Object))
		}
		if object, ok := event.Object.(T); ok {
			changes = append(changes, Change[T]{object, event.Type == watch.Deleted})
		}
	}
	// A server that was slow to open it may have had no time left to send anything.
	if ctx.Err() != nil || time.Since(opened) < replayTime/2 {
		return nil, errors.New("the watch broke off")
	}
	return changes, nil
}

// HasUndone reports whether the remote is now before a version that it once had, so that its history is another.
func (a RemoteAPI[T]) HasUndone(ctx context.Context, namespace, name, version string) (bool, error) {
	list, err := a.Source.in(namespace).ListWithContext(ctx, metav1.ListOptions{FieldSelector: named(name)})
	if err != nil {
		return false, err
	}
	listed, err := meta.ListAccessor(list)
	return err == nil && isBefore(listed.GetResourceVersion(), version), err
}

// before returns an object as it was before its last write, or nil if that write made it.
func (a RemoteAPI[T]) before(ctx context.Context, object T) (earlier T, err error) {
	version, err := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	if err != nil {
		return earlier, ErrNoHistory
	}
	list, err := a.Source.in(object.GetNamespace()).ListWithContext(ctx, metav1.ListOptions{
		FieldSelector:   named(object.GetName()),
		ResourceVersion: strconv.FormatUint(version-1, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	})
	if err != nil {
		return earlier, historyError(err)
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if found, ok := item.(T); ok && found.GetUID() == object.GetUID() {
			earlier = found
		}
		return nil
	})
	return earlier, err
}

// EventsAbout returns the events that the remote still has of the objects with one kind and name.
func (r *Remote) EventsAbout(ctx context.Context, namespace, kind, name string) ([]corev1.Event, error) {
	selector := fields.Set{"involvedObject.kind": kind, "involvedObject.name": name}.AsSelector()
	list, err := r.Core.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return nil, r.Fault(err, "listing", "events", namespace)
	}
	return list.Items, nil
}

func named(name string) string {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
}

func historyError(err error) error {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return ErrNoHistory
	}
	return err
}
