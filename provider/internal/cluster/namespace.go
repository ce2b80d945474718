package cluster

import (
	"context"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/farnode/farnode/provider/internal/marks"
)

// NamespaceState is what the remote says of one of its namespaces.
type NamespaceState int

// The states.
const (
	NamespaceActive NamespaceState = iota
	NamespaceTerminating
	NamespaceGone
	// NamespaceClosed says that the remote turns farnode away, and so tells nothing.
	NamespaceClosed
)

// IsTurnedAway reports whether a cluster has refused the credentials, or the rights, of a request.
func IsTurnedAway(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

// NamespaceState reads a namespace. Under a Role that does not allow that, admission's answer to a dry run tells the same.
func (r *Remote) NamespaceState(ctx context.Context, name string) (NamespaceState, error) {
	core := r.Unthrottled.CoreV1()
	namespace, err := core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err == nil && namespace.DeletionTimestamp != nil {
		return NamespaceTerminating, nil
	}
	if apierrors.IsForbidden(err) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: marks.Manager + "-probe"}}
		_, err = core.ConfigMaps(name).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}
	return judgeNamespace(name, err)
}

// judgeNamespace relies on the order of a request's checks: credentials, rights, the namespace, and then all other admission.
func judgeNamespace(name string, err error) (NamespaceState, error) {
	forbiddenFor := func(phrase string) bool { return apierrors.IsForbidden(err) && strings.Contains(err.Error(), phrase) }
	switch {
	case err == nil:
		return NamespaceActive, nil
	case apierrors.IsUnexpectedServerError(err), forbiddenFor("not yet ready to handle request"):
		return NamespaceClosed, err
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return NamespaceTerminating, nil
	case IsGone(err, name):
		return NamespaceGone, nil
	case apierrors.IsUnauthorized(err), forbiddenFor("cannot create resource"):
		return NamespaceClosed, nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsAlreadyExists(err):
		return NamespaceActive, nil
	default:
		return NamespaceClosed, err
	}
}

// namespaceWatchSeconds is how long one call of WatchTerminating lasts.
const namespaceWatchSeconds = 45

// WatchTerminating reports each namespace of a scope that is being deleted, now or until the server ends the watch.
func (r *Remote) WatchTerminating(ctx context.Context, scope string, report func(name string)) error {
	ctx, cancel := context.WithTimeout(ctx, namespaceWatchSeconds*time.Second+watchSlack)
	defer cancel()
	request := r.Unthrottled.CoreV1().RESTClient().Get().Param("timeoutSeconds", strconv.Itoa(namespaceWatchSeconds))
	if scope == metav1.NamespaceAll {
		terminating := fields.OneTermEqualSelector("status.phase", string(corev1.NamespaceTerminating))
		request = request.Resource("namespaces").Param("watch", "true").Param("fieldSelector", terminating.String())
	} else {
		// Only under this path does the watch count as a request in the namespace, which a Role can allow.
		request = request.Prefix("watch").Resource("namespaces").Name(scope)
	}
	stream, err := request.Watch(ctx)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if namespace, ok := event.Object.(*corev1.Namespace); ok && namespace.DeletionTimestamp != nil {
			report(namespace.Name)
		}
	}
	return nil
}
