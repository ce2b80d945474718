package kinds

import (
	"strings"
	"testing"
)

func TestOnlyTheListedEditsReachAnEndedJob(t *testing.T) {
	for _, c := range []struct {
		afterEnd, place string
		want            bool
	}{
		{`{}`, "metadata labels team", false},
		{`{edits: [metadata.labels]}`, "metadata labels team", true},
		{`{edits: [spec.cleanUp]}`, "spec cleanUp after", true},
		{`{edits: [spec.cleanUp]}`, "spec cleanUpImage", false},
		{`{edits: [spec.cleanUp.after]}`, "spec cleanUp", false},
		{`{edits: ["spec.groups[].keep"]}`, "spec groups [workers] keep", true},
		{`{edits: ["spec.groups[].keep"]}`, "spec groups [workers]", false},
	} {
		d, err := parseWith(t, "{afterEnd: "+c.afterEnd+"}")
		if err != nil {
			t.Fatal(err)
		}
		if got := d.AfterEnd.Sends(strings.Fields(c.place)); got != c.want {
			t.Errorf("%s: an edit of %s is sent: %t", c.afterEnd, c.place, got)
		}
	}
}

func TestAMistakeUnderAfterEndIsNamed(t *testing.T) {
	for afterEnd, want := range map[string]string{
		`{edits: [spec]}`:                                    `"spec" is no path within`,
		`{onHost: [status.phase]}`:                           `"status.phase" is no path within`,
		`{remains: [{kind: Cluster, name: status.cluster}]}`: "a kind that podOwners lists",
	} {
		if _, err := parseWith(t, "{afterEnd: "+afterEnd+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", afterEnd, err, want)
		}
	}
}
