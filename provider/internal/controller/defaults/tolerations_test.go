package defaults

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestTheHostIsAskedOnlyWhenAnAnswerCouldMatter(t *testing.T) {
	pod := func(seconds int64, record marks.Record) *corev1.Pod {
		p := &corev1.Pod{}
		p.Annotations = map[string]string{marks.RecordAnnotation: record.String()}
		p.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: &seconds}}
		return p
	}
	known, runs := translate.DefaultTolerations{NotReady: 20, Unreachable: 40}, marks.Record{Copy: marks.Copy{UID: "copy"}}
	now, longAgo := time.Now(), time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		last trial
		pod  *corev1.Pod
		want bool
	}{
		"there is no answer":               {trial{answer: translate.GuessedTolerations()}, pod(300, marks.Record{}), true},
		"it has only just refused":         {trial{translate.GuessedTolerations(), now}, pod(300, marks.Record{}), false},
		"the pod has the default":          {trial{answer: known}, pod(40, marks.Record{}), false},
		"or one that was raised":           {trial{answer: known}, pod(3600, marks.Record{Grace: 3600}), false},
		"a new pod has another":            {trial{known, longAgo}, pod(50, marks.Record{}), true},
		"a running pod has another":        {trial{known, longAgo}, pod(50, runs), false},
		"and its namespace is a first one": {trial{answer: known}, pod(50, runs), true},
	} {
		if got := c.last.isDue(c.pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
