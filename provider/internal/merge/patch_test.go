package merge

import (
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestPatchMergesListsByKey(t *testing.T) {
	const two = `{containers: [{name: a, image: x, env: [{name: A, value: "1"}, {name: B}, {name: A, value: "3"}]}, {name: b, future: 1}]}`
	for name, c := range map[string]struct{ original, patch, want string }{
		"order stays, and new items go last": {
			two, `{containers: [{name: c}, {name: b, image: z}, {name: a, env: [{name: C}]}]}`,
			`{containers: [{name: a, image: x, env: [{name: A, value: "1"}, {name: B}, {name: A, value: "3"}, {name: C}]}, {name: b, future: 1, image: z}, {name: c}]}`,
		},
		"a star is every item": {
			`{containers: [{name: a}, {name: b}]}`, `{containers: [{name: "*", env: [{name: C}]}], initContainers: [{name: "*", image: z}]}`,
			`{containers: [{name: a, env: [{name: C}]}, {name: b, env: [{name: C}]}]}`,
		},
		"delete an item, or one that is not there": {
			two, `{containers: [{name: a, $patch: delete}, {name: z, $patch: delete}]}`, `{containers: [{name: b, future: 1}]}`,
		},
		"delete the last item": {`{volumes: [{name: v}]}`, `{volumes: [{name: v, $patch: delete}]}`, `{}`},
		"replace an item": {
			`{volumes: [{name: v, emptyDir: {}}, {name: w}]}`, `{volumes: [{name: v, $patch: replace, nfs: {path: /}}]}`,
			`{volumes: [{name: v, nfs: {path: /}}, {name: w}]}`,
		},
		"replace a list":              {two, `{containers: [{$patch: replace}, {name: z}]}`, `{containers: [{name: z}]}`},
		"replace a map, there or not": {`{nodeSelector: {a: b}}`, `{nodeSelector: {$patch: replace, c: d}, os: {$patch: replace, name: e}}`, `{nodeSelector: {c: d}, os: {name: e}}`},
		"delete a map, or one entry":  {`{os: {name: e}, nodeSelector: {a: b, c: d}}`, `{os: {$patch: delete}, nodeSelector: {a: null}}`, `{nodeSelector: {c: d}}`},
		"a list with no key is whole": {`{containers: [{name: a, args: [a, b]}]}`, `{containers: [{name: a, args: [c]}]}`, `{containers: [{name: a, args: [c]}]}`},
		"a toleration is added, once": {`{tolerations: [{operator: Exists}, {key: a}]}`, `{tolerations: [{key: a}, {key: b}]}`, `{tolerations: [{operator: Exists}, {key: a}, {key: b}]}`},
		"or deleted by its key alone": {`{tolerations: [{key: a, effect: NoSchedule}, {key: b}]}`, `{tolerations: [{key: a, $patch: delete}]}`, `{tolerations: [{key: b}]}`},
	} {
		original, patch := parse(t, c.original), parse(t, c.patch)
		if got, err := Patch(original, patch, SchemaOf[corev1.PodSpec]()); err != nil || !reflect.DeepEqual(got, parse(t, c.want)) {
			t.Errorf("%s: got %v and %v, want %s", name, got, err, c.want)
		}
		if !reflect.DeepEqual(original, parse(t, c.original)) || !reflect.DeepEqual(patch, parse(t, c.patch)) {
			t.Errorf("%s: an argument was changed", name)
		}
	}
}

func TestAPatchThatMakesNoSenseSaysWhy(t *testing.T) {
	for patch, want := range map[string]string{
		`{os: {$patch: remove}}`:                                 "os: $patch: remove makes no sense",
		`{containers: [a]}`:                                      "containers: item 0 is not a mapping",
		`{containers: [{name: "*"}, {name: a}]}`:                 "two items of the patch",
		`{readinessGates: [{conditionType: a, $patch: delete}]}`: "have no key",
	} {
		_, err := Patch(parse(t, `{containers: [{name: a}]}`), parse(t, patch), SchemaOf[corev1.PodSpec]())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", patch, err, want)
		}
	}
}
