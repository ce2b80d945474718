package workload

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestOnlyACopyThatCanNeverBeTheHostObjectsIsSwept(t *testing.T) {
	for name, c := range map[string]struct {
		source, recorded types.UID
		want             bool
	}{
		"the recorded copy":           {"host", "copy", true},
		"one that is yet to be":       {"host", "", true},
		"a second one":                {"host", "other", false},
		"that of an earlier namesake": {"earlier", "", false},
	} {
		record := marks.Record{UID: "host", Node: "east", Copy: marks.Copy{UID: c.recorded}}
		if got := mayBeCopyOf(marks.Source{UID: "host"}, record, marks.Source{UID: c.source}, "copy"); got != c.want {
			t.Errorf("%s: wanted is %t", name, got)
		}
	}
}

func TestAnOperatorsPodCannotPassForACopy(t *testing.T) {
	for controller, want := range map[string]bool{"": false, "anchor": false, "raycluster": true} {
		marked := &corev1.Pod{}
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
