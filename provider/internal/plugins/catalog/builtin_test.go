package catalog

import (
	"fmt"
	"strings"
	"testing"
)

func TestAUsersOwnPluginOfTheSameNameOrKindWins(t *testing.T) {
	ofKind := func(plugin, resource string) string {
		return strings.Replace(definition(plugin, "v1"), "group: example.com, version: v1, kind: Toy, plural: toys", resource, 1)
	}
	const rayJob, mpiJob = "group: ray.io, version: v1, kind: RayJob, plural: rayjobs", "group: kubeflow.org, version: v3, kind: MPIJob, plural: mpijobs"
	for name, c := range map[string]struct{ file, text, builtin, by, want string }{
		"both":                 {"a.yaml", ofKind("ray", rayJob), "ray", "ray", "[ray:kind:1]"},
		"the kind":             {"a.yaml", ofKind("mine", rayJob), "ray", "mine", "[mine:kind:1]"},
		"the name":             {"a.yaml", definition("ray", "v1"), "ray", "ray", "[ray:kind:1]"},
		"the name of a module": {"ray.wasm", "", "ray", "ray", "[ray:wasm:0]"},
		"another version":      {"a.yaml", ofKind("mpi", mpiJob), "mpi", "mpi", "[mpi:kind:1]"},
	} {
		t.Run(name, func(t *testing.T) {
			entries, err := parse(c.file, []byte(c.text))
			if err != nil {
				t.Fatal(err)
			}
			present, err := assemble(nil, entries)
			if err != nil {
				t.Fatal(err)
			}
			if got := added(present); got != c.want || present.IsBuiltin(c.builtin) || !present.IsBuiltin("spark") {
				t.Errorf("got %s among %v, want %s in the place of %s alone", got, present.Names(), c.want, c.builtin)
			}
			if got, want := fmt.Sprint(present.Replacements()), fmt.Sprint([]Replacement{{c.builtin, c.by}}); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
