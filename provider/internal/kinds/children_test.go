package kinds

import (
	"fmt"
	"strings"
	"testing"
)

func TestChildrenDefaultToPodsAndTheirOwners(t *testing.T) {
	d := &Definition{PodOwners: []Resource{{Group: "batch", Version: "v1", Plural: "jobs"}}}
	if got := fmt.Sprint(d.ChildResources()); got != "[pods jobs.batch]" {
		t.Errorf("got %s by default", got)
	}
	d.Children.Resources = []string{"rayclusters.ray.io"}
	if got := d.ChildResources(); len(got) != 1 || got[0].Group != "ray.io" {
		t.Errorf("got %v", got)
	}
}

func TestBadChildrenAreNamed(t *testing.T) {
	for want, children := range map[string]Children{
		"children.resources": {Resources: []string{"*"}},
		"children.selector":  {Selector: "a in"},
		"children.nameLabel": {NameLabel: "a b"},
	} {
		if err := (&Definition{Children: children}).checkChildren(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
