package merge

import (
	"reflect"
	"testing"
)

func TestGraftCarriesOnlyTheChange(t *testing.T) {
	for name, c := range map[string]struct{ before, after, target, want string }{
		"the target's own fields stay":      {`{a: 1}`, `{a: 2}`, `{a: 1, b: 1}`, `{a: 2, b: 1}`},
		"and its own values":                {`{a: 1, b: 1}`, `{a: 2, b: 1}`, `{a: 1, b: 5}`, `{a: 2, b: 5}`},
		"and what it lacks stays out":       {`{a: 1, b: {}}`, `{a: 2, b: {}}`, `{a: 1}`, `{a: 2}`},
		"a removed field goes":              {`{a: {b: 1, c: 1}}`, `{a: {b: 1}}`, `{a: {b: 1, c: 1, d: 1}}`, `{a: {b: 1, d: 1}}`},
		"with no before nothing is removed": {`{}`, `{a: {b: 1}}`, `{a: {c: 1}}`, `{a: {b: 1, c: 1}}`},
		"named items keep their additions and places": {
			`{l: [{name: a, v: 1}, {name: b}]}`, `{l: [{name: a, v: 2}, {name: c}]}`,
			`{l: [{name: s}, {name: a, v: 1, d: 1}, {name: b}]}`, `{l: [{name: s}, {name: a, v: 2, d: 1}, {name: c}]}`,
		},
		"an item that the target dropped stays out": {
			`{l: [{name: a}, {name: b}]}`, `{l: [{name: a}, {name: b}, {name: c}]}`, `{l: [{name: b}]}`, `{l: [{name: b}, {name: c}]}`,
		},
		"repeated names go by position": {
			`{l: [{name: a, v: 1}, {name: a, v: 2}]}`, `{l: [{name: a, v: 1}, {name: a, v: 3}]}`,
			`{l: [{name: a, v: 1, d: 1}, {name: a, v: 2}]}`, `{l: [{name: a, v: 1, d: 1}, {name: a, v: 3}]}`,
		},
		"what was appended to a plain list stays": {`{l: [a]}`, `{l: [b, c]}`, `{l: [a, z]}`, `{l: [b, c, z]}`},
	} {
		target := parse(t, c.target)
		if got := Graft(parse(t, c.before), parse(t, c.after), target); !reflect.DeepEqual(got, parse(t, c.want)) {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
		if !reflect.DeepEqual(target, parse(t, c.target)) {
			t.Errorf("%s: the target was changed", name)
		}
	}
}
