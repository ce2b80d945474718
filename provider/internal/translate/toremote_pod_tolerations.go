package translate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// defaultTolerationSeconds is how long Kubernetes lets a pod outlast its node unless the pod says otherwise.
const defaultTolerationSeconds = 300

// podTolerations leaves out those that are about the virtual node. The remote has its own defaults for its nodes.
func (r Rules) podTolerations(host *corev1.Pod) []corev1.Toleration {
	return slices.DeleteFunc(slices.Clone(host.Spec.Tolerations), func(t corev1.Toleration) bool {
		isDefault := isDefaultToleration(t, corev1.TaintNodeUnreachable) || isDefaultToleration(t, corev1.TaintNodeNotReady)
		return isDefault || isNodeToleration(t) || r.isRaisedToleration(t, host)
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

// isDefaultToleration reports whether a toleration is the one that Kubernetes' admission adds for a taint.
func isDefaultToleration(t corev1.Toleration, key string) bool {
	hasDefaultSeconds := t.TolerationSeconds != nil && *t.TolerationSeconds == defaultTolerationSeconds
	return t.Key == key && t.Effect == corev1.TaintEffectNoExecute && hasDefaultSeconds
}

// OutlastingFarnode returns the host pod's tolerations with the default one for an unreachable
// node raised to the outage grace, or nil if none needs raising. Adding a second would not delay eviction.
func (r Rules) OutlastingFarnode(host *corev1.Pod) (tolerations []corev1.Toleration, seconds int64) {
	at, seconds := TolerationToRaise(host, r.Config.OutageGrace.Duration), r.graceSeconds()
	if at < 0 {
		return nil, 0
	}
	tolerations = slices.Clone(host.Spec.Tolerations)
	tolerations[at].TolerationSeconds = &seconds
	return tolerations, seconds
}

// TolerationToRaise returns the index of the toleration that would have a pod evicted within the outage grace, or -1.
// One that the pod chose for itself stays.
func TolerationToRaise(host *corev1.Pod, grace time.Duration) int {
	return slices.IndexFunc(host.Spec.Tolerations, func(t corev1.Toleration) bool {
		notChosen := isDefaultToleration(t, corev1.TaintNodeUnreachable) || raisedAtCreation(t, host) || raisedOnRecord(t, host)
		return notChosen && *t.TolerationSeconds < int64(grace.Seconds())
	})
}

// TolerationToRaiseCEL holds for a new pod with a default toleration that TolerationToRaise would pick.
func TolerationToRaiseCEL(grace time.Duration) string {
	const format = `object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue("") == %q && t.?effect.orValue("") == %q && ` +
		`t.?tolerationSeconds.orValue(0) == %d && t.tolerationSeconds < %d)`
	return fmt.Sprintf(format, corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, defaultTolerationSeconds, int64(grace.Seconds()))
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
