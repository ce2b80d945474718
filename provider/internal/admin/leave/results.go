package leave

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// whileItChanges outlasts a copy whose status is being written.
var whileItChanges = wait.Backoff{Duration: 50 * time.Millisecond, Jitter: 1, Steps: 20}

// foundCopy is a workload's copy, with the client that could read it.
type foundCopy struct {
	*unstructured.Unstructured
	remote *cluster.Remote
	// pod is the same object, if it is a pod.
	pod *corev1.Pod
	// hasResult is false for a copy that was deleted before it ended, whose status says nothing of the work.
	hasResult bool
}

// judge sets pod and hasResult, from the same evidence as a running farnode has.
func (c *foundCopy) judge(ctx context.Context, d *kinds.Definition) error {
	if d == kinds.PlainPod {
		return c.judgePod(ctx)
	}
	outcome := d.Outcome(c.Unstructured)
	interruption := translate.ResourceInterruption(c, outcome)
	c.hasResult = outcome != kinds.Unfinished && !interruption.Seems()
	if interruption.IsSure() {
		return nil
	}
	interrupted, err := c.remote.DeletedUnfinished(ctx, d, c.Unstructured, interruption.Seems())
	c.hasResult = !interrupted
	return err
}

func (c *foundCopy) judgePod(ctx context.Context) error {
	c.pod = &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(c.Object, c.pod); err != nil {
		return err
	}
	interruption := translate.PodInterruption(c.pod)
	c.hasResult = kinds.PodOutcome(c.pod) != kinds.Unfinished && !interruption.Seems()
	if interruption.IsSure() {
		return nil
	}
	events, err := c.remote.EventsAbout(ctx, c.pod.Namespace, kinds.PodKind, c.pod.Name)
	c.hasResult = !translate.KubeletStopped(c.pod, events)
	return err
}

func (l *Leave) rules() translate.Rules {
	return translate.Rules{Config: &l.Config, Owner: l.Owner, Former: l.inUse.Namespaces}
}

// collect puts on the host each result that only the remote has, and deletes the copies that it has read.
// Not even --force goes on past a copy that another attempt may be able to read.
func (l *Leave) collect(ctx context.Context, a access, work inventory.Work) error {
	for _, w := range work.Workloads {
		if !w.Taken {
			continue
		}
		err := retry.RetryOnConflict(whileItChanges, func() error { return l.settle(ctx, a, w) })
		if err != nil && w.Unfinished() {
			return fmt.Errorf("fetching the result of %s: %w; farnode is stopped: run this again, or delete that workload to give it up", w, err)
		}
	}
	return nil
}

// settle deletes a copy only as it was read, so that an end in between is not lost.
func (l *Leave) settle(ctx context.Context, a access, w inventory.Workload) error {
	copied, err := l.findCopy(ctx, a, w)
	if copied == nil || err != nil {
		return err
	}
	if w.Unfinished() && copied.hasResult {
		if err := l.mirror(ctx, w, copied); err != nil {
			return err
		}
	}
	err = deleteCopy(ctx, copied.remote.Metadata.Resource(w.Definition.Resource.GVR()).Namespace(copied.GetNamespace()), copied)
	// The sweep sees to one whose finalizers have changed.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
		return err
	}
	l.cutShort[w.String()] = !copied.hasResult
	return nil
}

// findCopy returns nil if there is none, or if nobody may read it.
func (l *Leave) findCopy(ctx context.Context, a access, w inventory.Workload) (*foundCopy, error) {
	for _, remote := range []*cluster.Remote{a.farnode, a.user} {
		if remote == nil {
			continue
		}
		if copied, err := l.readCopy(ctx, remote, w); !apierrors.IsForbidden(err) {
			return copied, err
		}
	}
	return nil, nil
}

func (l *Leave) readCopy(ctx context.Context, remote *cluster.Remote, w inventory.Workload) (*foundCopy, error) {
	namespace := cmp.Or(w.Record.RemoteNamespace(), l.rules().Namespace(w.Namespace))
	for _, name := range []string{w.Name, w.Source().SpareName()} {
		object, err := remote.Custom(w.Definition.Resource.GVR()).Live(ctx, namespace, name)
		if err != nil {
			return nil, err
		}
		if object == nil || !isCopyOf(l.Owner, w, object) {
			continue
		}
		copied := &foundCopy{Unstructured: object, remote: remote}
		return copied, copied.judge(ctx, w.Definition)
	}
	return nil, nil
}

func isCopyOf(owner marks.Owner, w inventory.Workload, object metav1.Object) bool {
	made := owner.MadeFor(object, w.Definition.Resource.Kind, w.Source(), w.Record.Copy.UID)
	return made && w.Record.Admits(object.GetUID())
}

// mirror never replaces an end that the host has.
func (l *Leave) mirror(ctx context.Context, w inventory.Workload, copied *foundCopy) error {
	privateID, err := l.Host.PrivateID(ctx)
	if err != nil {
		return err
	}
	rules, manager := l.rules(), marks.MirrorManager(l.Owner.Node)
	rules.SealKey = translate.SealKey(privateID)
	if w.Pod != nil {
		return l.mirrorPod(ctx, rules, w, copied.pod, manager)
	}
	api := l.Host.Custom(w.Definition.Resource.GVR())
	host, err := api.Live(ctx, w.Namespace, w.Name)
	if host == nil || host.GetUID() != w.Source().UID || w.Definition.Outcome(host) != kinds.Unfinished {
		return err
	}
	status, _ := rules.ResourceStatus(w.Definition, host, copied.Unstructured)
	_, err = api.UpdateStatus(ctx, translate.WithStatus(host, status), manager)
	return err
}

func (l *Leave) mirrorPod(ctx context.Context, rules translate.Rules, w inventory.Workload, copied *corev1.Pod, manager string) error {
	host, err := l.Host.Pods().Live(ctx, w.Namespace, w.Name)
	if host == nil || host.UID != w.Source().UID || kinds.PodOutcome(host) != kinds.Unfinished {
		return err
	}
	next := rules.Mirrored(host, copied)
	if _, err = l.Host.Pods().UpdateStatus(ctx, next, manager); apierrors.IsInvalid(err) {
		// The host rejects some detail, so it gets the outcome alone.
		host.Status.Phase, host.Status.Reason, host.Status.Message = next.Status.Phase, next.Status.Reason, next.Status.Message
		_, err = l.Host.Pods().UpdateStatus(ctx, host, manager)
	}
	return err
}
