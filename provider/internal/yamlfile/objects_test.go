package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

// The values here are those that "kubectl annotate --local" gives.
func TestManifestsReadAsWithKubectlAndKeepTheirLines(t *testing.T) {
	const (
		pod     = "apiVersion: v1\nkind: Pod\n"
		flowPod = "{apiVersion: v1, kind: Pod}"
		jsonPod = `{"apiVersion": "v1", "kind": "Pod", "spec": "a\/b \ud83d\ude00"}`
	)
	inUTF16 := "\xff\xfe" + strings.Join(strings.Split(pod+"---\n"+pod, ""), "\x00") + "\x00"
	longJSON := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod"%4061s}`, "")
	for _, c := range []struct{ name, text, want string }{
		{"words for booleans", pod + `spec: [no, yes, "no", 2024-01-02]`, `1 Pod [false,true,"no","2024-01-02"];`},
		{"merge keys", pod + "a: &a {b: 1}\nspec: {<<: *a, c: 2}", `1 Pod {"b":1,"c":2};`},
		{"escapes of JSON", jsonPod, `1 Pod "a/b 😀";`},
		{"JSON objects in a row", jsonPod + "\n\n" + jsonPod + jsonPod, `1 Pod "a/b 😀";3 Pod "a/b 😀";3 Pod "a/b 😀";`},
		{"one line of 4096 bytes", longJSON, "1 Pod null;"},
		{"a List", flowPod + "\n---\n{apiVersion: v1, kind: List, items: [" + flowPod + "," + flowPod + "]}", "1 Pod null;3 Pod null;3 Pod null;"},
		{"a PodList", "{apiVersion: v1, kind: PodList, items: [{spec: a}]}", `1 Pod "a";`},
		{"byte order marks", "\uFEFF" + pod + "---\n\uFEFF" + pod, "1 Pod null;4 Pod null;"},
		{"UTF-16", inUTF16, "1 Pod null;4 Pod null;"},
		{"CRLF and empty documents", "---\r\n# a\r\n---\r\n---\r\n\r\n" + flowPod + "\r\n---\r\n", "6 Pod null;"},
		{"Latin-1 in a comment", "# caf\xe9\n" + pod, "2 Pod null;"},
		{"only comments", "# a", ""},

		{"no apiVersion", "kind: Pod", "f: line 1: not a Kubernetes object: it needs apiVersion and kind"},
		{"no mapping", pod + "---\n- a", "f: line 4: not a Kubernetes object: it needs apiVersion and kind"},
		{"a later mistake", pod + "---\n" + pod + "spec: *a", "f: line 6: unknown anchor; " + quoteHint},
	} {
		objects, err := Objects("f", []byte(c.text))
		var got string
		for _, o := range objects {
			got += fmt.Sprintf("%d %s %s;", o.Line, o.GetKind(), outcome(t, o.Object["spec"], nil))
		}
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestMetadataOfTheWrongTypeIsAnError(t *testing.T) {
	for text, field := range map[string]string{
		"{apiVersion: v1, kind: Pod, metadata: {labels: {team: a, v: 1}}}":             "metadata.labels",
		"{apiVersion: v1, kind: Pod, metadata: {namespace: 123}}":                      "metadata.namespace",
		"{apiVersion: v1, kind: PodList, items: [{metadata: {annotations: {a: no}}}]}": "metadata.annotations",
	} {
		_, err := Objects("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), field) || !strings.HasSuffix(err.Error(), "put the value in quotes") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
