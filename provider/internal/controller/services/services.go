// Package services copies the host's Services that select forwarded pods, so that those pods find
// each other on the remote by the names that they would use on the host. The ExternalName Services of their namespaces follow them too.
package services

import (
	"context"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/anchor"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	resource = "services"
	// idleTimeout keeps a copy, and so its address, while its pods are being replaced.
	idleTimeout = 30 * time.Second
)

// Options configure a Controller.
type Options struct {
	Rules   func() translate.Rules
	Policy  *placement.Policy
	Host    *cluster.Host
	Remote  *cluster.Remote
	Health  *node.Health
	Anchors *anchor.Anchors
	Events  *events.Recorder
	// HostPods are the host's pods on the node, indexed by IndexKeys.
	HostPods *cluster.Cache[*corev1.Pod]
}

// Controller keeps the copies of Services. Its keys are those of the host's.
type Controller struct {
	options         Options
	sources, copies *cluster.Cache[*corev1.Service]
	queue           queue.Queue[types.NamespacedName]
	// idleSince holds a time.Time for each copy whose Service selects no pod here.
	idleSince sync.Map
}

// IndexKeys are what the Controller needs the cache of the node's pods to index a pod by.
func IndexKeys(pod *corev1.Pod) []string {
	switch {
	case kinds.PodOutcome(pod) != kinds.Unfinished:
		return nil
	case marks.IsShadow(pod):
		return []string{shadowsKey(pod.Namespace)}
	case pod.Annotations[marks.RecordAnnotation] != "":
		return []string{forwardedKey(pod.Namespace)}
	default:
		return nil
	}
}

func shadowsKey(namespace string) string { return "shadows:" + namespace }

func forwardedKey(namespace string) string { return "forwarded:" + namespace }

// New returns a Controller whose watches last until ctx ends.
func New(ctx context.Context, options Options) *Controller {
	c := &Controller{options: options, queue: queue.New(queue.ByNamespace)}
	owner := c.options.Rules().Owner
	c.sources = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: c.options.Host.Services().Source, LongWatch: true,
		Transform: func(s *corev1.Service) bool {
			copyable := isCopyable(s)
			s.ManagedFields, s.Annotations = nil, nil
			return copyable
		},
		Index: func(s *corev1.Service) []string { return []string{s.Namespace} },
	})
	c.copies = cluster.NewCache(cluster.CacheOptions[*corev1.Service]{
		Source: c.options.Remote.Services().Source, Labels: owner.Labels(translate.ServiceKind).String(), LongWatch: true,
		Transform: func(s *corev1.Service) bool {
			s.ManagedFields = nil
			_, ours := owner.Workload(s, translate.ServiceKind)
			return ours
		},
		Index: func(s *corev1.Service) []string { return []string{c.sourceOf(s).Namespace} },
	})
	c.sources.OnChange(func(s *corev1.Service, _ bool) { c.queue.Add(cluster.Key(s)) })
	c.copies.OnChange(func(s *corev1.Service, _ bool) { c.queue.Add(c.sourceOf(s).NamespacedName) })
	c.options.HostPods.OnChange(func(pod *corev1.Pod, _ bool) {
		for _, s := range c.sources.Indexed(pod.Namespace) {
			if selects(s, pod) {
				c.queue.Add(cluster.Key(s))
			}
		}
		// The pod may have left one of these through a change of its labels.
		for _, s := range c.copies.Indexed(pod.Namespace) {
			c.queue.AddAfter(c.sourceOf(s).NamespacedName, idleTimeout)
		}
	})
	c.options.Anchors.OnChange(func(a *corev1.ConfigMap, gone bool) {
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
		if live, _ := c.options.Host.Services().Live(ctx, key.Namespace, key.Name); live != nil && isCopyable(live) {
			s = live
		}
	}
	if s == nil {
		return false
	}
	return s.Namespace != workload.GetNamespace() || !selects(s, workload)
}

func isCopyable(s *corev1.Service) bool {
	if s.DeletionTimestamp != nil {
		return false
	}
	if isExternal(s) {
		_, labelled := s.Labels[marks.NeverLeave]
		_, annotated := s.Annotations[marks.NeverLeave]
		return !labelled && !annotated
	}
	return len(s.Spec.Selector) > 0
}

func isExternal(s *corev1.Service) bool { return s.Spec.Type == corev1.ServiceTypeExternalName }

// selects reports whether a Service follows a pod of its namespace. Any pod may look an ExternalName up.
func selects(s *corev1.Service, pod metav1.Object) bool {
	return isExternal(s) || labels.ValidatedSetSelector(s.Spec.Selector).Matches(labels.Set(pod.GetLabels()))
}

func (c *Controller) sourceOf(copied *corev1.Service) marks.Source {
	source, _ := c.options.Rules().Owner.Source(copied, translate.ServiceKind)
	return source
}
