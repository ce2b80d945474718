package webhook

import (
	"encoding/json"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

func TestThePatchGivesTheMutatedObject(t *testing.T) {
	objects := []string{
		`{}`, `{"a":null}`, `{"a":false}`, `{"a":{}}`, `{"a":[]}`, `{"a":[1,2]}`, `{"a":[1,{"b":2}]}`, `{"a":[1,{"c":null}]}`, `{"a":[3]}`,
		`{"a":{"farnode.dev/cluster":"east","~1":""}}`, `{"a":{"farnode.dev/cluster":"west"},"b":0}`,
	}
	parse := func(text string) (object map[string]any) {
		check(t, json.Unmarshal([]byte(text), &object))
		return object
	}
	for _, from := range objects {
		for _, to := range objects {
			patch := must(jsonPatch(parse(from), parse(to)))
			if (patch == nil) != (from == to) {
				t.Fatalf("%s to %s: patch %s", from, to, patch)
			}
			if patch == nil {
				continue
			}
			got, err := must(jsonpatch.DecodePatch(patch)).Apply([]byte(from))
			if err != nil || string(must(json.Marshal(parse(string(got))))) != to {
				t.Errorf("%s to %s: %s gives %s, %v", from, to, patch, got, err)
			}
		}
	}
}

func TestOnlyWhatWasChangedIsPatched(t *testing.T) {
	const big int64 = 1<<53 + 1 // No float64 holds it.
	type object = map[string]any
	for _, c := range []struct {
		name          string
		before, after object
		want          string
	}{
		{"a large integer is kept", object{"n": big}, object{"n": big, "a": true}, `[{"op":"add","path":"/a","value":true}]`},
		{"a large integer is added", object{}, object{"n": big}, `[{"op":"add","path":"/n","value":9007199254740993}]`},
		{"a large integer is changed", object{"n": big - 1}, object{"n": big}, `[{"op":"replace","path":"/n","value":9007199254740993}]`},
		{"only the Go type differs", object{"a": []any{"b"}, "n": 1.0}, object{"a": []string{"b"}, "n": 1}, ""},
		{"one item of a list", object{"a": []int{1, 2}}, object{"a": []int{1, 3}}, `[{"op":"replace","path":"/a/1","value":3}]`},
	} {
		if got := string(must(jsonPatch(c.before, c.after))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
