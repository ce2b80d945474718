package workload

import (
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
		host := &metav1.ObjectMeta{UID: "host", Annotations: map[string]string{marks.RecordAnnotation: record.String()}}
		if got := isWanted(host, marks.Source{UID: c.source}, "copy"); got != c.want {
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
