package translate

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAPodsCopyIsGatedAndHasTheFinalizerThatTheConfigAsksFor(t *testing.T) {
	for finalizer, want := range map[bool][]string{true: {marks.Finalizer}, false: nil} {
		r := eastRules()
		r.Config.Remote.Finalizer = finalizer
		copied := must(r.Pod(podWith(t, "{schedulingGates: [{name: hosts}]}"))).Object
		checkSame(t, "gates", copied.Spec.SchedulingGates, []corev1.PodSchedulingGate{{Name: marks.Gate}})
		checkSame(t, "finalizers", copied.Finalizers, want)
	}
}

func TestACopyUnderItsSpareNameKeepsItsHostname(t *testing.T) {
	for spec, want := range map[string]string{"{}": "web-0", "{hostname: own}": "own"} {
		host := podWith(t, spec)
		host.Name = "web.0"
		source := marks.SourceOf(host)
		spare := UnderSpareName(host, source)
		checkSame(t, spec, []string{spare.Name, spare.Spec.Hostname}, []string{source.SpareName(), want})
	}
}
