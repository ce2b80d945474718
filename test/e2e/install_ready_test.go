package e2e

import (
	"context"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// joinOnSharedHost installs one replica, and returns what join has printed.
func joinOnSharedHost(t *testing.T, args ...string) (joinedRig, string) {
	t.Helper()
	box.NeedNodes(t)
	r := joinedRig{rig: newInstallRig(t, box.Cluster(t, "host"), sandbox.UniqueName(t)).rig}
	r.home = sandbox.Namespace(t, r.host)
	r.host.LoadRelayImage(t)
	t.Cleanup(func() {
		_ = r.host.Client.CoreV1().Nodes().Delete(context.Background(), r.node, metav1.DeleteOptions{})
	})
	// The admission policies would hold for every test on this host.
	return r, r.shell().do(append([]string{"join", r.node, "--namespace", r.home, "--remote-context=east", "--remote-namespace", r.remoteNamespace,
		"--image", sandbox.RelayImage, "--replicas=1", "--enabled-plugins=", "--tls-self-signed", "--admission-policies=false"}, args...)...)
}

// replicas changes when a pod is replaced or a container restarts.
func (r joinedRig) replicas() string {
	return r.atHome("get", "pods", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].status.containerStatuses[*].restartCount}")
}

// checkJoinStops wants the cause, and not the end of the wait.
func (r joinedRig) checkJoinStops(cause string, args ...string) {
	r.Helper()
	result := r.shell().try(append([]string{"join", r.node, "--timeout", sandbox.Timeout.String()}, args...)...)
	r.Log(result.Stderr)
	r.checkHas("join's error", result.Stderr, "is installed but not ready: ", cause)
	r.equal("join says Ready", strings.Contains(result.Stdout, "is Ready"), false)
}

func TestJoinTellsTheTruthOfRunningPods(t *testing.T) {
	parallel(t)
	joined, printed := joinOnSharedHost(t)
	run := func(name string, test func(joinedRig)) {
		joined.runNow(name, func(sub *rig) { test(joinedRig{sub, joined.home}) })
	}
	run("its pod runs under a quota and the restricted level", func(r joinedRig) { r.checkSampleRuns(printed) })
	run("a changed config is in force when it says Ready, with no restart", joinedRig.checkReload)
	run("a crash ends the wait with its cause", joinedRig.checkCrash)
	joined.shell().do("leave", joined.node, "--force")
}

func (r joinedRig) checkSampleRuns(printed string) {
	for c, namespace := range map[*sandbox.Cluster]string{r.host: r.namespace, r.remote: r.remoteNamespace} {
		c.Kubectl(r, "label", "--overwrite", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
		c.Kubectl(r, "create", "quota", "team", "--namespace", namespace, "--hard=requests.cpu=1,limits.cpu=1,requests.memory=1Gi,limits.memory=1Gi")
		c.Kubectl(r, "wait", "quota/team", "--namespace", namespace, "--for=jsonpath={.status.used}", "--timeout=2m")
	}
	sample := regexp.MustCompile(`(?s)<<'EOF'\n(.*)\nEOF`).FindStringSubmatch(printed)[1]
	example := exampleManifest(r.T, "pod.yaml", r.node)
	for name, manifest := range map[string]string{"hello-" + r.node: sample, "hello": example} {
		r.apply(strings.Replace(manifest, "busybox:1.37", sandbox.BusyboxImage, 1))
		r.awaitPhase(name, corev1.PodSucceeded)
	}
}

func (r joinedRig) checkReload() {
	before := r.replicas()
	r.shell().do("join", r.node, "--tls-self-signed", "--enabled-plugins=", "--config", r.writeFile(configHeader+reloadedSetting))
	log := r.atHome("logs", "deployment/farnode-"+r.node)
	r.equal("farnode's pods", r.replicas(), before)
	r.checkHas("farnode's log", log, "the changed config is in force")

	r.shell().do("join", r.node, "--pool", r.node)
	node, err := r.hostNode()
	r.must(err)
	r.equal("the node's pool", node.Labels["farnode.dev/pool"], r.node)
	r.equal("farnode's pods after a new term", r.replicas(), before)
}

func (r joinedRig) checkCrash() {
	r.atHome("set", "env", "deployment/farnode-"+r.node, "GOMEMLIMIT=plenty")
	r.checkJoinStops("fatal error: malformed GOMEMLIMIT")
	r.shell().checkRefuses("malformed GOMEMLIMIT", "rotate", r.node)
	r.checkHas("the join that mends it", r.shell().do("join", r.node, "--pod-values", r.writeFile("extraEnv: []")), "is Ready")
}
