package translate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// podTolerations leaves out those that are about the virtual node. The remote has its own defaults for its nodes.
func (r Rules) podTolerations(host *corev1.Pod) []corev1.Toleration {
	defaults := r.defaultTolerations(host)
	return slices.DeleteFunc(slices.Clone(host.Spec.Tolerations), func(t corev1.Toleration) bool {
		return defaults.include(t) || isNodeToleration(t) || r.isRaisedToleration(t, host)
	})
}

// isRaisedToleration reports whether farnode raised a toleration, under this config or another.
func (r Rules) isRaisedToleration(t corev1.Toleration, host *corev1.Pod) bool {
	if t.Key != corev1.TaintNodeUnreachable || t.TolerationSeconds == nil {
		return false
	}
	return *t.TolerationSeconds == r.graceSeconds() || raisedOnRecord(t, host) || raisedAtCreation(t, host)
}

// raisedOnRecord reports whether a toleration was raised along with the record, perhaps by a member that has handed the pod back.
func raisedOnRecord(t corev1.Toleration, host *corev1.Pod) bool {
	if t.Key != corev1.TaintNodeUnreachable || t.TolerationSeconds == nil || *t.TolerationSeconds == 0 {
		return false
	}
	return *t.TolerationSeconds == marks.RecordOf(host).Grace
}

// raisedAtCreation reports whether a webhook raised a toleration. That may have been another member of the pool's.
func raisedAtCreation(t corev1.Toleration, host *corev1.Pod) bool {
	if t.Key != corev1.TaintNodeUnreachable || t.TolerationSeconds == nil {
		return false
	}
	return host.Annotations[marks.OutageGraceAnnotation] == strconv.FormatInt(*t.TolerationSeconds, 10)
}

func (r Rules) graceSeconds() int64 { return int64(r.Config.OutageGrace.Seconds()) }

// OutlastingFarnode returns the host pod's tolerations with the default one for an unreachable
// node raised to the outage grace, or nil if none needs raising. Adding a second would not delay eviction.
func (r Rules) OutlastingFarnode(host *corev1.Pod) (tolerations []corev1.Toleration, seconds int64) {
	defaults, seconds := r.defaultTolerations(host), r.graceSeconds()
	tolerations = slices.Clone(host.Spec.Tolerations)
	if at := TolerationToRaise(host, defaults, r.Config.OutageGrace.Duration); at >= 0 {
		tolerations[at].TolerationSeconds = &seconds
		return tolerations, seconds
	}
	// A host that gives none would evict the pod at once. farnode may add one only to a pod on its node.
	if defaults.Unreachable != noToleration || host.Spec.NodeName != r.Config.NodeName || slices.ContainsFunc(tolerations, coversUnreachable) {
		return nil, 0
	}
	return append(tolerations, corev1.Toleration{
		Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds,
	}), seconds
}

func coversUnreachable(t corev1.Toleration) bool {
	coversKey := t.Key == "" || t.Key == corev1.TaintNodeUnreachable
	return coversKey && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute)
}

// TolerationToRaise returns the index of the toleration that would have a pod evicted within the outage grace, or -1.
// One that the pod chose for itself stays.
func TolerationToRaise(host *corev1.Pod, defaults DefaultTolerations, grace time.Duration) int {
	return slices.IndexFunc(host.Spec.Tolerations, func(t corev1.Toleration) bool {
		isDefault := t.Key == corev1.TaintNodeUnreachable && defaults.include(t)
		notChosen := isDefault || raisedAtCreation(t, host) || raisedOnRecord(t, host)
		return notChosen && *t.TolerationSeconds < int64(grace.Seconds())
	})
}

// TolerationToRaiseCEL holds for a new pod with a default toleration that TolerationToRaise would pick.
func TolerationToRaiseCEL(defaults DefaultTolerations, grace time.Duration) string {
	const format = `object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue("") == %q && t.?effect.orValue("") == %q && ` +
		`has(t.tolerationSeconds) && t.tolerationSeconds == %d && t.tolerationSeconds < %d)`
	return fmt.Sprintf(format, corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, defaults.Unreachable, int64(grace.Seconds()))
}

func isNodeToleration(t corev1.Toleration) bool {
	return t.Key == marks.ProviderTaint || marks.Ours(t.Key)
}

// mergeTolerations follows the API: a toleration can be added or have its seconds changed, but not be removed.
func mergeTolerations(remote, host []corev1.Toleration) []corev1.Toleration {
	merged := slices.Clone(remote)
	for _, t := range host {
		if at := slices.IndexFunc(merged, func(m corev1.Toleration) bool { return m.MatchToleration(&t) }); at >= 0 {
			merged[at] = t
		} else {
			merged = append(merged, t)
		}
	}
	return merged
}
