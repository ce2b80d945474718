package workload

import "testing"

func TestTheNextStep(t *testing.T) {
	running, gated := &copyFacts{}, &copyFacts{gated: true}
	interrupted := &copyFacts{interrupted: true}
	for name, c := range map[string]struct {
		facts facts
		want  step
	}{
		"a new workload is forwarded":                  {facts{}, forward},
		"a gated copy from before a crash is adopted":  {facts{copy: gated}, forward},
		"a running copy with no record is adopted":     {facts{copy: running, doubt: true}, forward},
		"a recorded copy is let run":                   {facts{recorded: true, copy: gated}, start},
		"a running copy is followed":                   {facts{recorded: true, copy: running}, follow},
		"a recorded copy that is gone is lost":         {facts{recorded: true}, lose},
		"doubt is loss":                                {facts{doubt: true}, lose},
		"a copy deleted before its end is lost":        {facts{recorded: true, copy: interrupted}, lose},
		"even if it was never recorded":                {facts{copy: interrupted}, lose},
		"unless it never could have run":               {facts{copy: &copyFacts{gated: true, interrupted: true}}, discard},
		"an end on the host frees the copy":            {facts{ended: true, recorded: true, copy: interrupted}, settle},
		"a copy that lands after the end must not run": {facts{ended: true, copy: running}, discard},
		"nor a gated one":                              {facts{ended: true, recorded: true, copy: gated}, discard},
		"an end with no copy is final":                 {facts{ended: true, recorded: true}, rest},
		"deletion goes to the copy first":              {facts{deleting: true, recorded: true, copy: running}, stop},
		"and to the host object after":                 {facts{deleting: true, recorded: true}, finish},
	} {
		if got := decide(c.facts); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestACacheThatIsBehindCannotHaveAFinishedCopyDeleted(t *testing.T) {
	for _, cached := range []copyFacts{{}, {gated: true}} {
		if !needsLiveRead(facts{ended: true, recorded: true, copy: &cached}) {
			t.Errorf("a copy that is cached as %+v is deleted on the cache's word", cached)
		}
	}
}

func TestNoFactsLeadToASecondStartOrToALossWithoutALiveRead(t *testing.T) {
	for bits := range 1 << 8 {
		bit := func(n int) bool { return bits&(1<<n) != 0 }
		f := facts{deleting: bit(0), ended: bit(1), recorded: bit(2), doubt: bit(3)}
		if bit(4) {
			f.copy = &copyFacts{gated: bit(5), interrupted: bit(6), stopped: bit(7)}
		}
		next := decide(f)
		if creates := next == forward && f.copy == nil; creates && (f.recorded || f.doubt || f.ended || f.deleting) {
			t.Errorf("%+v creates a copy", f)
		}
		if next == start && (!f.recorded || f.ended || f.deleting) {
			t.Errorf("%+v lifts the gate", f)
		}
		if next == lose && (f.ended || f.copy == nil && !needsLiveRead(f)) {
			t.Errorf("%+v is lost", f)
		}
	}
}
