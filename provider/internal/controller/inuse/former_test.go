package inuse

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestANamespaceIsFormerIfTheConfigWouldNotSendItsWorkThere(t *testing.T) {
	stored := marks.InUse{Namespaces: []marks.NamespaceInUse{{Name: "pool", Shared: true}, {Name: "a"}, {Name: "b"}}}
	for want, remote := range map[string]config.Remote{
		"[a b]":      {Namespace: "pool"},
		"[pool a b]": {Namespace: "new"},
		"[pool a]":   {Namespace: "b"},
		"[pool b]":   {Namespaces: []string{"a", "pool"}},
		"[pool]":     {},
	} {
		var got []string
		for _, former := range FormerNamespaces(stored, remote) {
			got = append(got, former.Name)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("with %+v: got %v, want %s", remote, got, want)
		}
	}
}

const widgets = `{apiVersion: farnode.dev/v1alpha1, kind: KindDefinition, plugin: widget,
  resource: {group: example.com, version: v1, kind: Widget, plural: widgets},
  succeeded: "false", failed: has(status.failed), statuses: {failed: {failed: true}}}`

func TestAKindThatWasSentIsFollowedAfterItsPluginAndItsFileHaveGone(t *testing.T) {
	builtin, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	widget, err := kinds.Parse("widget.yaml", []byte(widgets))
	if err != nil {
		t.Fatal(err)
	}
	before := Kinds{Enabled: append([]*kinds.Definition{widget}, builtin...)}
	stored := marks.InUse{Kinds: before.toStore(sets.New("widgets.example.com", "mpijobs.kubeflow.org", "rayjobs.ray.io", "pods"), nil)}

	after, err := KindsFor(stored, ofResource(builtin, "rayjobs.ray.io"), builtin)
	var got []string
	for _, d := range after.TurnedOff {
		got = append(got, d.Resource.Kind+"/"+d.Resource.Version)
	}
	if want := "[Widget/v1 MPIJob/v1 MPIJob/v2beta1]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v and %v, want %s", got, err, want)
	}
	if last := stored.Kinds[len(stored.Kinds)-1]; last.Definition != "" {
		t.Errorf("the text of the built-in %s is stored", last.Plugin)
	}
}

func TestTheLeaseKeepsTheNamespacesThatADeletedNodeWouldTakeWithIt(t *testing.T) {
	shared, own := marks.NamespaceInUse{Name: "old", Shared: true, Resources: []string{"pods"}}, marks.NamespaceInUse{Name: "team"}
	inUse := marks.InUse{Namespaces: []marks.NamespaceInUse{shared, own}, Kinds: []marks.KindInUse{{Plugin: "oven", Definition: "long"}}}
	for name, c := range map[string]struct {
		remote config.Remote
		want   []marks.NamespaceInUse
	}{
		"one namespace":   {config.Remote{Namespace: "old"}, inUse.Namespaces},
		"a list":          {config.Remote{Namespaces: []string{"team"}}, inUse.Namespaces},
		"every namespace": {config.Remote{}, []marks.NamespaceInUse{shared}},
	} {
		if got, want := backupOf(inUse, c.remote).String(), (marks.InUse{Namespaces: c.want}).String(); got != want {
			t.Errorf("with %s, the Lease says %s, want %s", name, got, want)
		}
	}
}
