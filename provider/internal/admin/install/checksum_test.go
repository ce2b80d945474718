package install

import "testing"

func TestOnlyWhatNeedsARestartChangesTheChecksum(t *testing.T) {
	usual := Settings{Files: map[string]string{ConfigKey: "host: {qps: 5}"}}.restartChecksum()
	for name, c := range map[string]struct {
		files    map[string]string
		restarts bool
	}{
		"a rewrite and the pool": {map[string]string{ConfigKey: "{host: {qps: 5}, pool: a, rewrites: {images: [{from: a, to: b}]}}"}, false},
		"a neighbour of a key":   {map[string]string{ConfigKey: "{host: {qps: 5, namespaces: [a]}, logs: {followersPerNode: 1}}"}, false},
		"a key":                  {map[string]string{ConfigKey: "host: {qps: 6}"}, true},
		"a key that goes":        {map[string]string{ConfigKey: "{}"}, true},
		"a plugin":               {map[string]string{ConfigKey: "host: {qps: 5}", PluginPrefix + "a.yaml": "b"}, true},
	} {
		if got := (Settings{Files: c.files}).restartChecksum() != usual; got != c.restarts {
			t.Errorf("%s: the pods are replaced is %t", name, got)
		}
	}
}
