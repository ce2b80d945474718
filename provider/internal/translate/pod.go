package translate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// defaultTolerationSeconds is how long Kubernetes lets a pod outlast its node unless the pod says otherwise.
const defaultTolerationSeconds = 300

// Pod returns the copy of a host pod, behind its scheduling gate.
func (r Rules) Pod(host *corev1.Pod) (Copy[*corev1.Pod], error) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: host.Name, Namespace: r.Namespace(host.Namespace),
			Labels: without(host.Labels, isHostKey), Annotations: podAnnotations(host),
		},
		Spec: *host.Spec.DeepCopy(),
	}
	spec := &pod.Spec
	if admitted := !host.CreationTimestamp.IsZero(); admitted && spec.AutomountServiceAccountToken == nil && !hasTokenVolume(spec) {
		// The host's service account declines a token, and the remote's would not know.
		spec.AutomountServiceAccountToken = new(false)
	}
	stripIdentity(spec)
	LabelsOf(r.Config).strip(spec)
	dropMergedLabelKeys(spec)
	eachFieldRef(spec, pointAtHost)
	spec.Tolerations = r.podTolerations(host)
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, defaultAccount)
	spec.DeprecatedServiceAccount, spec.NodeName = "", ""
	// Admission derives these from classes, and rejects values that differ from the remote's.
	spec.Priority, spec.PreemptionPolicy, spec.Overhead = nil, nil, nil
	// The host's controllers answer these, on the host pod.
	spec.ReadinessGates, spec.EvictionResponders = nil, nil
	// A pod cannot be created with these. They follow as a change.
	spec.EphemeralContainers = nil
	spec.SchedulingGates = nil

	needs, notes, err := r.rename(host.Namespace, func(n *names) { n.podSpec(spec) })
	if err == nil {
		pod, err = r.adaptPod(host, pod)
	}
	if err == nil {
		pod.Annotations[marks.SentAnnotation], err = encodeSent(r.podState(host))
	}
	if err != nil {
		return Copy[*corev1.Pod]{}, err
	}
	pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: marks.Gate})
	r.stamp(pod, kinds.PodKind, host)
	return Copy[*corev1.Pod]{Object: pod, Needs: needs, Notes: notes}, nil
}

func (r Rules) stamp(copied metav1.Object, kind string, host metav1.Object) {
	r.Owner.Stamp(copied, kind, marks.SourceOf(host))
	if r.Config.Remote.Finalizer {
		copied.SetFinalizers([]string{marks.Finalizer})
	}
}

// UnderSpareName returns a pod's copy for when its name is taken. Its hostname stays.
func UnderSpareName(copied *corev1.Pod, source marks.Source) *corev1.Pod {
	spare := copied.DeepCopy()
	spare.Name = source.SpareName()
	if spare.Spec.Hostname == "" {
		hostname := source.Name[:min(len(source.Name), validation.DNS1123LabelMaxLength)]
		spare.Spec.Hostname = strings.TrimRight(strings.ReplaceAll(hostname, ".", "-"), "-")
	}
	return spare
}

// IsGated reports whether a pod's copy has never been free to run.
func IsGated(copied *corev1.Pod) bool {
	return slices.Contains(copied.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: marks.Gate})
}

// podTolerations leaves out how long the pod outlasts the virtual node: the remote has its own default for its nodes.
func (r Rules) podTolerations(host *corev1.Pod) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(host.Spec.Tolerations), func(t corev1.Toleration) bool {
		raised := t.Key == corev1.TaintNodeUnreachable && t.TolerationSeconds != nil &&
			(*t.TolerationSeconds == r.graceSeconds() || *t.TolerationSeconds == marks.RecordOf(host).Grace)
		return isNodeToleration(t) || raised || isDefaultToleration(t, corev1.TaintNodeUnreachable) || isDefaultToleration(t, corev1.TaintNodeNotReady)
	})
}

func (r Rules) graceSeconds() int64 { return int64(r.Config.OutageGrace.Seconds()) }

func isDefaultToleration(t corev1.Toleration, key string) bool {
	return t.Key == key && t.Effect == corev1.TaintEffectNoExecute && t.TolerationSeconds != nil && *t.TolerationSeconds == defaultTolerationSeconds
}

// OutlastingFarnode returns the host pod's tolerations with the default one for an unreachable
// node raised to the outage grace, or nil if none needs raising. Adding a second would not delay eviction.
func (r Rules) OutlastingFarnode(host *corev1.Pod) (tolerations []corev1.Toleration, seconds int64) {
	at := slices.IndexFunc(host.Spec.Tolerations, func(t corev1.Toleration) bool { return isDefaultToleration(t, corev1.TaintNodeUnreachable) })
	if seconds = r.graceSeconds(); at < 0 || seconds <= defaultTolerationSeconds {
		return nil, 0
	}
	tolerations = slices.Clone(host.Spec.Tolerations)
	tolerations[at].TolerationSeconds = &seconds
	return tolerations, seconds
}
