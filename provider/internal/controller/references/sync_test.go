package references

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestACopyIsSurelyUnusedOnlyOnceEveryPossibleUserIsKnown(t *testing.T) {
	k := &Controller{options: Options{HoldsSynced: func(resource string) (held, watched bool) {
		return resource == "listed", resource != "disabled"
	}}}
	anchor := func(other string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Data: map[string]string{"listed": "", other: ""}}
	}
	for name, c := range map[string]struct {
		anchor        *corev1.ConfigMap
		wasHeld, want bool
	}{
		"every kind has been listed":                   {anchor("listed"), false, true},
		"the anchor is not known yet":                  {nil, true, false},
		"a kind is still being listed":                 {anchor("pending"), true, false},
		"a job of a disabled plugin could be its user": {anchor("disabled"), false, false},
		"its users were seen to end":                   {anchor("disabled"), true, true},
	} {
		if got := k.surelyUnused(c.anchor, c.wasHeld); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
