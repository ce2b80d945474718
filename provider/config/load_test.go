package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// loadLayers loads one file for each text. All but those that start with a comment get the header, which has three lines.
func loadLayers(t *testing.T, texts ...string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	var files []string
	for i, text := range texts {
		if !strings.HasPrefix(text, "#") {
			text = header + text
		}
		files = append(files, filepath.Join(dir, fmt.Sprintf("%d.yaml", i)))
		if err := os.WriteFile(files[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(files...)
}

func TestALayerWithLinesCommentedOutLeavesTheOneBeforeAsItIs(t *testing.T) {
	const first = `host: {namespaces: [a], namespaceSelector: {matchLabels: {a: b}}, qps: 5}
remote: {namespace: borrowed}
capacity: {cpu: 1}
enabledPlugins: [ray]
mappings: {defaultServiceAccount: ""}
routes: [{name: r, plugins: [ray], namespaces: [a]}]
overlays: [{name: o, target: {plugin: ray}, patch: {spec: {}}}]
`
	want, err := loadLayers(t, first)
	if err != nil {
		t.Fatal(err)
	}
	for _, second := range []string{
		"# Nothing yet.\n",
		"# Nothing yet.\n---\n",
		"host:\n  # qps: 9\n",
		"remote:\n  # qps: 9\n",
		"host:\n  qps:\n  namespaces:\n  # - b\n",
		"host:\n  namespaces:\n  - # b\n",
		"host:\n  namespaceSelector:\n    matchLabels:\n      # c: d\n",
		"capacity:\n  cpu:\n",
		"enabledPlugins:\nroutes:\noverlays:\nmappings:\n",
		"mappings:\n  defaultServiceAccount:\n",
		"routes:\n- name: r\n  namespaces:\n",
		"overlays:\n- name: o\n  target:\n  patch:\n",
	} {
		if got, err := loadLayers(t, first, second); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v and %v", second, got, err)
		}
	}
}

func TestAFileThatCouldBeMisreadIsAnErrorThatNamesTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"host:\n  namespaces:\n  # - a":                        "0.yaml: line 5: host.namespaces has no value",
		"host:\n  namespaces:\n  - # a":                        "line 5: host.namespaces has no value",
		"host:\n  namespaceSelector:":                          "line 5: host.namespaceSelector has no value",
		"host: {namespaceSelector: {matchLabels: }}":           "line 4: host.namespaceSelector.matchLabels has no value",
		"host: {namespaceSelector: {matchLabels: {a: }}}":      "line 4: host.namespaceSelector.matchLabels.a has no value",
		"host: {namespaces: , namespaceSelector: }":            "has no value",
		"remote: {namespace: }":                                "remote.namespace has no value",
		"remote: {namespaces: }":                               "remote.namespaces has no value",
		"enabledPlugins:":                                      "enabledPlugins has no value",
		"admitOnHost:":                                         "admitOnHost has no value",
		"metricsAddress:":                                      "metricsAddress has no value",
		"tasks: {task-plugins: {enabled-plugins: }}":           "tasks.task-plugins.enabled-plugins has no value",
		"mappings:\n  defaultServiceAccount:":                  "line 5: mappings.defaultServiceAccount has no value",
		"mappings: {secrets: [{name: a, namespace: }]}":        "mappings.secrets[0].namespace has no value",
		"mappings: {secrets: [{name: a, remote: }]}":           "mappings.secrets[0].remote has no value",
		"routes: [{plugins: [ray], namespaces: }]":             "routes[0].namespaces has no value",
		"routes: [{plugins: [ray], namespaceSelector: }]":      "routes[0].namespaceSelector has no value",
		"routes: [{plugins: [ray], selector: }]":               "routes[0].selector has no value",
		"overlays: [{name: a, target: {namespaces: }}]":        "overlays[0].target.namespaces has no value",
		"overlays: [{name: a, target: {plugin: }}]":            "overlays[0].target.plugin has no value",
		"host:\n  qps: 1\n  namespaces: [a]\n qps: 2\npool: a": "line 7: did not find expected key",
		"host:\n  qps: 1\n\tnamespaces: [a]":                   "line 6: found a tab character",
		"host:\n  qps:\u00a01\n  namespaces: [a]":              "line 6: mapping values are not allowed in this context; look here and just above",
		`host: {qps: "5"}`:                                     "host.qps: want a whole number, without quotes",
		"hots:":                                                `unknown field "hots"`,
		"host: {qps: 2.5}":                                     "line 4: host.qps: want a whole number",
		"kubeletAPI: {port: 010250}":                           "kubeletAPI.port: want a whole number, with no zero in front",
		"tasks: {task-plugins: {Enabled-Plugins: [ray]}}":      `tasks.task-plugins: unknown field "Enabled-Plugins"; did you mean "enabled-plugins"?`,
		"tasks: {task_plugins: {enabled-plugins: [ray]}}":      `tasks: unknown field "task_plugins"; did you mean "task-plugins"?`,
		"# *-prod\nhost:\n  namespaces: [*-prod]\npool: a\n":   "line 3: unknown anchor; put a value that starts with * or & in quotes",
		"host:\n  namespaces:\n  - *":                          "line 6: did not find expected alphabetic or numeric character; put a value",
		"admitOnHost:\n- !skip":                                "line 5: admitOnHost[0]: YAML takes !skip for a tag",
		"admitOnHost: [null]":                                  "admitOnHost[0]: an item cannot be null",
		"pool: caf\xe9":                                        "line 4: pool: it holds a byte that is not UTF-8",
	} {
		if _, err := loadLayers(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSpellingsThatLeaveNoDoubtReadAsThePlainOne(t *testing.T) {
	for _, c := range []struct {
		layers []string
		plain  string
	}{
		{[]string{"overlays:\nroutes:\npool:\nallow:\nhost: {qps: }"}, ""},
		{[]string{"host: {namespaces: [a], namespaceSelector: }"}, "host: {namespaces: [a]}"},
		{[]string{"host: {namespaceSelector: {matchLabels: {a: b}, matchExpressions: }}"}, "host: {namespaceSelector: {matchLabels: {a: b}}}"},
		{[]string{"host:\n  namespaces:\n  - # a\n  - b"}, "host: {namespaces: [b]}"},
		{[]string{"host: {namespaces: }", "host: {namespaces: [a]}"}, "host: {namespaces: [a]}"},
		{[]string{"host: {namespaces: [a]}\npool: p", "host: null\npool: ~"}, ""},
		{[]string{"host: &h {qps: 1e2}\nremote: {<<: *h, routed: yes}"}, "host: {qps: 100}\nremote: {qps: 100, routed: true}"},
		{[]string{"nodeLabels: {a: 010, b: 1.10, 010: no}"}, `nodeLabels: {a: "010", b: "1.10", "010": "no"}`},
		{[]string{"pool: a # caf\xe9\n---\n\uFEFF" + header + "pool: b"}, "pool: b"},
		{[]string{"tasks: {backoff: {}, max-plugin-phase-versions: 1, task-plugins: {fallback-to-container-handler: true}}"}, ""},
	} {
		got, err := loadLayers(t, c.layers...)
		want, plainErr := loadLayers(t, c.plain)
		if err != nil || plainErr != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v and %v", c.layers, got, err, plainErr)
		}
	}
}
