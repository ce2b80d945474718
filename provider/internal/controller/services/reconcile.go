package services

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (c *Controller) reconcile(ctx context.Context, key types.NamespacedName) error {
	source := c.sources.Get(key)
	copied := c.copies.Get(types.NamespacedName{Namespace: c.options.Rules().Namespace(key.Namespace), Name: key.Name})
	if copied != nil && c.sourceOf(copied).NamespacedName != key {
		copied = nil
	}
	wanted := c.isWanted(source)
	if wanted && isExternal(source) && translate.CheckService(source) != nil {
		if !c.options.Rules().Config.Network.Lists(key) {
			c.options.Events.Warn(source, "NotReachable", translate.CheckService(source).Error())
		}
		wanted = false
	}
	if wanted || copied == nil {
		c.idleSince.Delete(key)
	}
	if !wanted && copied == nil {
		return nil
	}
	if err := c.options.Health.Problem(); err != nil {
		return err
	}
	if !wanted {
		return c.retire(ctx, key, source, copied)
	}
	err := c.write(ctx, source, copied)
	if f := fault.As(err); f != nil {
		c.options.Events.Warn(source, f.Reason, "pods on the remote cannot find each other through this Service: "+f.Message)
	}
	if fault.IsTerminal(err) {
		return nil
	}
	return err
}

func (c *Controller) isWanted(source *corev1.Service) bool {
	pods := c.options.HostPods
	switch {
	case source == nil:
		return false
	case isExternal(source):
		return pods.Count(forwardedKey(source.Namespace))+pods.Count(shadowsKey(source.Namespace)) > 0
	default:
		return selectsAny(source, pods.Indexed(forwardedKey(source.Namespace)))
	}
}

// selectsAny reports whether a host Service needs a copy for these forwarded pods of its namespace.
func selectsAny(source *corev1.Service, forwarded []*corev1.Pod) bool {
	return slices.ContainsFunc(forwarded, func(pod *corev1.Pod) bool { return selects(source, pod) })
}

// retireDelay returns how long a copy that nothing wants stays all the same.
func retireDelay(idle time.Duration, sourceExists, podsKnown bool) time.Duration {
	stays := sourceExists && idle < idleTimeout
	if stays || !podsKnown {
		return max(idleTimeout-idle, time.Second)
	}
	return 0
}

func (c *Controller) retire(ctx context.Context, key types.NamespacedName, source, copied *corev1.Service) error {
	since, _ := c.idleSince.LoadOrStore(key, time.Now())
	if delay := retireDelay(time.Since(since.(time.Time)), source != nil, c.options.HostPods.State(key.Namespace).Synced()); delay > 0 {
		c.queue.AddAfter(key, delay)
		return nil
	}
	if source == nil {
		live, err := c.options.Host.Services().Live(ctx, key.Namespace, key.Name)
		if err != nil {
			return err
		}
		if live != nil && isCopyable(live) {
			// The watch will bring it.
			return nil
		}
	}
	return c.options.Remote.Services().Delete(ctx, copied, nil)
}

func (c *Controller) write(ctx context.Context, source, copied *corev1.Service) error {
	if err := cmp.Or(c.options.Policy.Admits(ctx, source.Namespace), translate.CheckService(source)); err != nil {
		return err
	}
	wanted, remote := c.options.Rules().Service(source), c.options.Remote
	controller, err := c.options.Anchors.Ensure(ctx, wanted.Namespace, resource)
	if err != nil {
		return err
	}
	wanted.OwnerReferences = []metav1.OwnerReference{controller}
	switch {
	case copied == nil:
		return c.create(ctx, source, wanted)
	case !c.isCopyOf(copied, source):
		// It was made anew, perhaps with or without an address, which no update can change.
		return remote.Fault(remote.Services().Delete(ctx, copied, nil), "deleting", resource, wanted.Namespace)
	case copied.Annotations[marks.SentAnnotation] == wanted.Annotations[marks.SentAnnotation]:
		return nil
	}
	wanted.UID, wanted.ResourceVersion, wanted.Finalizers = copied.UID, copied.ResourceVersion, copied.Finalizers
	_, err = remote.Services().Update(ctx, wanted)
	if apierrors.IsConflict(err) {
		return err
	}
	return remote.Fault(err, "updating", resource, wanted.Namespace)
}

func (c *Controller) create(ctx context.Context, source, wanted *corev1.Service) error {
	remote := c.options.Remote
	_, err := remote.Services().Create(ctx, wanted)
	if err == nil && wanted.Namespace != source.Namespace {
		c.options.Events.Note(source, "Translated", fmt.Sprintf("on remote %q pods find this Service as %s or %[2]s.%s, but not as %[2]s.%[4]s",
			remote.Name, source.Name, wanted.Namespace, source.Namespace))
	}
	if !apierrors.IsAlreadyExists(err) {
		return remote.Fault(err, "creating", resource, wanted.Namespace)
	}
	holder, err := remote.Services().Live(ctx, wanted.Namespace, wanted.Name)
	if err != nil {
		return err
	}
	if holder != nil && c.isCopyOf(holder, source) {
		return nil
	}
	return fault.Wait(fault.NameTaken, "another Service is named %q in %q on remote %q", wanted.Name, wanted.Namespace, remote.Name)
}

func (c *Controller) isCopyOf(copied, source *corev1.Service) bool {
	from, ours := c.options.Rules().Owner.Source(copied, translate.ServiceKind)
	return ours && from == marks.SourceOf(source)
}
