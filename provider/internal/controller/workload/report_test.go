package workload

import (
	"io"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/fault"
)

func TestHowAFaultIsShown(t *testing.T) {
	quota, outage := fault.Wait(fault.QuotaFull, "full"), fault.Wait(fault.RemoteUnreachable, "down")
	refusal, unlabelled := fault.Refuse("no"), &fault.Fault{Reason: fault.Refused, Terminal: true, MayBeLifted: true}
	waiting, failed := report{true, statusWaiting, true}, report{true, statusFailed, false}
	onlyEvent := report{event: true, retry: true}
	of := func(f facts) reportFacts { return reportFacts{facts: f} }
	withStatus := facts{traits: job, host: hostFacts{hasStatus: true}}
	for name, c := range map[string]struct {
		problem *fault.Fault
		facts   reportFacts
		want    report
	}{
		"a wait is in the status":             {quota, of(facts{}), waiting},
		"a refusal fails it once":             {refusal, of(facts{}), failed},
		"unless another node may take it":     {refusal, reportFacts{notOurs: true}, waiting},
		"or it would be replaced without end": {refusal, of(facts{host: hostFacts{replacedOnFailure: true}}), waiting},
		"a missing label fails what is new":   {unlabelled, of(facts{}), failed},
		"but not what had been let in":        {unlabelled, reportFacts{hasWaited: true}, waiting},
		"a copy's status is not replaced":     {quota, of(facts{recorded: true}), onlyEvent},
		"nor one whose record was erased":     {refusal, of(facts{host: hostFacts{ranOn: "east"}}), onlyEvent},
		"nor an end":                          {refusal, of(facts{host: ended}), onlyEvent},
		"a job with no status gets one":       {quota, of(facts{traits: job, recorded: true, claimed: true}), waiting},
		"the host's operator keeps its own":   {quota, of(facts{traits: job, claimed: true, host: hostFacts{operator: "kuberay"}}), onlyEvent},
		"so does another node of the pool":    {quota, of(withStatus), onlyEvent},
		"this node updates its own":           {quota, reportFacts{facts: withStatus, wroteStatus: true}, waiting},
		"an outage is silent for what runs":   {outage, of(facts{recorded: true}), report{}},
		"unless it may never end":             {outage, reportFacts{facts: facts{recorded: true}, turnedAway: true}, report{event: true}},
		"but not for a deletion":              {outage, of(facts{recorded: true, host: deleting}), report{event: true}},
		"nor for what is new":                 {outage, of(facts{}), report{true, statusWaiting, false}},
		"a stray pod is told once":            {fault.Wait(fault.NotForwarded, "no"), reportFacts{notOurs: true}, report{true, statusWaiting, false}},
	} {
		if got := chooseReport(c.problem, c.facts); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestACopyWithNoStatusIsReportedWhenThatIsNews(t *testing.T) {
	for name, c := range map[string]struct {
		host    hostFacts
		overdue bool
		want    report
	}{
		"just created":              {hostFacts{}, false, report{}},
		"overdue":                   {hostFacts{}, true, report{event: true, status: statusWaiting}},
		"an old reason is replaced": {hostFacts{hasStatus: true}, false, report{status: statusWaiting}},
		"a mirrored status is not":  {hostFacts{hasStatus: true, ranOn: "east"}, true, report{event: true}},
	} {
		if got := chooseOperatorReport(c.host, c.overdue); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTheSameStatusIsNotWrittenInALoop(t *testing.T) {
	last := statusWrite{"digest", "7", time.Now()}
	later := last.at.Add(time.Second)
	for name, c := range map[string]struct {
		next          statusWrite
		final, pruned bool
		pause         time.Duration
	}{
		"another status":          {next: statusWrite{"other", "7", later}},
		"the host pruned it":      {next: statusWrite{"digest", "7", later}, pruned: true},
		"somebody wrote over it":  {next: statusWrite{"digest", "8", later}, pause: rewritePause - time.Second},
		"some time ago":           {next: statusWrite{"digest", "8", later.Add(rewritePause)}},
		"an end is never delayed": {next: statusWrite{"digest", "8", later}, final: true},
	} {
		if pruned, pause := judgeRewrite(last, c.next, c.final); pruned != c.pruned || pause != c.pause {
			t.Errorf("%s: pruned is %t, and the pause %s", name, pruned, pause)
		}
	}
}

func TestEveryWaitHasAReason(t *testing.T) {
	pods, refusal := corev1.Resource("pods"), resultOf(fault.Refuse("no"))
	for name, c := range map[string]struct {
		got                       result
		reason                    fault.Reason
		shown, retried, postponed bool
	}{
		"done":                     {got: resultOf(nil)},
		"a fault":                  {refusal, fault.Refused, true, true, false},
		"a refusal of no workload": {refusal.neverRefusal(), fault.RemoteError, true, true, false},
		"a conflict":               {resultOf(apierrors.NewConflict(pods, "a", nil)), fault.CacheBehind, false, true, false},
		"a broken connection":      {resultOf(io.EOF), fault.RequestFailed, false, true, false},
		"the host forbids it":      {hostResult("write", apierrors.NewForbidden(pods, "a", io.EOF)), fault.HostError, true, true, false},
		"the host object has gone": {hostResult("write", apierrors.NewNotFound(pods, "a")), fault.CacheBehind, false, false, false},
		"a wait hides no error":    {worst(waitFor(fault.CopyStarting), refusal), fault.Refused, true, true, false},
		"nor does done a wait":     {worst(done, waitFor(fault.CopyStarting)), fault.CopyStarting, false, false, true},
	} {
		got := []bool{fault.As(c.got.err) != nil, c.got.err != nil, c.got.isPostponed()}
		if c.got.reason != c.reason || !slices.Equal(got, []bool{c.shown, c.retried, c.postponed}) {
			t.Errorf("%s: the reason is %q; shown, retried and postponed are %v", name, c.got.reason, got)
		}
	}
}

func TestOnlyAStatusThatCanStillArriveHoldsUpAStop(t *testing.T) {
	invalid := hostResult("write", apierrors.NewInvalid(schema.GroupKind{}, "a", nil))
	for want, results := range map[bool][]result{
		true:  {resultOf(io.EOF), waitFor(fault.CacheBehind)},
		false: {done, waitFor(fault.StatusContested), invalid},
	} {
		for _, mirrored := range results {
			if holdsUpStop(mirrored) != want {
				t.Errorf("%+v: want %t", mirrored, want)
			}
		}
	}
}

func TestFarnodesOwnWriteDoesNotStartTheNextAttempt(t *testing.T) {
	now, quota := time.Now(), waitState{reason: fault.QuotaFull}
	again := quota.afterWrite(quota, "8", now)
	for name, c := range map[string]struct{ got, want bool }{
		"the same reason again": {again.pauses("8", now), true},
		"a while later":         {again.pauses("8", now.Add(rewritePause)), false},
		"after a user's edit":   {again.pauses("9", now), false},
		"a new reason":          {quota.afterWrite(waitState{}, "8", now).pauses("8", now), false},
	} {
		if c.got != c.want {
			t.Errorf("%s: it pauses is %t", name, c.got)
		}
	}
}
