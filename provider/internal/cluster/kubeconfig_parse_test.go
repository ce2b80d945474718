package cluster

import (
	"strings"
	"testing"
)

func TestABadKubeconfigGivesTheCauseAndNoCredential(t *testing.T) {
	const good = `apiVersion: v1
kind: Config
contexts:
- name: east
users:
- name: u
  user:
    token: hunter2
    client-key-data: hunter22hunter22
`
	if _, err := ParseKubeconfig("k", []byte(good)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, replacement, want string }{
		{"hunter22hunter22", "hunter22\n      hunter22", "line 9: client-key-data is not base64"},
		{"hunter22hunter22", "hunter22\nhunter22", "bad YAML at line 10: could not find expected ':'; look for a long line that was wrapped"},
		{"name: east", "name: 010", "contexts.name: want text; put a value such as 010 or no in quotes"},
		{"token: hunter2", "token: [hunter2]", "users.user.token: want text"},
		{"token: hunter2", "token: *hunter2", "bad YAML at line 8: unknown anchor; put a value"},
		{"token: hunter2", "token: !!int hunter2", "want a mapping with clusters"},
		{"token: hunter2", "token: &a [*a]", "line 8: its aliases expand the file"},
		{"users:", "users:\n- {name: u, user: {token: hunter2}}", "have the same name"},
		{"kind: Config", "kind: Secret", "want apiVersion: v1 and kind: Config"},
		{"users:", "users: # caf\xe9 ", "save it as UTF-8"},
		{good, "hunter2", "want a mapping with clusters"},
	} {
		_, err := ParseKubeconfig("k", []byte(strings.Replace(good, c.old, c.replacement, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want %q", c.replacement, err, c.want)
		}
	}
}
