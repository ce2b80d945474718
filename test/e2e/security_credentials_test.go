package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/farnode/farnode/test/sandbox"
)

// A credentialsDir holds the remote's kubeconfig and the files that it names.
type credentialsDir struct {
	*rig
	path string
}

// put replaces a file in one step, as a kubelet does in a Secret's volume.
func (d credentialsDir) put(name, content string) (path string) {
	d.Helper()
	path = filepath.Join(d.path, name)
	d.must(os.WriteFile(path+".new", []byte(content), 0o600))
	d.must(os.Rename(path+".new", path))
	return path
}

// putKubeconfig writes a user's kubeconfig, with other credentials unless they are nil.
func (d credentialsDir) putKubeconfig(user *sandbox.User, credentials *clientcmdapi.AuthInfo) (path string) {
	d.Helper()
	file, err := clientcmd.LoadFromFile(user.Kubeconfig)
	d.must(err)
	if credentials != nil {
		file.AuthInfos[file.CurrentContext] = credentials
	}
	text, err := clientcmd.Write(*file)
	d.must(err)
	return d.put("kubeconfig", string(text))
}

func TestEveryKindOfCredentialIsTakenUpWhileAJobRuns(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	dir := credentialsDir{path: t.TempDir()}
	r := newRig(t, setup{config: `mappings: {serviceAccounts: [{name: "*"}]}`, before: func(r *rig, options *sandbox.FarnodeOptions) {
		dir.rig = r
		dir.put("token", r.remoteUser.Token+"\n")
		options.RemoteKubeconfig = dir.putKubeconfig(r.remoteUser, &clientcmdapi.AuthInfo{TokenFile: "token"})
	}})
	r.create("job", "echo started; until [ -e /tmp/go ]; do sleep 0.2; done; echo gate-open; exit 7")
	r.awaitPhase("job", corev1.PodRunning)
	follow := r.startConsole("logs", "--follow", "job")
	follow.expect("started")

	rules, secrets, changes := box.RemoteRules(r), []string{r.remoteUser.Token}, 0
	account := func(name string) *sandbox.User {
		user := r.remote.ServiceAccount(t, r.remoteNamespace, name, rules...)
		secrets = append(secrets, user.Token)
		return user
	}
	checkActsAs := func(user *sandbox.User) {
		t.Helper()
		sandbox.Eventually(t, func() error { return wantThat(len(r.openStreams("job")) == 4, "not every stream opens") })
		streams := r.remote.Audit(t, func(e sandbox.AuditEvent) bool {
			return e.Object.Namespace == r.remoteNamespace && e.Object.Name == "job" && strings.Contains(e.URI, "tailLines")
		})
		r.equal("who farnode is", streams[len(streams)-1].User, user.Name)
	}
	awaitChangeTo := func(user *sandbox.User) {
		t.Helper()
		changes++
		sandbox.Eventually(t, func() error {
			return wantThat(strings.Count(r.farnode.Log(), "changed kubeconfig is in use") == changes,
				"farnode has not become %s", user.Name)
		})
		checkActsAs(user)
		name := user.Name[strings.LastIndex(user.Name, ":")+1:]
		r.create(name, "true", r.underNewAccount(name))
		r.awaitRefusal(name, "farnode's own account")
		r.create("after-"+name, "true", unschedulable)
		r.awaitCopy("after-" + name)
	}

	rotated := account("rotated")
	dir.put("token", rotated.Token)
	awaitChangeTo(rotated)

	// Only the remote can say whose this is.
	certificate := r.remote.User(t, account("certificate").Name)
	dir.putKubeconfig(certificate, nil)
	awaitChangeTo(certificate)

	plugin := account("plugin")
	const version = "client.authentication.k8s.io/v1"
	answer := dir.put("answer", fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, plugin.Token))
	dir.putKubeconfig(plugin, &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: version, Command: "cat", Args: []string{answer}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}})
	awaitChangeTo(plugin)

	onNode := routingIn(r, metav1.NamespaceDefault)
	dir.put("kubeconfig", "users: "+plugin.Token)
	onNode.awaitEvent(r.node, "KubeconfigRejected", "is not a kubeconfig")
	dir.putKubeconfig(plugin, &clientcmdapi.AuthInfo{Token: "made-up"})
	onNode.awaitEvent(r.node, "KubeconfigRejected", "Unauthorized")
	dir.putKubeconfig(r.host.Admin(t), nil)
	onNode.awaitEvent(r.node, "KubeconfigRejected", "another cluster")
	checkActsAs(plugin)

	moved := account("moved")
	dir.putKubeconfig(r.link.As(moved), nil)
	awaitChangeTo(moved)

	kindsRig{rig: r}.openGate("job")
	follow.expect("gate-open")
	r.equal("the job's exit code", r.awaitPhase("job", corev1.PodFailed).Status.ContainerStatuses[0].State.Terminated.ExitCode, 7)
	r.equal("starts of farnode", strings.Count(r.farnode.Log(), "farnode has started"), 1)
	said := r.farnode.Log() + onNode.kubectl("get", "events", "--field-selector", "involvedObject.name="+r.node, "-o", "json")
	for _, secret := range secrets {
		r.equal("a token in the log or an event", strings.Contains(said, secret[strings.LastIndex(secret, "."):]), false)
	}
}

func TestAProxysPasswordReachesNoEventLogOrOutput(t *testing.T) {
	parallel(t)
	const password = "hunter2"
	var file string
	r := newRig(t, setup{before: func(_ *rig, options *sandbox.FarnodeOptions) { file = options.RemoteKubeconfig }})
	kubeconfig, err := clientcmd.LoadFromFile(file)
	r.must(err)
	for _, c := range kubeconfig.Clusters {
		c.ProxyURL = "ftp://me:" + password + "@proxy.example"
	}
	r.must(clientcmd.WriteToFile(*kubeconfig, file))
	onNode := routingIn(r, metav1.NamespaceDefault)
	onNode.awaitEvent(r.node, "KubeconfigRejected", "proxy-url")
	said := r.farnode.Log() + onNode.kubectl("get", "events", "--field-selector", "involvedObject.name="+r.node, "-o", "json")

	sh := r.shell()
	for _, command := range []string{"doctor", "join", "leave"} {
		for _, flag := range []string{"--remote-kubeconfig", "--kubeconfig"} {
			result := sh.try(command, r.node, flag, file)
			r.checkHas(command+" "+flag, result.Stdout+result.Stderr, "proxy-url")
			said += result.Stdout + result.Stderr
		}
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	defer proxy.Close()
	sh.env = append(sh.env, "NO_PROXY=", "no_proxy=", "HTTPS_PROXY="+strings.Replace(proxy.URL, "//", "//me:"+password+"@", 1))
	said += sh.try("status").Stderr
	r.equal("the password is in what farnode said", strings.Contains(said, password), false)
}
