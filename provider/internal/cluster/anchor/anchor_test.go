package anchor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAnAnchorListsEveryResourceThatWasAddedToIt(t *testing.T) {
	one := withResource(&corev1.ConfigMap{}, "pods")
	two := withResource(one, "rayjobs.ray.io")
	for name, c := range map[string]struct {
		anchor   *corev1.ConfigMap
		resource string
		want     bool
	}{
		"no anchor":                   {nil, "pods", false},
		"the latest resource":         {two, "rayjobs.ray.io", true},
		"an earlier resource":         {two, "pods", true},
		"the original is not changed": {one, "rayjobs.ray.io", false},
	} {
		if got := Lists(c.anchor, c.resource); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestAnAnchorIsRecognizedOnlyByItsOwnNode(t *testing.T) {
	east := marks.Owner{Host: "host", Node: "east"}
	metadata := ownedBy(east, Kind, east.AnchorName())
	for owner, want := range map[marks.Owner]bool{east: true, {Host: "host", Node: "west"}: false, {Host: "other", Node: "east"}: false} {
		if _, got := owner.Source(&metadata, Kind); got != want {
			t.Errorf("%+v: got %t, want %t", owner, got, want)
		}
	}
}

func TestWorkWaitsWhileItsAnchorIsBeingDeleted(t *testing.T) {
	anchor := &corev1.ConfigMap{}
	if err := checkUsable(anchor, "east"); err != nil {
		t.Errorf("a live anchor is refused: %v", err)
	}
	anchor.DeletionTimestamp = new(metav1.Now())
	if err := checkUsable(anchor, "east"); err == nil || fault.IsTerminal(err) {
		t.Errorf("got %v, want a wait", err)
	}
}
