package workload

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

type podPass = pass[*corev1.Pod]

// Pods is the lifecycle of the pods that are bound to the node.
type Pods struct {
	controller[*corev1.Pod]
	resources []*Resources
	tracer    *lineage.Tracer
}

// NewPods returns the lifecycle of pods. Its watches last until ctx ends.
func NewPods(ctx context.Context, options Options, resources []*Resources) *Pods {
	k := &Pods{resources: resources, tracer: lineage.NewTracer(options.Host.Metadata)}
	k.controller = controller[*corev1.Pod]{
		Options: options, kind: k, kindName: kinds.PodKind, lifetime: ctx,
		host: options.Host.Pods(), remote: options.Remote.Pods(), hosts: options.Node.Pods,
	}
	anchorName, compactor := options.Rules().Owner.AnchorName(), cluster.NewCompactor()
	// A user's template can put any mark on an operator's pod, but cannot choose its controller.
	k.connect(func(copied *corev1.Pod) bool {
		translate.Slim(copied)
		compactor.Compact(copied)
		controller := metav1.GetControllerOfNoCopy(copied)
		return controller == nil || controller.Name == anchorName || translate.IsGated(copied)
	})
	return k
}

// Run works until ctx ends.
func (k *Pods) Run(ctx context.Context, log logrus.FieldLogger) {
	for _, scope := range k.Remote.Scopes() {
		k.watchRemote(scope)
	}
	k.run(ctx, log.WithField("kind", k.kindName), k.reconcile)
}

// CopyOf returns the recorded copy of a host pod from the cache, or nil.
func (k *Pods) CopyOf(host *corev1.Pod) *corev1.Pod {
	for _, copied := range k.copies.Indexed(cluster.Key(host).String()) {
		if k.hostOf(cluster.Key(copied), copied.UID) != nil && copied.Annotations[marks.HostUIDAnnotation] == string(host.UID) {
			return copied
		}
	}
	return nil
}

// HostOf returns the host pod whose copy a remote pod is, or nil.
func (k *Pods) HostOf(key types.NamespacedName, uid types.UID) *corev1.Pod { return k.hostOf(key, uid) }

func (*Pods) outcome(pod *corev1.Pod) kinds.Outcome { return kinds.PodOutcome(pod) }

func (*Pods) inspect(copied *corev1.Pod) copyFacts {
	grace := copied.DeletionGracePeriodSeconds
	return copyFacts{
		gated: translate.IsGated(copied), interrupted: translate.Interrupted(copied),
		stopped: kinds.PodOutcome(copied) != kinds.Unfinished || grace != nil && *grace == 0,
	}
}

func (k *Pods) ranOn(host *corev1.Pod) string {
	switch {
	case marks.IsShadow(host):
		// No node has this name, so the lifecycle leaves shadows alone.
		return marks.ShadowLabel
	case host.Status.StartTime != nil:
		return k.Config.NodeName
	default:
		return ""
	}
}

func (k *Pods) counts(host *corev1.Pod) bool {
	return placement.OptedIn(translate.LabelsOf(k.Config), host)
}

func (*Pods) started(host *corev1.Pod) bool { return host.Status.Phase == corev1.PodRunning }

func (*Pods) copyNames(source marks.Source) []string {
	return []string{source.Name, source.SpareName()}
}

func (k *Pods) accept(ctx context.Context, host *corev1.Pod) (bool, error) {
	choice, err := k.Policy.Pod(ctx, host)
	if err != nil {
		return false, err
	}
	if !choice.Wanted {
		return false, fault.Wait(fault.NotForwarded,
			"node %q stands for another cluster, and runs only pods that select a farnode.dev label or tolerate %s by its key, and none of a DaemonSet",
			k.Config.NodeName, marks.ProviderTaint)
	}
	for _, r := range k.resources {
		if err := r.refuseChild(ctx, k.tracer, host); err != nil {
			return false, err
		}
	}
	return true, choice.Refusal
}

func (k *Pods) translate(ctx context.Context, host *corev1.Pod) (translate.Copy[*corev1.Pod], error) {
	copied, err := k.adaptingRules(ctx).Pod(host)
	if err == nil {
		k.warnOfHostServices(ctx, host, translate.PodAddresses(host.Namespace, copied.Object))
	}
	return copied, err
}

// claim has nothing to do: the binding is the claim, and the gate makes a second copy harmless.
func (*Pods) claim(*podPass, marks.Record) error { return nil }

func (k *Pods) create(p *podPass, copied *corev1.Pod, anchor metav1.OwnerReference) (*corev1.Pod, error) {
	copied.OwnerReferences = []metav1.OwnerReference{anchor}
	for _, attempt := range []*corev1.Pod{copied, translate.UnderSpareName(copied, marks.SourceOf(p.host))} {
		created, err := k.remote.Create(p.ctx, attempt)
		if err == nil {
			if dropped := translate.DroppedFields(attempt, created); len(dropped) > 0 {
				k.Events.Warn(p.host, "FieldsDropped", fmt.Sprintf("remote %q did not keep %s", k.Remote.Name, strings.Join(dropped, ", ")))
			}
			return created, nil
		}
		if !apierrors.IsAlreadyExists(err) {
			return nil, k.Remote.Fault(err, "creating", "pods", attempt.Namespace)
		}
		holder, err := p.holder(p.ctx, attempt)
		if err != nil || p.isOwn(holder) {
			return holder, err
		}
		if source, ours := k.sourceOf(holder); ours && source.NamespacedName == p.key &&
			(holder.DeletionTimestamp == nil || time.Since(holder.DeletionTimestamp.Time) < predecessorSlack) {
			// A StatefulSet relies on never having two pods of one name at once.
			return nil, fault.Wait(fault.NameTaken, "an earlier pod of this name is still stopping on remote %q", k.Remote.Name)
		}
	}
	return nil, fault.Wait(fault.NameTaken, "other pods hold both names that the copy could have in %q on remote %q", copied.Namespace, k.Remote.Name)
}

