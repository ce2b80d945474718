package translate

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestRaisingTheTolerationIsNoChangeForTheCopy(t *testing.T) {
	r := eastRules()
	host := podWith(t, `{tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}`)
	copied := must(r.Pod(host)).Object
	host.Spec.Tolerations, _ = r.OutlastingFarnode(host)
	checkSame(t, "seconds", *host.Spec.Tolerations[0].TolerationSeconds, 3600)
	checkSame(t, "current", r.PodIsCurrent(host, copied), true)

	*host.Spec.Tolerations[0].TolerationSeconds = 30
	if raised, _ := r.OutlastingFarnode(host); raised != nil {
		t.Error("a pod's own choice was overruled")
	}
}

func TestATolerationThatAWebhookRaisedStaysOnTheHost(t *testing.T) {
	// Another member of the pool, or an earlier config, may have had another grace.
	for admitted, raisedTo := range map[int]int64{600: 3600, 3600: 0, 7200: 0} {
		r := eastRules()
		host := podWith(t, fmt.Sprintf(
			`{tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: %d}]}`, admitted))
		host.Annotations = map[string]string{marks.OutageGraceAnnotation: fmt.Sprint(admitted)}
		_, seconds := r.OutlastingFarnode(host)
		checkSame(t, fmt.Sprint("what ", admitted, " is raised to"), seconds, raisedTo)
		checkSame(t, "the copy's tolerations", len(must(r.Pod(host)).Object.Spec.Tolerations), 0)
	}
}
