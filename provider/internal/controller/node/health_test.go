package node

import (
	"context"
	"testing"
	"time"
)

func TestAProbeAsksForTheNodesOnlyNowAndThenAndWhileAllIsWell(t *testing.T) {
	start := time.Now()
	for name, c := range map[string]struct {
		after    time.Duration
		failures int
		want     bool
	}{
		"too soon":         {probeInterval, 0, false},
		"due":              {nodesProbeInterval, 0, true},
		"during an outage": {time.Hour, 1, false},
	} {
		h := &Health{probeNodes: func(context.Context) error { return nil }, nodesProbed: start, failures: c.failures}
		h.nextProbe(start.Add(c.after))
		if asked := !h.nodesProbed.Equal(start); asked != c.want {
			t.Errorf("%s: it asks for the nodes: %t", name, asked)
		}
	}
}
