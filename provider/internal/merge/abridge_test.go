package merge

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestAnAbridgedValueIsRestoredFromWhatStillHasItsParts(t *testing.T) {
	var env []any
	conf := object{}
	for i := range 3000 {
		env = append(env, object{"name": fmt.Sprint("V", i), "value": digestOf(i)})
		conf[fmt.Sprint("key.", i)] = digestOf(i)
	}
	original := object{"script": strings.Repeat("x", 1<<17), "env": env, "conf": conf, "replicas": int64(1)}
	with := func(field string, value any) object {
		changed := maps.Clone(original)
		changed[field] = value
		return changed
	}
	lessConf := maps.Clone(conf)
	delete(lessConf, "key.7")
	lessEnv := with("env", slices.Delete(slices.Clone(env), 1500, 1501))

	const size = 32 << 10
	abridged := Abridge(original, size)
	if got := len(jsonText(abridged)); got > size+size/4 {
		t.Fatalf("it takes %d bytes, and should take about %d", got, size)
	}
	for name, c := range map[string]struct {
		sources  []any
		want     object
		complete bool
	}{
		"a small part has changed": {[]any{with("replicas", int64(2))}, original, true},
		"a long text has changed":  {[]any{with("script", "y")}, with("script", ""), true},
		"each source lacks a part": {[]any{with("script", "y"), with("conf", lessConf)}, original, true},
		"two change the same list": {[]any{lessEnv, with("env", append(slices.Clone(env), object{"name": "ADDED"}))}, original, true},
		"no source has an item":    {[]any{lessEnv}, nil, false},
	} {
		got, complete := Restore(abridged, c.sources...)
		if complete != c.complete {
			t.Errorf("%s: complete is %v", name, complete)
		}
		if c.complete && !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: the value has not come back", name)
		}
		if kept := len(got.(object)["env"].([]any)); kept < len(env)-10*runLength {
			t.Errorf("%s: only %d items have come back", name, kept)
		}
	}
}

func TestAnItemThatCannotBeRestoredKeepsItsName(t *testing.T) {
	item := object{"name": "a"}
	for i := range 20 {
		item[fmt.Sprint("field", i)] = "value"
	}
	got, complete := Restore(Abridge([]any{item}, 60))
	if want := []any{object{"name": "a"}}; complete || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v and false", got, complete, want)
	}
}
