//go:build heavy

package heavy

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// An argo is a host with Argo's controller, and two remotes. West keeps the namespace's name, and east lends one of another name.
type argo struct {
	run
	local, east, west place
	runs              *runLog
}

// A place is where a step can run.
type place struct {
	*sandbox.Cluster
	// node is the host's node for it.
	node string
	// tokenHeader starts every token that the cluster signs, and names its key.
	tokenHeader string
}

const argoNetwork = `hostServices: [{namespace: flyte, name: minio}],
  hostAPI: [{namespace: %[1]s, serviceAccount: workflow}, {namespace: %[1]s, serviceAccount: maker}]`

// startArgo applies account, which makes the service account "workflow".
func startArgo(t *testing.T, account string) argo {
	t.Helper()
	box.NeedNodes(t)
	if err := box.Start("host", "east", "west"); err != nil {
		t.Fatal(err)
	}
	a := argo{run: newRun(t, sandbox.Workflow), runs: serveRunLog(t)}
	a.host.Apply(t, a.namespace, account)
	maker := a.host.ServiceAccount(t, a.namespace, "maker",
		sandbox.Rule("argoproj.io", "workflowtaskresults", "create patch"), sandbox.Rule("", "configmaps", "create get"))
	a.local = place{Cluster: a.host, node: a.host.Node, tokenHeader: tokenHeader(maker)}
	a.host.StartArgo(t, a.namespace)

	east := box.Cluster(t, "east")
	borrowed := sandbox.Namespace(t, east)
	a.east = a.join(east, borrowed, "remote: {namespace: "+borrowed+"}")
	a.west = a.join(a.remote, a.namespace, "remote: {namespaces: ["+a.namespace+"]}")
	for _, remote := range []place{a.east, a.west} {
		a.await("^True$", "get", "node", remote.node, `--output=jsonpath={.status.conditions[?(@.type=="KubeletAPIReady")].status}`)
	}
	return a
}

// join starts a farnode that has the shipped rules on the host, and one Role in the remote's namespace.
func (a argo) join(remote *sandbox.Cluster, namespace, config string) place {
	a.Helper()
	remote.LoadRelayImage(a)
	remote.LoadArgoexecImage(a)
	node, network := sandbox.UniqueName(a), sandbox.NetworkConfig(fmt.Sprintf(argoNetwork, a.namespace), "")
	onHost := a.host.ServiceAccount(a, a.namespace, node)
	a.host.GrantClusterWide(a, onHost, box.HostRules(a, node, network)...)
	a.host.MakeHostAPISecret(a, node)
	onRemote := remote.ServiceAccount(a, namespace, "farnode", box.RemoteRules(a)...)
	a.Cleanup(func() {
		_ = a.host.Client.CoreV1().Nodes().Delete(context.WithoutCancel(a.Context()), node, metav1.DeleteOptions{})
	})
	box.StartFarnode(a, sandbox.FarnodeOptions{
		NodeName: node, HostKubeconfig: onHost.Kubeconfig, RemoteKubeconfig: onRemote.Kubeconfig,
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config\n" + network + config, Flags: []string{"--enabled-plugins="},
	})
	return place{Cluster: remote, node: node, tokenHeader: tokenHeader(onRemote)}
}

func tokenHeader(user *sandbox.User) string {
	header, _, _ := strings.Cut(user.Token, ".")
	return header
}

// part runs a subtest.
func (a argo) part(name string, test func(argo)) {
	a.Run(name, func(t *testing.T) {
		a.T = t
		test(a)
	})
}

func (a argo) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// kubectl runs in the host's namespace, and must succeed.
func (a argo) kubectl(args ...string) string {
	a.Helper()
	return a.host.Kubectl(a, append([]string{"--namespace", a.namespace}, args...)...)
}

// A step is a node of a Workflow's status.
type step struct {
	ID, DisplayName, Phase, Message, HostNodeName string
	Outputs                                       struct {
		Parameters []struct{ Value string }
		Artifacts  []struct{ S3 struct{ Key string } }
	}
}

// awaitWorkflow waits until a workflow ends, which it must in this phase, and returns its steps by their names.
func (a argo) awaitWorkflow(name, phase string) map[string]step {
	a.Helper()
	a.await("^(Succeeded|Failed|Error)$", "get", "workflow", name, "--output=jsonpath={.status.phase}")
	var status struct {
		Phase, Message string
		Nodes          map[string]step
	}
	a.must(json.Unmarshal([]byte(a.kubectl("get", "workflow", name, "--output=jsonpath={.status}")), &status))
	if status.Phase != phase {
		a.Fatalf("want the phase %s, but the workflow's status is %+v", phase, status)
	}
	steps := map[string]step{}
	for _, s := range status.Nodes {
		steps[s.DisplayName] = s
	}
	return steps
}

// podOf returns a step's pod on the host, once that has ended. Argo marks a step as failed before it stops the pod.
func (a argo) podOf(s step) (pod corev1.Pod) {
	a.Helper()
	sandbox.Eventually(a, func() error {
		pods, err := a.host.Client.CoreV1().Pods(a.namespace).List(a.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		at := slices.IndexFunc(pods.Items, func(p corev1.Pod) bool { return p.Annotations["workflows.argoproj.io/node-id"] == s.ID })
		if at < 0 {
			return fmt.Errorf("the step %q has no pod", s.DisplayName)
		}
		if pod = pods.Items[at]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("the pod %s is %s", pod.Name, pod.Status.Phase)
		}
		return nil
	})
	return pod
}

// A runLog hears from the steps themselves, past Argo and farnode, each time that one runs.
type runLog struct {
	// command, followed by /STEP, reports a run, and prints how many that step has had.
	command string

	mu sync.Mutex
	// addresses has for each step the node of each run.
	addresses map[string][]string
}

func serveRunLog(t *testing.T) *runLog {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(box.Address(), "0"))
	if err != nil {
		t.Fatal(err)
	}
	l, mux := &runLog{addresses: map[string][]string{}}, http.NewServeMux()
	mux.HandleFunc("/{address}/{step}", func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		defer l.mu.Unlock()
		name := r.PathValue("step")
		l.addresses[name] = append(l.addresses[name], r.PathValue("address"))
		_, _ = fmt.Fprintln(w, len(l.addresses[name]))
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.Start()
	t.Cleanup(server.Close)
	// A pod's name server has the address of the node that really runs it.
	l.command = "wget -qO- " + server.URL + "/$(sed -n 's/^nameserver //p' /etc/resolv.conf)"
	return l
}

func (l *runLog) of(step string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.addresses[step])
}
