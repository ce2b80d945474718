package yamlfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type item struct {
	Name string `json:"name"`
	Size int    `json:"size,omitempty"`
}

type document struct {
	Text  string          `json:"text,omitempty"`
	Items []item          `json:"items,omitempty" patchMergeKey:"name"`
	Raw   Raw             `json:"raw,omitempty"`
	Loose *struct{ Open } `json:"loose,omitempty"`
}

// outcome is the error, or else the value as JSON.
func outcome[T any](t *testing.T, value T, err error) string {
	t.Helper()
	if err != nil {
		return err.Error()
	}
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestDecodeGoesByTheTypeAndGivesEachErrorALine(t *testing.T) {
	for text, want := range map[string]string{
		"text: 007":                       `{"text":"007"}`,
		"text: &a b\nitems: [name: *a]":   `{"text":"b","items":[{"name":"b"}]}`,
		"loose: {unknown: 1}":             `{"loose":{}}`,
		"raw: {1: 2001-01-01}":            `{"raw":"{\"1\":\"2001-01-01\"}"}`,
		"raw: '1: 2001-01-01'":            `{"raw":"{\"1\":\"2001-01-01\"}"}`,
		"# nothing":                       "f: the file holds only comments",
		" \n":                             "f: the file is empty; if it is meant to be, put a comment in it",
		`{"text": "\/ \ud83d\ude00 \\/"}`: `{"text":"/ 😀 \\/"}`,
		"text: a\n\x00":                   "f: line 2: control characters are not allowed; save the file as UTF-8",
		"text: a\n---\ntext: b":           "f: line 3: a second document; the file must hold one",
		"text: a\ntxet: b":                `f: line 2: unknown field "txet"; did you mean "text"?`,
		"text: [a]":                       "f: line 1: text: want a single value",
		"items: a":                        "f: line 1: items: want a list, as in [a, b]",
		"items: [a]":                      "f: line 1: items[0]: want a mapping, as in key: value",
		"items:\n- name: a\n  size: big":  "f: line 3: items[0].size: want a whole number",
	} {
		var d document
		err := Decode("f", []byte(text), &d)
		if got := outcome(t, d, err); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestLayersMergeByKeyAndRememberWhoSetAField(t *testing.T) {
	var layers Layers[document]
	// The item of the first layer is on lines 9 and 10.
	base := "text: base" + strings.Repeat("\n", 7) + "items:\n- name: a\n  size: 1"
	for i, text := range []string{base, "text: own\nitems: [name: b]"} {
		if err := layers.Add(fmt.Sprint("f", i), []byte(text), func(map[string]any) error { return nil }); err != nil {
			t.Fatal(err)
		}
	}
	var d document
	err := layers.Decode(&d)
	if got, want := outcome(t, d, err), `{"text":"own","items":[{"name":"a","size":1},{"name":"b"}]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for path, want := range map[string]string{
		"text":          "f1: line 1",
		"items[0]":      "f0: line 9",
		"items[0].size": "f0: line 10",
		"items[1].size": "f1: line 2",
		"raw":           "",
	} {
		if got := layers.Position(path); got != want {
			t.Errorf("%s is at %q, want %q", path, got, want)
		}
	}
}
