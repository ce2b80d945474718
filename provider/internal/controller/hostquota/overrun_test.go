package hostquota

import (
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func TestAScheduleIsChargedOnlyForThePodsThatItHas(t *testing.T) {
	w := newWorld(t, "hard: {requests.cpu: 4}")
	nightly, huge := w.add("nightly", 3), w.add("huge", 5)
	nightly.isScheduled, huge.isScheduled = true, true
	exceeded := func() string {
		w.now = w.now.Add(settleTime)
		return w.plan(slices.Clone(w.jobs), w.noUsage())[0].exceeded
	}
	w.local = pool.Amounts{"cpu": 2000}
	w.expect("nightly:0 huge:0!")
	if got := exceeded(); got != "" {
		t.Errorf("while it is idle, it exceeds %q", got)
	}

	w.run(nightly)
	w.setShadows(nightly, 3)
	w.expect("nightly:0 huge:0!")
	if got := exceeded(); got != "q0" {
		t.Errorf("a run that does not fit exceeds %q", got)
	}

	w.local = nil
	w.add("job", 2)
	w.expect("nightly:3 huge:0! job:0!")
	if got := exceeded(); got != "" {
		t.Errorf("a run that is charged exceeds %q", got)
	}

	w.setShadows(nightly, 0)
	w.expect("nightly:0 huge:0! job:2")
}
