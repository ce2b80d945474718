package untaken

import (
	"context"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

// speak makes sure that a workload has its event. Every node gives that the same name, and only the first in turn renews it.
func (c *Controller) speak(ctx context.Context, log logrus.FieldLogger, ask untaken.Ask, why *fault.Fault, isFirst bool) error {
	events, now := c.options.Host.Core.CoreV1().Events(ask.Object.Namespace), metav1.NewTime(c.options.Host.Now())
	name := marks.Manager + "-" + marks.Digest(32, string(ask.Object.UID), string(why.Reason), ask.Selector())
	event, err := events.Get(ctx, name, metav1.GetOptions{})
	if err == nil && isFirst {
		event.Message, event.LastTimestamp, event.Count = why.Message, now, event.Count+1
		_, err = events.Update(ctx, event, metav1.UpdateOptions{})
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	_, err = events.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: ask.Object,
		Type: corev1.EventTypeWarning, Reason: string(why.Reason), Message: why.Message,
		// It names no node, as the namespace may not be one that can use this one.
		Source: corev1.EventSource{Component: marks.Manager}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	if err == nil {
		object := ask.Object.Namespace + "/" + ask.Object.Name
		log.WithFields(logrus.Fields{"object": object, "uid": ask.Object.UID, "kind": ask.Object.Kind, "reason": string(why.Reason)}).Info(why.Message)
	}
	return err
}
