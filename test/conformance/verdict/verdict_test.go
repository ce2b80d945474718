package verdict

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyAPassOrAListedFailureIsNoProblem(t *testing.T) {
	ran, waited, faked := Pod{"a", true, true}, Pod{"b", false, false}, Pod{"c", true, false}
	for _, c := range []struct {
		spec    Spec
		passed  int
		problem string
	}{
		{Spec{Name: "other", State: Passed}, 1, ""},
		{Spec{Name: "other", State: Passed, Pods: []Pod{ran, waited}}, 1, ""},
		{Spec{Name: "other", State: Passed, Pods: []Pod{waited}}, 1, ""},
		{Spec{Name: "other", State: Passed, Pods: []Pod{ran, faked}}, 0, "pod c started with no copy"},
		{Spec{Name: "other", State: Failed, Failure: "no log"}, 0, "failed: other: no log"},
		{Spec{Name: "other", State: Skipped}, 0, "skipped: other"},
		{Spec{Name: "listed", State: Failed}, 0, ""},
		{Spec{Name: "listed", State: TimedOut}, 0, ""},
		{Spec{Name: "other", State: TimedOut}, 0, "timedout: other"},
		{Spec{Name: "listed", State: Passed}, 0, "take it off"},
		{Spec{Name: "listed", State: "interrupted"}, 0, "interrupted: listed"},
	} {
		v := Judge([]Spec{c.spec}, map[string]string{"listed": "why"})
		problems := strings.Join(v.Problems, "")
		if v.Passed() != c.passed || !strings.Contains(problems, c.problem) || (problems == "") != (c.problem == "") {
			t.Errorf("%+v: got %+v, want %d passed and the problem %q", c.spec, v, c.passed, c.problem)
		}
	}
}

func TestAnExpectedFailureNamesOneSpecAndHasAReason(t *testing.T) {
	for want, group := range map[string]Expected{
		"map[pods start:why]": {"why", []string{"defaults"}, []string{"start"}},
		"map[] <nil>":         {"why", []string{"permissive"}, []string{"start"}},
		`but names ["pods`:    {"why", []string{"defaults"}, []string{"pods"}},
		"but names []":        {"why", []string{"defaults"}, []string{"renamed"}},
		"have no reason":      {"", []string{"defaults"}, []string{"start"}},
	} {
		if got := fmt.Sprint(Reasons([]Expected{group}, "defaults", []string{"pods start", "pods stop"})); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", group, got, want)
		}
	}
}
