package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/yamlfile"
)

func call(t *testing.T, args ...string) (code int, out, errs string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code = Main(t.Context(), args, Streams{Out: &stdout, Err: &stderr})
	return code, stdout.String(), stderr.String()
}

func inDirWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("KUBECONFIG", "good")
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBadInputToTheNodesCommandsIsOneLineThatNamesTheCause(t *testing.T) {
	const header = "apiVersion: farnode.dev/v1alpha1\nkind: Config\n"
	inDirWith(t, map[string]string{
		"good": kubeconfig, "mistyped": strings.Replace(kubeconfig, "{token: hunter2}", "hunter2", 1), "x.wasm": "",
		"files.cfg": header + "kubeletAPI: {clientCAFile: ca.crt}\n", "mute.cfg": header + "metricsAddress: ''\n", "pod.cfg": "{apiVersion: v1, kind: Pod}",
	})
	for args, want := range map[string]string{
		"join":                       "give the node's name",
		"leave East":                 `"East" cannot name a node`,
		"doctor a,b=c":               "cannot name a node",
		"join east -n a'b --dry-run": "cannot name a namespace",
		"join east --dry-run=server": "not all, host or remote",
		"join east --dry-run remote": `unexpected argument "remote"`,
		"join east --dry-run=host --requests memory":                  "not a resource with an amount",
		"join east --dry-run=host --limits memory=1Mi":                "above their limit",
		"join east --pod-values pod.cfg":                              `unknown field "apiVersion"`,
		"join east --replicas 0":                                      "at least 1",
		"join east --dry-run --enabled-plugins rya":                   `did you mean "ray"`,
		"join east --dry-run --config files.cfg":                      "have no volume there",
		"join east --dry-run --config mute.cfg":                       "probes",
		"join east --dry-run --plugin-dir .":                          "x.wasm is a runtime plugin",
		"join east --dry-run --crd-file pod.cfg":                      "holds no CRD of an enabled plugin",
		"join east --remote-server 10.0.0.1":                          "not a URL",
		"join east --remote-only f":                                   "needs --remote-context",
		"join east --remote-context c --remote-only good":             "good exists",
		"join east --remote-context c --remote-only new":              "127.0.0.1:1 means this machine",
		"join east --remote-kubeconfig mistyped":                      "mistyped is not a kubeconfig",
		"status --kubeconfig mistyped":                                "mistyped is not a kubeconfig",
		"--kubeconfig absent status":                                  "open absent",
		"status --context d":                                          `no context "d"`,
		"status -o xml":                                               "not text, json or yaml",
		"status east --pool gpus":                                     "not both",
		"status":                                                      "connection refused",
		"doctor east":                                                 "on the host",
		"doctor east --reach $(id):80":                                "not HOST:PORT or a URL",
		"run --log-format xml --node-name a --remote-kubeconfig good": "not text or json",
		"completion csh":                                              "name a shell",
	} {
		if code, out, line := call(t, strings.Fields(args)...); code == 0 || out != "" || strings.Count(line, "\n") != 1 ||
			!strings.Contains(line, want) || strings.Contains(line, "hunter2") {
			t.Errorf("farnode %s: exit code %d and %q, want one line with %q", args, code, line, want)
		}
	}
}

func TestTheInstalledConfigSaysAllThatTheUsersFileDid(t *testing.T) {
	const example = "../../../manifests/config/flyte-eks-to-gke.yaml"
	unusual := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(unusual, []byte(`{apiVersion: farnode.dev/v1alpha1, kind: Config, enabledPlugins: [], admitOnHost: [], remote: {finalizer: false},
  capacity: {cpu: 1500m}, host: {namespaceSelector: {}}, mappings: {defaultServiceAccount: "", priorityClasses: [{name: a, remote: ""}, {name: "*"}]}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{example, unusual} {
		_, out, errs := call(t, "join", "east", "--dry-run=host", "--config", file)
		objects, err := yamlfile.Objects("the dry run", []byte(out))
		if err != nil {
			t.Fatal(err, errs)
		}
		installed := filepath.Join(t.TempDir(), "config.yaml")
		for _, o := range objects {
			if data, _ := o.Object["data"].(map[string]any); o.GetKind() == "ConfigMap" {
				err = os.WriteFile(installed, []byte(data["config.yaml"].(string)), 0o600)
			}
		}
		got, gotErr := config.Load(installed)
		want, wantErr := config.Load(file)
		want.NodeName, want.Remote.Kubeconfig = "", ""
		if err != nil || gotErr != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s (%v, %v, %v):\n got %+v\nwant %+v", file, err, gotErr, wantErr, got, want)
		}
	}
}

func TestRightsFollowTheEnabledPluginsAndFeatures(t *testing.T) {
	_, all, _ := call(t, "join", "east", "--dry-run=all")
	_, few, _ := call(t, "join", "east", "--dry-run=all", "--enabled-plugins=ray", "--tls-self-signed", "--remote-namespace=ml")
	for _, resource := range []string{"- sparkapplications/status\n", "- signers\n", "- deployments\n"} {
		if !strings.Contains(all, resource) || strings.Contains(few, resource) {
			t.Errorf("%q should be granted by default, and not for Ray alone with its own certificate", resource)
		}
	}
	for document := range strings.SplitSeq(all, "---\n") {
		if strings.Contains(document, "\nrules:") && strings.Contains(document, "*") {
			t.Errorf("a role has a wildcard:\n%s", document)
		}
	}
}

func TestAShellGetsCommandsFlagsAndContexts(t *testing.T) {
	inDirWith(t, map[string]string{"good": kubeconfig})
	for typed, want := range map[string]string{
		"jo": "join\t", "plugin in": "install\t", "leave east --fo": "--force\t", "join east --remote-context ": "c\n", "run --enabled-plugins ray,": "ray,spark\n",
	} {
		if _, out, _ := call(t, Arguments(append([]string{"/bin/kubectl_complete-farnode"}, strings.Split(typed, " ")...))...); !strings.Contains(out, want) {
			t.Errorf("after %q the shell gets %q, want %q", typed, out, want)
		}
	}
	if _, out, _ := call(t, "completion", "bash"); !strings.Contains(out, "__start_farnode") {
		t.Errorf("the script for bash is %q", out)
	}
}

func TestAnUpgradeMovesOnlyAnImageThatFollowedTheVersion(t *testing.T) {
	for image, want := range map[string]string{
		"":                           "farnode:v2",
		"example.com/farnode:v1":     "example.com/farnode:v2",
		"example.com/farnode:pinned": "example.com/farnode:pinned",
	} {
		if got := upgradedImage(image, "v1", "v2"); got != want {
			t.Errorf("%q becomes %q, want %q", image, got, want)
		}
	}
}
