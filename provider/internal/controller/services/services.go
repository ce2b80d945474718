// Package services copies the host's Services that select forwarded pods, so that those pods find
// each other on the remote by the names that they would use on the host.
package services

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/controller/workload"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	resource = "services"
	// linger keeps a copy, and so its address, while its pods are being replaced.
	linger = 30 * time.Second
)

// Controller keeps the copies of Services. Its keys are those of the host's.
type Controller struct {
	workload.Options
	sources, copies *cluster.Cache[*corev1.Service]
	queue           queue.Queue[types.NamespacedName]
	// idleSince holds a time.Time for each copy whose Service selects no pod here.
	idleSince sync.Map
}

// IndexKeys are what the Controller needs the watch of the node's pods to index a pod by.
func IndexKeys(pod *corev1.Pod) []string {
	if kinds.PodOutcome(pod) != kinds.Unfinished || pod.Annotations[marks.RecordAnnotation] == "" {
		return nil
	}
	return []string{forwardedKey(pod.Namespace)}
}

func forwardedKey(namespace string) string { return "forwarded:" + namespace }

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, options workload.Options) *Controller {
	c := &Controller{Options: options, queue: queue.New(queue.ByNamespace)}
	owner := c.Rules().Owner
	c.sources = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: c.Host.Services().Source, LongWatch: true,
		Transform: func(s *corev1.Service) bool {
			s.ManagedFields, s.Annotations = nil, nil
			return isCopyable(s)
		},
		Index: func(s *corev1.Service) []string { return []string{s.Namespace} },
	})
	c.copies = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: c.Remote.Services().Source, Labels: owner.Labels(translate.ServiceKind).String(), LongWatch: true,
		Transform: func(s *corev1.Service) bool {
			s.ManagedFields = nil
			_, ours := owner.Workload(s, translate.ServiceKind)
			return ours
		},
		Index: func(s *corev1.Service) []string { return []string{c.sourceOf(s).Namespace} },
	})
	c.sources.OnChange(func(s *corev1.Service, _ bool) { c.queue.Add(cluster.Key(s)) })
	c.copies.OnChange(func(s *corev1.Service, _ bool) { c.queue.Add(c.sourceOf(s).NamespacedName) })
	c.Node.Pods.OnChange(func(pod *corev1.Pod, _ bool) {
		for _, s := range c.sources.Indexed(pod.Namespace) {
			if selects(s, pod) {
				c.queue.Add(cluster.Key(s))
			}
		}
		// The pod may have left one of these through a change of its labels.
		for _, s := range c.copies.Indexed(pod.Namespace) {
			c.queue.AddAfter(c.sourceOf(s).NamespacedName, linger)
		}
	})
	c.Anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
		if gone {
			c.copies.Stop(a.Namespace)
		} else if anchor.Lists(a, resource) {
			c.copies.Start(ctx, a.Namespace)
		}
	})
	return c
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	c.sources.Start(ctx, metav1.NamespaceAll)
	c.queue.Run(ctx, log, 2, c.reconcile)
}

// Depth returns how many Services wait for a worker.
func (c *Controller) Depth() int { return c.queue.Len() }

// StaysOnHost reports whether the host has a Service that does not select a workload, and so gets no copy for it.
func (c *Controller) StaysOnHost(ctx context.Context, key types.NamespacedName, workload metav1.Object) bool {
	s := c.sources.Get(key)
	if s == nil && !c.sources.State(key.Namespace).Listed {
		// An error costs no more than a warning.
		if live, _ := c.Host.Services().Live(ctx, key.Namespace, key.Name); live != nil && isCopyable(live) {
			s = live
		}
	}
	return s != nil && (s.Namespace != workload.GetNamespace() || !selects(s, workload))
}

func isCopyable(s *corev1.Service) bool {
	return len(s.Spec.Selector) > 0 && s.Spec.Type != corev1.ServiceTypeExternalName && s.DeletionTimestamp == nil
}

func selects(s *corev1.Service, pod metav1.Object) bool {
	return labels.ValidatedSetSelector(s.Spec.Selector).Matches(labels.Set(pod.GetLabels()))
}

