package translate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func tolerating(t *testing.T, notReady, unreachable int) *corev1.Pod {
	t.Helper()
	return podWith(t, fmt.Sprintf(`{tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: %d},
		{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: %d}]}`, notReady, unreachable))
}

func TestTheHostsOwnDefaultsAreRaisedAndStayOnTheHost(t *testing.T) {
	r := eastRules()
	r.DefaultTolerations = func(*corev1.Pod) DefaultTolerations { return TolerationsGiven(tolerating(t, 20, 0)) }
	for name, c := range map[string]struct {
		host     *corev1.Pod
		raisedTo int64
		sent     int
	}{
		"the defaults":             {tolerating(t, 20, 0), 3600, 0},
		"Kubernetes' own, by hand": {tolerating(t, 300, 300), 0, 2},
		"each other's":             {tolerating(t, 0, 20), 0, 2},
	} {
		_, seconds := r.OutlastingFarnode(c.host)
		checkSame(t, name+": raised to", seconds, c.raisedTo)
		checkSame(t, name+": sent", len(must(r.Pod(c.host)).Object.Spec.Tolerations), c.sent)
	}
}

func TestAPodGetsATolerationIfTheHostGivesNone(t *testing.T) {
	r := eastRules()
	r.DefaultTolerations = func(*corev1.Pod) DefaultTolerations { return TolerationsGiven(&corev1.Pod{}) }
	for spec, want := range map[string]int{"{nodeName: east}": 1, "{}": 0, "{nodeName: east, tolerations: [{operator: Exists}]}": 0} {
		raised, _ := r.OutlastingFarnode(podWith(t, spec))
		checkSame(t, spec, len(raised), want)
	}
}

func TestAPodIsToldIfTheHostsDefaultsAreAGuess(t *testing.T) {
	r := eastRules()
	r.DefaultTolerations = func(*corev1.Pod) DefaultTolerations { return GuessedTolerations() }
	checkSame(t, "notes for 300 s", len(must(r.Pod(tolerating(t, 300, 300))).Notes), 0)
	checkSame(t, "notes for 20 s", len(must(r.Pod(tolerating(t, 20, 20))).Notes), 1)
}
