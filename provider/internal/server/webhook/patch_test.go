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
