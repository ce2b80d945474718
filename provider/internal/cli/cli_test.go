package cli

import (
	"bytes"
	"context"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

const kubeconfig = `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}], users: [{name: u, user: {token: hunter2}}]}`

func TestBadInputIsOneLineThatNamesTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	const header = "apiVersion: farnode.dev/v1alpha1\nkind: Config\n"
	for name, text := range map[string]string{
		"good":       kubeconfig,
		"empty":      "",
		"torn":       "users:\n- user: {token: hunter2\n",
		"mistyped":   strings.Replace(kubeconfig, "{token: hunter2}", "hunter2", 1),
		"no-context": strings.Replace(kubeconfig, "current-context: c", "current-context: other", 1),
		"no-ca":      strings.Replace(kubeconfig, "{server:", "{certificate-authority: ca.crt, server:", 1),
		"typo.yaml":  header + "remote:\n  namspace: a\n",
		"type.yaml":  header + "outageGrace: 5\n",
		"list.yaml":  header + "enabledPlugins: ray\n",
		"twice.yaml": header + "pool: a\npool: b\n",
		"two.yaml":   header + "---\n" + header + "pool: a b\n",
		"tab.yaml":   header + "remote:\n\tnamespace: a\n",
		"kind.yaml":  "pool: a\n",
		"route.yaml": header + "routes: [{plugins: [pod]}]\n",
		"map.yaml":   header + "mappings: {claims: [{name: '[', remote: a}]}\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()

	const run = "run --node-name east --kubeconfig good --remote-kubeconfig good --address 127.0.0.1 "
	for args, want := range map[string]string{
		"":                           "no command given",
		"rum":                        `did you mean "run"`,
		"run":                        "--node-name (nodeName) is required",
		"run --node-name east":       "--remote-kubeconfig (remote.kubeconfig) is required",
		run + "extra":                `unexpected argument "extra"`,
		run + "--nodename x":         `did you mean "--node-name"`,
		run + "--node-name East":     `--node-name (nodeName): "East"`,
		run + "--hand-back-after 0s": "--hand-back-after (handBackAfter) must be above zero",
		run + "--preference high":    `invalid argument "high" for "--preference"`,
		"join east --dry-run=all --hand-back-after=-1m":                  "--hand-back-after (handBackAfter) must be above zero",
		run + "--outage-grace soon":                                      `invalid argument "soon" for "--outage-grace"`,
		run + "--port 70000":                                             "70000 is not a port",
		run + "--address here":                                           `"here" is not an IP address`,
		run + "--remote-namespace A,b":                                   `--remote-namespace (remote.namespace): "A,b"`,
		run + "--enabled-plugins ray,sprak":                              `unknown plugin "sprak"; did you mean "spark"`,
		run + "--enabled-plugins ray --default-for spark":                `plugin "spark" is not enabled`,
		run + "--tls-cert-file a":                                        "go together",
		run + "--tls-cert-file a --tls-key-file b":                       "no such file",
		run + "--log-level loud":                                         `"loud" is not`,
		run + "--remote-kubeconfig absent":                               "the remote's kubeconfig: open absent: no such file",
		run + "--kubeconfig absent":                                      "the host's kubeconfig: open absent: no such file",
		run + "--remote-kubeconfig empty":                                "no current-context",
		run + "--remote-kubeconfig torn":                                 "torn is not a kubeconfig: bad YAML at line 2",
		run + "--remote-kubeconfig mistyped":                             "mistyped is not a kubeconfig",
		run + "--remote-kubeconfig no-context":                           "context was not found for specified context: other",
		run + "--remote-kubeconfig no-ca":                                "ca.crt",
		run + "--config absent":                                          "cannot read the config",
		run + "--config empty":                                           "empty: the file is empty",
		run + "--config typo.yaml":                                       `typo.yaml: line 4: remote: unknown field "namspace"; did you mean "namespace"`,
		run + "--config type.yaml":                                       "type.yaml: line 3: outageGrace",
		run + "--config list.yaml":                                       "line 3: enabledPlugins: want a list",
		run + "--config twice.yaml":                                      `line 4: mapping key "pool" already defined`,
		run + "--config two.yaml":                                        `two.yaml: line 6: --pool (pool): "a b"`,
		run + "--config tab.yaml":                                        "line 4: found character that cannot start any token; look for a tab",
		run + "--config kind.yaml":                                       "want apiVersion: farnode.dev/v1alpha1",
		run + "--config route.yaml":                                      "needs webhook.enabled",
		run + "--config map.yaml":                                        `mappings.claims[0]: "[" is not a pattern`,
		run + "--port " + strconv.Itoa(taken.Addr().(*net.TCPAddr).Port): "address already in use",
	} {
		var out, errs bytes.Buffer
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		code := Main(ctx, strings.Fields(args), Streams{Out: &out, Err: &errs})
		cancel()
		if line := errs.String(); code == 0 || out.Len() > 0 || strings.Count(line, "\n") != 1 || !strings.Contains(line, want) || strings.Contains(line, "hunter2") {
			t.Errorf("farnode %s: exit code %d and %q, want one line with %q", args, code, line, want)
		}
	}
}

func TestHelpAndVersionSucceed(t *testing.T) {
	for args, want := range map[string]string{
		"--help": "run ", "help run": "--remote-kubeconfig", "run -h": "--outage-grace",
		"version": "farnode ", "plugin --help": "install ", "help plugin check": "--sample",
	} {
		var out bytes.Buffer
		if code := Main(t.Context(), strings.Fields(args), Streams{Out: &out, Err: &out}); code != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("farnode %s: exit code %d and %q", args, code, &out)
		}
	}
}
