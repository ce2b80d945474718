//go:build slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/test/sandbox"
)

// A hangingPlugin gives a token that lasts 2 s. While its directory has the file hang, it starts a child and waits for that.
type hangingPlugin struct{ credentialsDir }

// newHangingPlugin also returns a kubeconfig in which the plugin stands for a user.
func newHangingPlugin(r *rig, user *sandbox.User) (hangingPlugin, string) {
	p := hangingPlugin{credentialsDir{r, r.TempDir()}}
	const version = "client.authentication.k8s.io/v1"
	script := p.put("plugin", fmt.Sprintf(`cd %s
if [ -e hang ]; then sleep 300 >/dev/null 2>&1 & echo $! >>children; wait; fi
echo '{"apiVersion": %q, "kind": "ExecCredential",
  "status": {"token": "'$1'", "expirationTimestamp": "'$(date -u -d '2 seconds' +%%FT%%TZ)'"}}'`, p.path, version))
	return p, p.putKubeconfig(user, &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: version, Command: "sh", Args: []string{script, user.Token}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}})
}

// hangOnce has the plugin hang, mends it for later runs, and waits until the child of that run has been ended.
func (p hangingPlugin) hangOnce(meanwhile func()) {
	p.Helper()
	hang := p.put("hang", "")
	meanwhile()
	var child string
	sandbox.Eventually(p, func() error {
		children, _ := os.ReadFile(filepath.Join(p.path, "children"))
		child, _, _ = strings.Cut(string(children), "\n")
		return wantThat(child != "", "the plugin has not been run")
	})
	p.must(os.Remove(hang))
	sandbox.Within(p, sandbox.Timeout+20*time.Second, func() error {
		// A process that has ended has no command line, even if nobody has reaped it.
		command, _ := os.ReadFile("/proc/" + child + "/cmdline")
		return wantThat(len(command) == 0, "the plugin's child still runs")
	})
}

func TestACredentialPluginThatHangsIsEnded(t *testing.T) {
	parallel(t)
	checkRecovered := func(r *rig, user *sandbox.User) {
		r.create("after", "true", unschedulable)
		r.awaitCopy("after")
		r.equal("starts of farnode", strings.Count(r.farnode.Log(), "farnode has started"), 1)
		r.equal("a token in the log", strings.Contains(r.farnode.Log(), user.Token), false)
	}
	t.Run("the remote's", func(t *testing.T) {
		defer parallelPart(t)()
		var plugin hangingPlugin
		r := newRig(t, setup{before: func(r *rig, o *sandbox.FarnodeOptions) {
			plugin, o.RemoteKubeconfig = newHangingPlugin(r, r.remoteUser)
		}})
		plugin.hangOnce(func() {
			shown := r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
			r.equal("the node's reason", shown.Reason, "CredentialPlugin")
			r.checkHas("the node's message", shown.Message, `credential plugin "sh"`)
		})
		r.awaitCondition("RemoteReachable", corev1.ConditionTrue)
		checkRecovered(r, r.remoteUser)
	})
	t.Run("the host's", func(t *testing.T) {
		defer parallelPart(t)()
		var plugin hangingPlugin
		r := newRig(t, setup{before: func(r *rig, o *sandbox.FarnodeOptions) { plugin, o.HostKubeconfig = newHangingPlugin(r, r.hostUser) }})
		plugin.hangOnce(func() {})
		routingIn(r, "default").awaitEvent(r.node, "CredentialPlugin", "was ended")
		checkRecovered(r, r.hostUser)
	})
	for _, command := range []string{"status", "doctor", "join", "leave"} {
		t.Run(command, func(t *testing.T) {
			defer parallelPart(t)()
			host := box.Cluster(t, "host")
			r := &rig{T: t, host: host, remote: host}
			plugin, kubeconfig := newHangingPlugin(r, host.ServiceAccount(t, sandbox.Namespace(t, host), "user"))
			plugin.hangOnce(func() {
				r.shell().checkRefuses(`credential plugin "sh"`, command, "east", "--kubeconfig", kubeconfig, "--request-timeout=5s")
			})
		})
	}
}
