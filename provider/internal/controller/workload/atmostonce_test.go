package workload

import (
	"context"
	"io"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

var (
	ended    = hostFacts{outcome: kinds.Succeeded}
	deleting = hostFacts{deletionFacts: deletionFacts{deleting: true}}

	running     = &copyFacts{}
	gated       = &copyFacts{gated: true}
	interrupted = &copyFacts{interrupted: true, stopped: true}
)

func TestTheStageThatFactsLeadTo(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  stage
	}{
		"a new workload is forwarded":                  {facts{}, stageForward},
		"another node's is left alone":                 {facts{elsewhere: true}, stageRest},
		"a gated copy from before a crash is used":     {facts{copy: gated}, stageForward},
		"a running copy with no record is adopted":     {facts{copy: running, mayHaveRun: true}, stageAdopt},
		"a recorded copy is let run":                   {facts{recorded: true, copy: gated}, stageStart},
		"a running copy is followed":                   {facts{recorded: true, copy: running}, stageFollow},
		"a recorded copy that is gone is lost":         {facts{recorded: true}, stageLose},
		"so is one that may have run":                  {facts{mayHaveRun: true}, stageLose},
		"a copy deleted before its end is lost":        {facts{recorded: true, copy: interrupted}, stageLose},
		"but only once it has stopped":                 {facts{recorded: true, copy: &copyFacts{interrupted: true}}, stageAwait},
		"even if it was never recorded":                {facts{copy: interrupted}, stageLose},
		"a pool's pod that ran is bound first":         {facts{host: hostFacts{unbound: true}, recorded: true, copy: interrupted}, stageBind},
		"unless it never could have run":               {facts{copy: &copyFacts{gated: true, interrupted: true}}, stageDiscard},
		"an end on the host frees the copy":            {facts{host: ended, recorded: true, copy: interrupted}, stageSettle},
		"a copy that lands after the end must not run": {facts{host: ended, copy: running}, stageDiscard},
		"nor a gated one":                              {facts{host: ended, recorded: true, copy: gated}, stageDiscard},
		"an end with no copy is final":                 {facts{host: ended, recorded: true}, stageRest},
		"deletion goes to the copy first":              {facts{host: deleting, recorded: true, copy: running}, stageStop},
		"and to the host object after":                 {facts{host: deleting, recorded: true}, stageFinish},
	} {
		if got := chooseStage(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestACacheThatIsBehindCannotHaveAFinishedCopyDeleted(t *testing.T) {
	for _, cached := range []*copyFacts{running, gated} {
		if !needsLiveRead(facts{host: ended, recorded: true, copy: cached}) {
			t.Errorf("a copy that is cached as %+v is deleted on the cache's word", cached)
		}
	}
}

// everyFacts yields each combination of the facts that the stages depend on.
func everyFacts(yield func(facts) bool) {
	for bits := range 1 << 12 {
		bit := func(n int) bool { return bits&(1<<n) != 0 }
		f := facts{recorded: bit(0), mayHaveRun: bit(1), claimed: bit(2), elsewhere: bit(3), traits: traits{hasGate: bit(4), hasOperator: !bit(4)}}
		f.host.deleting, f.host.bound = bit(5), bit(6)
		if bit(7) {
			f.host.outcome = kinds.Failed
		}
		if bit(8) {
			f.copy = &copyFacts{gated: bit(9) && f.hasGate, interrupted: bit(10), stopped: bit(11)}
		}
		if !yield(f) {
			return
		}
	}
}

func TestNoFactsLeadToASecondStartOrToALossWithoutALiveRead(t *testing.T) {
	for f := range everyFacts {
		steps := slices.Concat(prerequisites(f), plan(f))
		has := func(s step) bool { return slices.Contains(steps, s) }
		before := func(first, then step) bool {
			return has(first) && slices.Index(steps, first) < slices.Index(steps, then)
		}
		mayStart := !f.host.ended() && !f.host.deleting && !f.elsewhere
		for fault, found := range map[string]bool{
			"creates a second copy":            has(stepCreate) && !f.isNew(),
			"starts what must not run":         !mayStart && slices.ContainsFunc([]step{stepCreate, stepUngate}, has),
			"creates a copy with no claim":     has(stepCreate) && !f.host.bound && !before(stepClaim, stepCreate),
			"lifts the gate before the record": has(stepUngate) && !f.recorded && !before(stepRecord, stepUngate),
			"replaces the copy on record":      f.recorded && slices.ContainsFunc([]step{stepRecord, stepAdopt}, has),
			"creates a job with no intent":     has(stepCreate) && !f.hasGate && !before(stepIntend, stepCreate),
			"sends a Secret for what may wait": has(stepSendReferences) && f.copy == nil &&
				!before(stepCreate, stepSendReferences) && !before(stepTryCreate, stepSendReferences),
			"ends what may still run":           has(stepReportLoss) && f.copy != nil && !f.copy.stopped,
			"ends a job before its pods":        has(stepReportLoss) && f.copy != nil && f.hasOperator && !before(stepAwaitPods, stepReportLoss),
			"replaces an end with a loss":       has(stepReportLoss) && f.host.ended(),
			"is lost on the word of a cache":    has(stepReportLoss) && f.copy == nil && !before(stepReadCopyLive, stepReportLoss),
			"touches another node's workload":   f.elsewhere && len(steps) > 0,
			"frees the name of what still runs": has(stepDeleteCopy) && !before(stepDeleteCopy, stepRemoveFinalizer),
		} {
			if found {
				t.Fatalf("%+v with copy %+v %s: %q", f, f.copy, fault, steps)
			}
		}
	}
}

func TestAnySignOfAnEarlierRunRulesOutANewCopy(t *testing.T) {
	copied := marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}
	for name, c := range map[string]struct {
		ranOn, claimedBy string
		record, stored   marks.Record
		want             stage
		erased           bool
	}{
		"no sign":                              {want: stageForward},
		"only a claim":                         {record: marks.Record{Node: "east"}, want: stageForward},
		"another node's claim":                 {record: marks.Record{Node: "west"}, want: stageRest},
		"another's claim that was erased":      {claimedBy: "west", want: stageRest},
		"an intent":                            {record: marks.Record{Node: "east", Intent: true}, want: stageLose},
		"a copy on record":                     {record: copied, stored: copied, want: stageLose},
		"a record that only farnode remembers": {record: copied, want: stageLose, erased: true},
		"a status that this node mirrored":     {ranOn: "east", want: stageLose},
		"a status that another node mirrored":  {ranOn: "west", want: stageRest},
	} {
		f := factsOf("east", hostFacts{ranOn: c.ranOn, claimedBy: c.claimedBy}, c.record, c.stored)
		if got := chooseStage(f); got != c.want || f.recordErased != c.erased {
			t.Errorf("%s: the stage is %s, and erased is %t", name, got, f.recordErased)
		}
	}
}

func TestAnIntentStaysIfTheCreateMayHaveArrived(t *testing.T) {
	taken := apierrors.NewAlreadyExists(corev1.Resource("jobs"), "a")
	for name, c := range map[string]struct {
		err             error
		delivered, want bool
	}{
		"the reply was lost":      {io.EOF, true, false},
		"it was never sent":       {context.DeadlineExceeded, false, true},
		"a stranger has the name": {taken, true, true},
	} {
		if got := surelyMadeNothing(c.err, c.delivered); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyARepeatedCreateKeepsItsNameAndOnlyForAWhile(t *testing.T) {
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		repeated, hostStays bool
		age, want           time.Duration
	}{
		"sent once":              {false, true, 0, 0},
		"its job is there":       {true, true, 5 * time.Minute, 10 * time.Minute},
		"its job has gone":       {true, false, 20 * time.Second, 40 * time.Second},
		"no create is that late": {true, true, time.Hour, 0},
	} {
		copied := &metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}
		if c.repeated {
			copied.Annotations = map[string]string{marks.RepeatedAnnotation: "true"}
		}
		if got := nameHeldFor(copied, c.hostStays, created.Add(c.age)); got != c.want {
			t.Errorf("%s: held for %s, want %s", name, got, c.want)
		}
	}
}
