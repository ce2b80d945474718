package events

import (
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"github.com/farnode/farnode/provider/internal/fault"
)

func TestTheSameEventIsRepeatedOnlyAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := record.NewFakeRecorder(10)
		r := newRecorder(sink, nil)
		for i, step := range []struct {
			after    time.Duration
			object   types.UID
			message  string
			recorded int
		}{
			{0, "a", "full", 1},
			{repeatAfter - time.Second, "a", "full", 1},
			{0, "a", "fuller", 2},
			{0, "b", "full", 3},
			{time.Second, "a", "full", 4},
		} {
			time.Sleep(step.after)
			r.Note(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: step.object}}, fault.QuotaFull, step.message)
			if got := len(sink.Events); got != step.recorded {
				t.Errorf("step %d: %d events are recorded, want %d", i, got, step.recorded)
			}
		}
	})
}

func TestAWarningThatWasTakenBackIsNewsAgain(t *testing.T) {
	sink, pod := record.NewFakeRecorder(10), &corev1.Pod{}
	log, _ := logtest.NewNullLogger()
	r := newRecorder(sink, log)
	for round := 1; round <= 2; round++ {
		r.Warn(pod, "ChangeRefused", "no")
		r.Warn(pod, "ChangeRefused", "no")
		r.TakeBack(pod, "ChangeRefused", "ChangeSettled", "over")
		if got := len(sink.Events); got != 2*round {
			t.Errorf("after round %d, %d events are recorded, want %d", round, got, 2*round)
		}
	}
}
