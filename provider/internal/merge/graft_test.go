package merge

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

type graftCases map[string]struct{ before, after, target, want string }

func TestGraftCarriesOnlyTheChange(t *testing.T) {
	graftCases{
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
	}.check(t, SchemaOf[struct{}]())
}

func (cases graftCases) check(t *testing.T, schema Schema) {
	t.Helper()
	for name, c := range cases {
		target := parse(t, c.target)
		if got := Graft(parse(t, c.before), parse(t, c.after), target, schema); !reflect.DeepEqual(got, parse(t, c.want)) {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
		if !reflect.DeepEqual(target, parse(t, c.target)) {
			t.Errorf("%s: the target was changed", name)
		}
	}
}

func TestGraftGoesByTheSchemasKey(t *testing.T) {
	type keyed struct {
		L []struct{} `json:"l" patchMergeKey:"id"`
	}
	graftCases{
		"the key beats a name": {
			`{l: [{id: 1, name: a}, {id: 2, name: b}]}`, `{l: [{id: 1, name: b}, {id: 2, name: a}]}`,
			`{l: [{id: 1, name: a, d: 1}, {id: 2, name: b}]}`, `{l: [{id: 1, name: b, d: 1}, {id: 2, name: a}]}`,
		},
		"an item that both sides added is there once": {
			`{l: []}`, `{l: [{id: 1, v: 1}]}`, `{l: [{id: 1, d: 1}]}`, `{l: [{id: 1, v: 1, d: 1}]}`,
		},
		"with no before no item is doubled or removed": {
			`{}`, `{l: [{id: 1, v: 2}]}`, `{l: [{id: 1, v: 1, d: 1}, {id: 2}]}`, `{l: [{id: 1, v: 2, d: 1}, {id: 2}]}`,
		},
	}.check(t, SchemaOf[keyed]())
}

func TestGraftKeepsAdditionsInAPodSpec(t *testing.T) {
	graftCases{
		"a repeated variable is removed": {
			`{containers: [{name: c, env: [{name: A, value: a}, {name: A, value: b}]}]}`,
			`{containers: [{name: c, env: [{name: A, value: b}]}]}`,
			`{containers: [{name: c, env: [{name: S}, {name: A, value: a}, {name: A, value: b, d: 1}]}]}`,
			`{containers: [{name: c, env: [{name: S}, {name: A, value: b, d: 1}]}]}`,
		},
		"a renamed container is a new one": {
			`{containers: [{name: a, image: i}]}`, `{containers: [{name: b, image: i}]}`,
			`{containers: [{name: a, image: i, d: 1}]}`, `{containers: [{name: b, image: i}]}`,
		},
		"an empty key is a missing one": {
			`{containers: [{name: "", image: a}]}`, `{containers: [{name: "", image: b}]}`,
			`{containers: [{image: a, d: 1}]}`, `{containers: [{image: b, d: 1}]}`,
		},
		"a named port gets another number": {
			`{containers: [{name: c, ports: [{name: p, containerPort: 1}]}]}`, `{containers: [{name: c, ports: [{name: p, containerPort: 2}]}]}`,
			`{containers: [{name: c, ports: [{name: p, containerPort: 1, d: 1}]}]}`,
			`{containers: [{name: c, ports: [{name: p, containerPort: 2, d: 1}]}]}`,
		},
		"a key that is a setting is rewritten": {
			`{topologySpreadConstraints: [{topologyKey: a}]}`, `{topologySpreadConstraints: [{topologyKey: b}]}`,
			`{topologySpreadConstraints: [{topologyKey: a, d: 1}]}`, `{topologySpreadConstraints: [{topologyKey: b, d: 1}]}`,
		},
		"both sides add their first toleration": {
			`{}`, `{tolerations: [{key: a}]}`, `{tolerations: [{key: z}]}`, `{tolerations: [{key: a}, {key: z}]}`,
		},
	}.check(t, SchemaOf[corev1.PodSpec]())
}

func TestGraftKeepsAdditionsInAListWithNoKey(t *testing.T) {
	const two, scaled = `{l: [{id: a, r: 1}, {id: b, r: 1}]}`, `{l: [{id: a, r: 5}, {id: b, r: 7}]}`
	graftCases{
		"an item is edited":  {two, `{l: [{id: a, r: 1}, {id: b, r: 1, v: 1}]}`, scaled, `{l: [{id: a, r: 5}, {id: b, r: 7, v: 1}]}`},
		"an item is removed": {two, `{l: [{id: b, r: 1}]}`, scaled, `{l: [{id: b, r: 7}]}`},
		"an item is put first": {
			two, `{l: [{id: c}, {id: a, r: 1}, {id: b, r: 1}]}`, scaled, `{l: [{id: c}, {id: a, r: 5}, {id: b, r: 7}]}`,
		},
		"the items change places":             {two, `{l: [{id: b, r: 1}, {id: a, r: 1}]}`, scaled, `{l: [{id: b, r: 7}, {id: a, r: 5}]}`},
		"one is removed and the other edited": {two, `{l: [{id: b, r: 1, v: 1}]}`, scaled, `{l: [{id: b, r: 7, v: 1}]}`},
		"the target has put an item first": {
			two, `{l: [{id: a, r: 1}, {id: b, r: 2}]}`,
			`{l: [{id: s, r: 1}, {id: a, r: 5}, {id: b, r: 7}]}`, `{l: [{id: s, r: 1}, {id: a, r: 5}, {id: b, r: 2}]}`,
		},
		"what the target appended stays last": {
			`{l: [{id: a}]}`, `{l: [{id: a}, {id: b}]}`, `{l: [{id: a}, {id: z}]}`, `{l: [{id: a}, {id: b}, {id: z}]}`,
		},
		"items with no text go by position": {
			`{l: [{r: 1}, {r: 2}]}`, `{l: [{r: 1, v: 1}, {r: 2}]}`, `{l: [{r: 2}, {r: 5}]}`, `{l: [{r: 2, v: 1}, {r: 5}]}`,
		},
		"equal items go by position": {
			`{l: [{r: 1}, {r: 1}]}`, `{l: [{r: 1, v: 1}, {r: 1}]}`, `{l: [{r: 5}, {r: 7}]}`, `{l: [{r: 5, v: 1}, {r: 7}]}`,
		},
		"a name beats the other content": {
			`{l: [{groupName: a, i: p, j: p}, {groupName: b, i: q, j: q}]}`, `{l: [{groupName: b, i: p, j: p}]}`,
			`{l: [{groupName: a, i: p, j: p, r: 5}, {groupName: b, i: q, j: q, r: 7}]}`, `{l: [{groupName: b, i: p, j: p, r: 7}]}`,
		},
		"with no before no item is doubled": {`{}`, `{l: [{id: a, v: 2}]}`, `{l: [{id: a, v: 1}]}`, `{l: [{id: a, v: 2}]}`},
	}.check(t, SchemaOf[struct{}]())
}

// Translation edits a pod spec by a graft, so an item that was paired wrongly could reach the remote untranslated.
func TestGraftOnAnUntouchedTargetGivesExactlyTheEdit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spec := func(field string) object {
		items := []any{}
		for range random.IntN(5) {
			item := object{}
			for _, name := range []string{"name", "key", "topologyKey", "v"} {
				if n := random.IntN(5); n > 0 {
					item[name] = strconv.Itoa(n)
				}
			}
			items = append(items, item)
		}
		return object{field: items}
	}
	for range 1000 {
		for _, field := range []string{"volumes", "tolerations", "topologySpreadConstraints", "unknown"} {
			before, after := spec(field), spec(field)
			if got := Graft(before, after, before, SchemaOf[corev1.PodSpec]()); !reflect.DeepEqual(got, after) {
				t.Fatalf("from %v to %v: got %v", before, after, got)
			}
		}
	}
}
