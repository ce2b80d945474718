package marks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAnOwnersOwnCopyIsItsWorkload(t *testing.T) {
	east := Owner{Host: "h", Node: "east"}
	source := SourceOf(&metav1.ObjectMeta{Namespace: "team", Name: "p", UID: "u"})
	for name, c := range map[string]struct {
		stamper    Owner
		kind, name string
		want       bool
	}{
		"its copy":                 {east, "Pod", "p", true},
		"under its spare name":     {east, "Pod", source.SpareName(), true},
		"a clone":                  {east, "Pod", "p-debug", false},
		"a pod of a copied RayJob": {east, "RayJob", "p", false},
		"another node's":           {Owner{Host: "h", Node: "west"}, "Pod", "p", false},
		"another host's":           {Owner{Host: "other", Node: "east"}, "Pod", "p", false},
	} {
		copied := &metav1.ObjectMeta{Name: c.name}
		c.stamper.Stamp(copied, c.kind, source)
		if got, ours := east.Workload(copied, "Pod"); ours != c.want || got != source {
			t.Errorf("%s: got %v and %t", name, got, ours)
		}
	}
}
