package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// HostRules returns the rules that farnode join grants a node on the host, whichever namespace each is for.
// config is the config file after its header.
func (s *Sandbox) HostRules(t T, node, config string) []rbacv1.PolicyRule {
	t.Helper()
	return rulesIn(t, s.hostManifest(t, node, config))
}

// InstallPolicies installs one set of admission policies, which serves any number of nodes, as farnode join's does. They take a second to come into force.
func (c *Cluster) InstallPolicies(t T, node string) {
	t.Helper()
	for document := range strings.SplitSeq(c.sandbox.hostManifest(t, node, ""), "\n---\n") {
		if strings.Contains(document, "\nkind: ValidatingAdmissionPolicy") {
			c.Apply(t, "", document)
		}
	}
}

// MakeHostAPISecret makes, as farnode join does, the empty Secret for a node's proxy. It is where a farnode outside the host looks.
func (c *Cluster) MakeHostAPISecret(t T, node string) {
	t.Helper()
	c.Apply(t, "kube-system", "{apiVersion: v1, kind: Secret, metadata: {name: hostapi-farnode-"+node+"}}")
}

func (s *Sandbox) hostManifest(t T, node, config string) string {
	t.Helper()
	const standIn = "some-node"
	binary := s.FarnodeBinary(t)
	printed, err := s.dryRuns.do(config, func() (string, error) {
		cmd := exec.Command(binary, "join", standIn, "--dry-run=host", "--config=/dev/stdin")
		if strings.Contains(config, "dir:") {
			// join refuses logs.keep.dir without a volume.
			cmd.Args = append(cmd.Args, "--log-volume=pvc/logs")
		}
		cmd.Stdin = strings.NewReader("apiVersion: farnode.dev/v1alpha1\nkind: Config\n" + config)
		out, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%s: %w: %s", cmd, err, out)
		}
		return string(out), err
	})
	check(t, err)
	return strings.ReplaceAll(printed, standIn, node)
}

// RemoteRules returns those of the shipped Role.
func (s *Sandbox) RemoteRules(t T) []rbacv1.PolicyRule {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(s.store.Repository, "manifests/remote/role.yaml"))
	check(t, err)
	return rulesIn(t, string(text))
}

func rulesIn(t T, manifest string) (rules []rbacv1.PolicyRule) {
	t.Helper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var role rbacv1.Role
		err := decoder.Decode(&role)
		if errors.Is(err, io.EOF) {
			return rules
		}
		check(t, err)
		rules = append(rules, role.Rules...)
	}
}
