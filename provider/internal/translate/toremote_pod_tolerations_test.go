package translate

import "testing"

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
