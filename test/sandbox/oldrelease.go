package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// oldCommit is the oldest release whose running jobs an upgrade must adopt.
const oldCommit = "15501183eeff7de3ea1f8bfc3ef7e86cccc08cad"

// An OldRelease is a farnode to upgrade from, built from the repository's own history.
type OldRelease struct {
	// Binary is the path of its farnode.
	Binary string
	tree   string
}

// OldRelease skips the test in a checkout that lacks the history. Under CI=true it fails the test instead.
func (s *Sandbox) OldRelease(t T) OldRelease {
	t.Helper()
	tree, err := s.store.FarnodeAt(oldCommit)
	if errors.Is(err, programs.ErrNoHistory) && os.Getenv("CI") != "true" {
		t.Skipf("%v", err)
	}
	check(t, err)
	return OldRelease{Binary: filepath.Join(tree, "bin/farnode"), tree: tree}
}

// Chart returns the directory of its Helm chart.
func (o OldRelease) Chart() string { return filepath.Join(o.tree, "manifests/helm/farnode") }

// fetchOldRelease leaves a missing history to the test that needs it.
func fetchOldRelease(store *programs.Store) error {
	if _, err := store.FarnodeAt(oldCommit); !errors.Is(err, programs.ErrNoHistory) {
		return err
	}
	return nil
}

// RemoteAccount returns a new account with the Role that the release shipped.
func (o OldRelease) RemoteAccount(t T, remote *Cluster, namespace string) *User {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(o.tree, "manifests/remote/role.yaml"))
	check(t, err)
	return remote.ServiceAccount(t, namespace, UniqueName(t), rulesIn(t, string(text))...)
}

// HostAccount returns a new account with the rules that the release's join grants a node, and under its admission policies.
// Those hold only in this namespace, so that tests which share the host do not feel them.
func (o OldRelease) HostAccount(t T, host *Cluster, namespace, node, plugins string) *User {
	t.Helper()
	manifest, err := exec.Command(o.Binary, "join", node, "--dry-run=host", "--namespace", namespace, "--enabled-plugins", plugins).Output()
	check(t, err)
	scope := "\n  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}}"
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		switch {
		case strings.Contains(document, "\nkind: ValidatingAdmissionPolicyBinding\n"):
			host.Apply(t, "", document+scope)
		case strings.Contains(document, "\nkind: ValidatingAdmissionPolicy\n"):
			host.Apply(t, "", document)
		}
	}
	user := host.ServiceAccount(t, namespace, "farnode-"+node)
	host.GrantClusterWide(t, user, rulesIn(t, string(manifest))...)
	return user
}
