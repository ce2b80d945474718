package install

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func kubeconfigWith(user string) []byte {
	return []byte(`{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "https://remote.example"}}], users: [{name: a, user: {` + user + `}}]}`)
}

func TestAStoredKubeconfigMayNotUseThisMachine(t *testing.T) {
	for user, want := range map[string]error{
		"token: a":                 nil,
		"tokenFile: a":             ErrNotSelfContained,
		"client-key: a":            ErrNotSelfContained,
		"exec: {command: a}":       ErrNotSelfContained,
		"auth-provider: {name: a}": ErrNotSelfContained,
	} {
		if _, err := Stored(kubeconfigWith(user)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", user, err, want)
		}
	}
}

func TestAGivenKubeconfigTakesItsTokenOnlyFromBesideIt(t *testing.T) {
	dir := t.TempDir()
	write := func(file string, data []byte) string {
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return file
	}
	for tokenDir, want := range map[string]string{dir: "token: sesame", t.TempDir(): "not beside it"} {
		token := write(filepath.Join(tokenDir, "token"), []byte("sesame\n"))
		text, err := ReadKubeconfig(write(filepath.Join(dir, "kubeconfig"), kubeconfigWith("tokenFile: "+token)), "", "")
		if got := fmt.Sprint(string(text), err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestTheRemotesAddressMustWorkFromAPod(t *testing.T) {
	for server, want := range map[string]bool{
		"https://remote.example:6443": true,
		"https://a:b@remote.example":  false,
		"remote.example":              false,
		"https://localhost:6443":      false,
		"https://[::1]:6443":          false,
		"https://0.0.0.0:6443":        false,
	} {
		if err := CheckServer(server); (err == nil) != want {
			t.Errorf("%s: got %v", server, err)
		}
	}
}