// predecessorSlack is how long past its grace period an earlier pod of the same name is waited for.
const predecessorSlack = 10 * time.Second

func (k *Pods) alongWithRecord(host *corev1.Pod, patch *recordPatch, record *marks.Record) {
	if tolerations, seconds := k.Rules().OutlastingFarnode(host); tolerations != nil {
		patch.Spec.Tolerations, record.Grace = tolerations, seconds
	}
}

func (k *Pods) start(p *podPass) error {
	patch, err := translate.Ungate(p.copy)
	if err != nil {
		return err
	}
	return waitOnly(k.patch(p, patch))
}

func (k *Pods) patch(p *podPass, patches ...translate.PodPatch) error {
	for _, patch := range patches {
		patched, err := k.remote.Patch(p.ctx, p.copy, types.StrategicMergePatchType, patch.Data, patch.Subresources...)
		if apierrors.IsNotFound(err) && len(patch.Subresources) == 0 {
			k.queue.AddRateLimited(p.key)
			return errLater
		}
		if err != nil {
			return k.Remote.Fault(err, "patching", strings.Join(append([]string{"pods"}, patch.Subresources...), "/"), p.copy.Namespace)
		}
		p.copy = k.copies.Observe(patched)
	}
	return nil
}

func (k *Pods) mirror(p *podPass) error {
	// All there is to write is that the pod is scheduled, and the kubelet's first status will say that too.
	if translate.HasNoNews(p.copy) && p.justStarted() {
		return nil
	}
	copied, err := p.adjusted(translate.PodObject, func(status map[string]any) (*corev1.Pod, error) {
		typed, err := merge.Strictly[corev1.PodStatus](status)
		if err != nil {
			return nil, err
		}
		return &corev1.Pod{ObjectMeta: p.copy.ObjectMeta, Spec: p.copy.Spec, Status: *typed}, nil
	})
	if copied == nil {
		return err
	}
	next, manager := k.Rules().Mirrored(p.host, copied), marks.MirrorManager(k.Config.NodeName)
	err = p.writeStatus(next, manager)
	if !apierrors.IsInvalid(err) {
		return err
	}
	// The host rejects some detail. The phase must arrive all the same.
	k.Events.Warn(p.host, "StatusIncomplete", "only the phase of the copy is shown: "+fault.As(err).Message)
	bare := p.host.DeepCopy()
	bare.Status.Phase, bare.Status.Reason, bare.Status.Message = next.Status.Phase, next.Status.Reason, next.Status.Message
	return p.writeStatus(bare, manager)
}

func (k *Pods) send(p *podPass) error {
	rules := k.adaptingRules(p.ctx)
	if kinds.PodOutcome(p.copy) != kinds.Unfinished || rules.PodIsCurrent(p.host, p.copy) {
		return nil
	}
	var errs []error
	for _, change := range rules.PodChanges() {
		patches, err := change(p.host, p.copy)
		if len(patches) > 0 && err == nil {
			err = p.once(string(patches[0].Data), func() error { return k.patch(p, patches...) })
		}
		if fault.IsTerminal(err) {
			err = p.once(err.Error(), func() error { return err })
		}
		errs = append(errs, err)
	}
	for _, added := range translate.NewEphemeralContainers(p.host, p.copy) {
		errs = append(errs, p.once("ephemeral "+added.Name, func() error {
			change, err := rules.EphemeralContainer(p.host, p.copy, added)
			if err == nil {
				err = p.need(change.Needs)
			}
			if err != nil {
				return err
			}
			return k.patch(p, change.Object)
		}))
	}
	return cmp.Or(errs...)
}

func (*Pods) needsStatus(*corev1.Pod, *fault.Fault) bool { return false }

func (*Pods) sameStatus(a, b *corev1.Pod) bool { return translate.SamePodStatus(a, b) }

func (*Pods) waiting(host *corev1.Pod, f *fault.Fault) *corev1.Pod {
	return translate.WaitingPod(host, string(f.Reason), f.Message)
}

// failed spares the pods of a Deployment or StatefulSet, whose controller would replace each at once, without end.
func (*Pods) failed(host *corev1.Pod, f *fault.Fault) *corev1.Pod {
	if host.Spec.RestartPolicy == corev1.RestartPolicyAlways && metav1.GetControllerOfNoCopy(host) != nil {
		return nil
	}
	return translate.FailedPod(host, string(f.Reason), f.Message, time.Now())
}

func (*Pods) lose(p *podPass, message string) error {
	return p.writeStatus(translate.LostPod(p.host, message, time.Now()), marks.Manager)
}

func (*Pods) outlives() bool { return false }

func (k *Pods) isOver(host *corev1.Pod) bool { return k.outcome(host) != kinds.Unfinished }

// finish does what a kubelet does. Whoever holds a finalizer, as a Job's controller does, waits for a final phase.
func (k *Pods) finish(p *podPass) error {
	if len(p.host.Finalizers) > 0 && kinds.PodOutcome(p.host) == kinds.Unfinished {
		if err := p.writeStatus(translate.FailedPod(p.host, "", "the pod was deleted before it ended", time.Now()), marks.Manager); err != nil {
			return err
		}
	}
	if grace := p.host.DeletionGracePeriodSeconds; grace != nil && *grace == 0 && !p.halfDeleted(p.host) {
		return nil
	}
	return hostFault("delete it from", k.host.Delete(p.ctx, p.host, new(int64(0))))
}
