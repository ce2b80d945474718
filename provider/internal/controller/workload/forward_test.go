package workload

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func TestANodeAnswersOnlyForAJobThatIsItsToRefuse(t *testing.T) {
	wanted, refusal := placement.Choice{Wanted: true}, fault.Refuse("no")
	split := placement.Choice{Wanted: true, Exclusive: true, Split: true, Refusal: refusal}
	for name, c := range map[string]struct {
		choice placement.Choice
		host   hostFacts
		queue  queueFacts
		ours   bool
		reason fault.Reason
	}{
		"it selects the node":            {choice: placement.Choice{Wanted: true}, ours: true},
		"it does not":                    {reason: fault.NotSelected},
		"the host's operator has it":     {choice: wanted, host: hostFacts{operator: "kuberay"}, reason: fault.HostOperator},
		"it has only held it suspended":  {choice: wanted, host: hostFacts{operator: "kuberay", neverStarted: true}, ours: true},
		"it has made pods all the same":  {choice: wanted, host: hostFacts{operator: "kuberay", foundPods: true}, reason: fault.HostOperator},
		"its flavours name two clusters": {choice: split, host: hostFacts{operator: "kuberay", neverStarted: true}, reason: fault.HostOperator},
		"the same, with no operator":     {choice: split, ours: true, reason: fault.Refused},
		"its flavour may name another":   {choice: wanted, queue: queueFacts{waiting: true}, reason: fault.NotSelected},
		"queued, and it names the node":  {choice: placement.Choice{Wanted: true, Exclusive: true}, queue: queueFacts{waiting: true}, ours: true},
		"refused by one of a pool":       {choice: placement.Choice{Wanted: true, Refusal: refusal}, reason: fault.Refused},
		"refused by the node it names":   {choice: placement.Choice{Wanted: true, Exclusive: true, Refusal: refusal}, ours: true, reason: fault.Refused},
	} {
		if ours, judged := judgeResource(&kinds.Definition{}, c.choice, c.host, c.queue); ours != c.ours || judged.reason != c.reason {
			t.Errorf("%s: ours is %t, and the reason %q", name, ours, judged.reason)
		}
	}
}

func TestAWorkloadThatMustWaitIsLeftToThePool(t *testing.T) {
	wait, refusal := resultOf(fault.Wait(fault.OverlayFailed, "later")), resultOf(fault.Refuse("never"))
	for name, c := range map[string]struct {
		facts    facts
		obstacle result
		want     bool
	}{
		"nothing is in the way":         {facts{}, done, false},
		"it may pass":                   {facts{}, wait, true},
		"a refusal needs a claim first": {facts{}, refusal, false},
		"it is claimed already":         {facts{claimed: true}, wait, false},
		"it has a copy already":         {facts{copy: gated}, wait, false},
	} {
		if got := waitsUnclaimed(c.facts, c.obstacle); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyAHarmlessWriteIsCaughtUpWith(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want bool
	}{
		"the scheduler's condition": {func(p *corev1.Pod) { p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled}} }, true},
		"another pod of the name":   {func(p *corev1.Pod) { p.UID = "other" }, false},
		"an edit":                   {func(p *corev1.Pod) { p.Generation++ }, false},
		"a deletion":                {func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }, false},
		"another leader's record":   {func(p *corev1.Pod) { p.Annotations = map[string]string{marks.RecordAnnotation: "{}"} }, false},
		"an end":                    {func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, false},
		"a start":                   {func(p *corev1.Pod) { p.Status.StartTime = &metav1.Time{} }, false},
	} {
		was, now := &corev1.Pod{}, &corev1.Pod{}
		c.edit(now)
		if got := decidesTheSame[*corev1.Pod](podKind{node: "east"}, was, now); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAFarRemoteGetsMoreWorkers(t *testing.T) {
	for roundTrip, want := range map[time.Duration]int{0: 16, 100 * time.Millisecond: 36, 10 * time.Second: 128} {
		if got := workers(200, roundTrip); got != want {
			t.Errorf("at %s: got %d, want %d", roundTrip, got, want)
		}
	}
}