func (c *Controller) sourceOf(copied *corev1.Service) marks.Source {
	source, _ := c.Rules().Owner.Source(copied, translate.ServiceKind)
	return source
}

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	source := c.sources.Get(key)
	copied := c.copies.Get(types.NamespacedName{Namespace: c.Rules().Namespace(key.Namespace), Name: key.Name})
	if copied != nil && c.sourceOf(copied).NamespacedName != key {
		copied = nil
	}
	wanted := source != nil && slices.ContainsFunc(c.Node.Pods.Indexed(forwardedKey(key.Namespace)), func(pod *corev1.Pod) bool { return selects(source, pod) })
	if wanted || copied == nil {
		c.idleSince.Delete(key)
	}
	if !wanted && copied == nil {
		return nil
	}
	if err := c.Node.Health.Problem(); err != nil {
		return err
	}
	if !wanted {
		return c.retire(ctx, key, source, copied)
	}
	err := c.write(ctx, source, copied)
	if f := fault.As(err); f != nil {
		c.Events.Warn(source, f.Reason, "pods on the remote cannot find each other through this Service: "+f.Message)
	}
	if fault.IsTerminal(err) {
		return nil
	}
	return err
}

func (c *Controller) retire(ctx context.Context, key types.NamespacedName, source, copied *corev1.Service) error {
	since, _ := c.idleSince.LoadOrStore(key, time.Now())
	if wait := linger - time.Since(since.(time.Time)); !c.Node.Pods.State(key.Namespace).Synced() || source != nil && wait > 0 {
		c.queue.AddAfter(key, max(wait, time.Second))
		return nil
	}
	if source == nil {
		// If the host still has it, the watch will bring it.
		if live, err := c.Host.Services().Live(ctx, key.Namespace, key.Name); err != nil || live != nil && isCopyable(live) {
			return err
		}
	}
	return c.Remote.Services().Delete(ctx, copied, nil)
}

func (c *Controller) write(ctx context.Context, source, copied *corev1.Service) error {
	if err := cmp.Or(c.Policy.Admits(ctx, source.Namespace), translate.CheckService(source)); err != nil {
		return err
	}
	wanted, remote := c.Rules().Service(source), c.Remote.Services()
	controller, err := c.Anchors.Ensure(ctx, wanted.Namespace, resource)
	if err != nil {
		return err
	}
	wanted.OwnerReferences = []metav1.OwnerReference{controller}
	switch {
	case copied == nil:
		if _, err = remote.Create(ctx, wanted); err == nil && wanted.Namespace != source.Namespace {
			c.Events.Note(source, "Translated", fmt.Sprintf("on remote %q pods find this Service as %s or %[2]s.%s, but not as %[2]s.%[4]s",
				c.Remote.Name, source.Name, wanted.Namespace, source.Namespace))
		}
		if !apierrors.IsAlreadyExists(err) {
			return c.Remote.Fault(err, "creating", resource, wanted.Namespace)
		}
		if holder, err := remote.Live(ctx, wanted.Namespace, wanted.Name); err != nil || holder != nil && c.isCopyOf(holder, source) {
			return err
		}
		return fault.Wait(fault.NameTaken, "another Service is named %q in %q on remote %q", wanted.Name, wanted.Namespace, c.Remote.Name)
	case !c.isCopyOf(copied, source):
		// It was made anew, perhaps with or without an address, which no update can change.
		return c.Remote.Fault(remote.Delete(ctx, copied, nil), "deleting", resource, wanted.Namespace)
	case copied.Annotations[marks.SentAnnotation] != wanted.Annotations[marks.SentAnnotation]:
		wanted.UID, wanted.ResourceVersion, wanted.Finalizers = copied.UID, copied.ResourceVersion, copied.Finalizers
		if _, err = remote.Update(ctx, wanted); !apierrors.IsConflict(err) {
			err = c.Remote.Fault(err, "updating", resource, wanted.Namespace)
		}
	}
	return err
}

func (c *Controller) isCopyOf(copied, source *corev1.Service) bool {
	from, ours := c.Rules().Owner.Source(copied, translate.ServiceKind)
	return ours && from == marks.SourceOf(source)
}
