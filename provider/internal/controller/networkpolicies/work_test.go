package networkpolicies

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/translate"
)

func TestOnlyAChangeThatCanMatterToATwinIsReported(t *testing.T) {
	here, there := translate.Placement{Host: "a", Remote: "x"}, translate.Placement{Host: "a", Remote: "y"}
	w := newWork()
	for _, step := range []struct {
		what      string
		uid       types.UID
		at        translate.Placement
		app, want string
	}{
		{what: "another node's pod", uid: "0", want: "[] false"},
		{"the first pod", "1", here, "web", "[{a x}] true"},
		{"its status changes", "1", here, "web", "[] false"},
		{"its labels change", "1", here, "db", "[{a x}] false"},
		{"a second pod", "2", here, "db", "[{a x}] false"},
		{"the second moves", "2", there, "db", "[{a x} {a y}] true"},
		{what: "the first ends", uid: "1", want: "[{a x}] true"},
	} {
		if got := fmt.Sprint(w.set(step.uid, step.at, member{labels: labels.Set{"app": step.app}})); got != step.want {
			t.Errorf("%s: got %s, want %s", step.what, got, step.want)
		}
	}
	if got := fmt.Sprint(w.placements(), len(w.places)); got != "[{a y}] 1" {
		t.Errorf("what is left is %s", got)
	}
}
