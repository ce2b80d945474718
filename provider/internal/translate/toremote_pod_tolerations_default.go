package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

// DefaultTolerations are the seconds for which the host lets a pod outlast its node, unless the pod says otherwise.
type DefaultTolerations struct {
	// NotReady and Unreachable are noToleration if the host gives none that ends.
	NotReady, Unreachable int64
	// Guessed says that the host has not told.
	Guessed bool
}

const noToleration = -1

// GuessedTolerations returns those of an API server that has no flag for them.
func GuessedTolerations() DefaultTolerations {
	return DefaultTolerations{NotReady: 300, Unreachable: 300, Guessed: true}
}

// TolerationTrial returns the pod whose dry run shows the defaults. With a shadow's scheduler, no farnode's webhook routes or changes it.
func TolerationTrial(namespace, image string) *corev1.Pod {
	bare := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}}
	pod := dryRunPod(metav1.ObjectMeta{Namespace: namespace, GenerateName: "farnode-tolerations-"}, &bare)
	pod.Spec.SchedulerName = marks.ShadowScheduler
	return pod
}

// TolerationsGiven reads the answer to a TolerationTrial.
func TolerationsGiven(admitted *corev1.Pod) DefaultTolerations {
	seconds := func(key string) int64 {
		for _, t := range admitted.Spec.Tolerations {
			if t.Key == key && endsEviction(t) {
				return max(*t.TolerationSeconds, 0)
			}
		}
		return noToleration
	}
	return DefaultTolerations{NotReady: seconds(corev1.TaintNodeNotReady), Unreachable: seconds(corev1.TaintNodeUnreachable)}
}

// endsEviction reports whether a toleration puts off, for a time, the eviction from a node that is not ready or is unreachable.
func endsEviction(t corev1.Toleration) bool {
	isForFailedNode := t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	return isForFailedNode && t.Effect == corev1.TaintEffectNoExecute && t.TolerationSeconds != nil
}

// include reports whether a toleration is one of them.
func (d DefaultTolerations) include(t corev1.Toleration) bool {
	seconds := d.Unreachable
	if t.Key == corev1.TaintNodeNotReady {
		seconds = d.NotReady
	}
	return endsEviction(t) && seconds != noToleration && *t.TolerationSeconds == seconds
}

// Explain reports whether each of a pod's tolerations for a failed node is a default, or is one that farnode has raised.
func (d DefaultTolerations) Explain(host *corev1.Pod) bool {
	return !slices.ContainsFunc(host.Spec.Tolerations, func(t corev1.Toleration) bool {
		return endsEviction(t) && !d.include(t) && !raisedAtCreation(t, host) && !raisedOnRecord(t, host)
	})
}

func (r Rules) defaultTolerations(host *corev1.Pod) DefaultTolerations {
	if r.DefaultTolerations == nil {
		guessed := GuessedTolerations()
		guessed.Guessed = false // Where no host is asked, there is no refusal to tell of.
		return guessed
	}
	return r.DefaultTolerations(host)
}

func (r Rules) noteGuessedTolerations(s *submission, host *corev1.Pod) {
	if d := r.defaultTolerations(host); d.Guessed && !d.Explain(host) {
		s.note("its tolerations for a failed node count as its own choice, as the host refuses the dry run of a pod that would show its defaults")
	}
}
