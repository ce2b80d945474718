package merge

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestChangesCanBeAppliedApart(t *testing.T) {
	for name, c := range map[string]struct{ before, after, places, withFirst string }{
		"fields":                  {`{a: 1, b: {c: 1, d: 1}}`, `{a: 2, b: {d: 1, e: 1}}`, "a b.c b.e", `{a: 2, b: {c: 1, d: 1}}`},
		"a new map":               {`{}`, `{a: {b: 1, c: 1}, d: {e: 1}}`, "a.b a.c d.e", `{a: {b: 1}}`},
		"a map that goes":         {`{a: {b: 1}, c: 1}`, `{c: 2}`, "a.b c", `{c: 1}`},
		"an empty map":            {`{b: 1}`, `{a: {}, b: 2}`, "a b", `{a: {}, b: 1}`},
		"named items":             {`{l: [{name: a}, {name: b, v: 1}]}`, `{l: [{name: c}, {name: b, v: 2}]}`, "l[a] l[b].v l[c]", `{l: [{name: b, v: 1}]}`},
		"a new list":              {`{}`, `{l: [{name: a, v: 1}, {name: b}]}`, "l[a] l[b]", `{l: [{name: a, v: 1}]}`},
		"items with no names":     {`{l: [{v: 1}, {v: 1}]}`, `{l: [{v: 2}, {v: 3}]}`, "l[0].v l[1].v", `{l: [{v: 2}, {v: 1}]}`},
		"more of those are one":   {`{l: [{v: 1}]}`, `{l: [{v: 2}, {v: 3}]}`, "l", `{l: [{v: 2}, {v: 3}]}`},
		"and so is another order": {`{l: [{name: a}, {name: b}]}`, `{l: [{name: b}, {name: a}]}`, "l", `{l: [{name: b}, {name: a}]}`},
		"and a command":           {`{l: [a, b]}`, `{l: [c, d]}`, "l", `{l: [c, d]}`},
	} {
		read := func(text string) (value object) {
			if err := yaml.Unmarshal([]byte(text), &value); err != nil {
				t.Fatal(err)
			}
			return value
		}
		before, after := read(c.before), read(c.after)
		changes := Changes(before, after)
		var places []string
		for _, change := range changes {
			places = append(places, change.Where())
		}
		if !slices.Equal(places, strings.Fields(c.places)) {
			t.Fatalf("%s: the changes are at %q, want %s", name, places, c.places)
		}
		for count, want := range map[int]string{0: c.before, 1: c.withFirst, len(changes): c.after} {
			if got := Apply(before, after, changes[:count]); !reflect.DeepEqual(got, read(want)) {
				t.Errorf("%s: %d changes give %v, want %s", name, count, got, want)
			}
		}
	}
}
