package e2e

import (
	"bufio"
	"crypto/tls"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestLogsAndTheKubeletPort(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{})
	r.create("talk", "echo one; sleep 2; echo two; echo three; "+untilStopped, func(p *corev1.Pod) {
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "other", Image: sandbox.BusyboxImage, Command: []string{
			"sh", "-c", "echo before; until [ -e /tmp/go ]; do sleep 0.2; done; echo after",
		}})
	})
	r.awaitPhase("talk", corev1.PodRunning)
	logs := func(r *rig, args ...string) string {
		return r.kubectl(append([]string{"logs", "talk", "-c", "main"}, args...)...)
	}
	sandbox.Eventually(t, func() error { return wantThat(logs(r) == "one\ntwo\nthree\n", "the log is not whole yet") })

	r.run("every option", func(r *rig) {
		r.equal("--tail=1", logs(r, "--tail=1"), "three\n")
		r.equal("--tail=0", logs(r, "--tail=0"), "")
		r.equal("--limit-bytes", logs(r, "--limit-bytes=5"), "one\nt")
		r.equal("--since=1h", logs(r, "--since=1h"), "one\ntwo\nthree\n")
		stamped := strings.Fields(logs(r, "--timestamps"))
		second, err := time.Parse(time.RFC3339Nano, stamped[2])
		r.must(err)
		r.equal("--since-time", logs(r, "--since-time="+second.Format(time.RFC3339)), "two\nthree\n")
		sandbox.Eventually(r, func() error { return wantThat(logs(r, "--since=1s") == "", "--since=1s still shows old lines") })
		previous := r.host.TryKubectl(r, "", "logs", "-n", r.namespace, "talk", "-c", "main", "--previous")
		if !strings.Contains(previous.Stderr, `previous terminated container "main" in pod "talk" not found`) {
			r.Errorf("--previous with no earlier run prints %q", previous.Stderr)
		}
	})
	r.run("following shows each line as it is written, and ends with the container", func(r *rig) {
		follow := r.host.KubectlCommand(r.Context(), "logs", "-n", r.namespace, "talk", "-c", "other", "-f")
		out, err := follow.StdoutPipe()
		r.must(err)
		r.must(follow.Start())
		lines := bufio.NewScanner(out)
		lines.Scan()
		r.equal("first line", lines.Text(), "before")
		r.remote.Kubectl(r, "exec", "-n", r.remoteNamespace, "talk", "-c", "other", "--", "touch", "/tmp/go")
		lines.Scan()
		r.equal("second line", lines.Text(), "after")
		r.equal("more lines", lines.Scan(), false)
		r.must(follow.Wait())
	})
	r.run("the port demands an identity, and then the right", func(r *rig) {
		url := "https://" + r.farnode.KubeletAddress + "/containerLogs/" + r.namespace + "/talk/main?tailLines=1"
		ask := func(user *sandbox.User) (int, string) {
			config := &tls.Config{RootCAs: r.host.Roots()}
			if user.Certificate.Certificate != nil {
				config.Certificates = []tls.Certificate{user.Certificate}
			}
			return r.fetch(&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}, url, user.Token)
		}
		allowed := func(user *sandbox.User) *sandbox.User {
			r.host.GrantClusterWide(r, user, sandbox.Rule("", "nodes/proxy", "get"))
			return user
		}
		for name, c := range map[string]struct {
			user *sandbox.User
			code int
		}{
			"anonymous":                 {&sandbox.User{}, http.StatusUnauthorized},
			"a made-up token":           {&sandbox.User{Token: "made-up"}, http.StatusUnauthorized},
			"the remote's token":        {r.remoteUser, http.StatusUnauthorized},
			"a token without the right": {r.host.ServiceAccount(r, r.namespace, "nobody"), http.StatusForbidden},
			"a certificate without it":  {r.host.User(r, sandbox.UniqueName(r)), http.StatusForbidden},
			"a token with it":           {allowed(r.host.ServiceAccount(r, r.namespace, "reader")), http.StatusOK},
			"a certificate with it":     {allowed(r.host.User(r, sandbox.UniqueName(r))), http.StatusOK},
		} {
			code, body := ask(c.user)
			r.equal(name, []any{code, body == "three\n"}, []any{c.code, c.code == http.StatusOK})
		}
	})
}
