package workload

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAStrayGetsTheGraceThatItsHostPodHad(t *testing.T) {
	stopping := copyFacts{deletionFacts: deletedWith(300)}
	for name, c := range map[string]struct {
		copied  copyFacts
		byForce bool
		want    []step
	}{
		"none after a deletion by force":       {copyFacts{}, true, []step{stepKillCopy, stepRemoveFinalizer}},
		"even if it was stopping already":      {stopping, true, []step{stepKillCopy, stepRemoveFinalizer}},
		"a gated one goes only as it was read": {copyFacts{gated: true}, true, []step{stepDeleteIdleCopy, stepRemoveFinalizer}},
		"which is asked for once":              {copyFacts{deletionFacts: deletedWith(0)}, true, []step{stepRemoveFinalizer}},
		"all if its host pod ended before":     {stopping, false, []step{stepRemoveFinalizer}},
	} {
		if got := straySteps(c.copied, c.byForce); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnOperatorsPodCannotPassForACopy(t *testing.T) {
	for controller, want := range map[string]bool{"": false, "anchor": false, "raycluster": true} {
		marked := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}}
		if controller != "" {
			marked.OwnerReferences = []metav1.OwnerReference{{Name: controller, Controller: new(true)}}
		}
		if got := isOperatorsPod(marked, "anchor"); got != want {
			t.Errorf("controlled by %q: got %t", controller, got)
		}
	}
}

func TestOfSeveralCopiesTheOneThatRunsIsPicked(t *testing.T) {
	isOwn := func(name string) bool { return name != "stray" }
	isGated := func(name string) bool { return name == "gated" }
	for want, copies := range map[string][][]string{
		"running": {{"gated", "running", "stray"}, {"stray", "running", "gated"}},
		"gated":   {{"stray", "gated"}},
		"":        {{"stray"}},
	} {
		for _, list := range copies {
			if picked, strays := pickCopy(list, isOwn, isGated); picked != want || !slices.Equal(strays, []string{"stray"}) {
				t.Errorf("of %q it picks %q, and sweeps %q", list, picked, strays)
			}
		}
	}
}
