package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/farnode/farnode/test/sandbox"
)

// joinedRig is a node that join has installed on the shared host, in a namespace of its own.
type joinedRig struct {
	*rig
	home string
}

func (r joinedRig) atHome(args ...string) string {
	r.Helper()
	return r.host.Kubectl(r, append([]string{"--namespace", r.home}, args...)...)
}

// storedAccount returns a client with the credentials that farnode has now.
func (r joinedRig) storedAccount() kubernetes.Interface {
	r.Helper()
	stored := r.atHome("get", "secret", "farnode-"+r.node, "-o", "go-template={{.data.kubeconfig | base64decode}}")
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(stored))
	r.must(err)
	return kubernetes.NewForConfigOrDie(config)
}

// answerTo says how the remote takes a request for the pods of a namespace.
func (r joinedRig) answerTo(account kubernetes.Interface, namespace string) metav1.StatusReason {
	r.Helper()
	_, err := account.CoreV1().Pods(namespace).List(r.Context(), metav1.ListOptions{})
	if err == nil {
		return "OK"
	}
	return apierrors.ReasonForError(err)
}

func (r joinedRig) awaitAnswerTo(account kubernetes.Interface, namespace string, want metav1.StatusReason) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := r.answerTo(account, namespace)
		return wantThat(got == want, "the remote answers %s in %s, want %s", got, namespace, want)
	})
}

// forNoRemoteNode keeps a copy pending. A farnode that join has installed maps no scheduler, so unschedulable would not.
func forNoRemoteNode(p *corev1.Pod) { p.Spec.NodeSelector["example.com/on-no-node"] = "true" }

// endCopy plays the kubelet of a copy that has no node.
func (r *rig) endCopy(name string, phase corev1.PodPhase, exitCode int) {
	r.Helper()
	r.remote.Kubectl(r, "patch", "pod", name, "--namespace", r.remoteNamespace, "--subresource=status", "-p", fmt.Sprintf(
		`{"status": {"phase": %q, "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": %d}}}]}}`, phase, exitCode))
}

func TestAnInstalledNodeChangesItsTokenAndItsNamespaceWhileWorkRuns(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := joinedRig{rig: newInstallRig(t, box.Cluster(t, "host"), sandbox.UniqueName(t)).rig}
	r.home = sandbox.Namespace(t, r.host)
	r.host.InstallCRDs(t, sandbox.TFJob)
	r.remote.InstallCRDs(t, sandbox.TFJob)
	r.host.LoadRelayImage(t)
	r.applyAccountPolicies(r.home)
	t.Cleanup(func() {
		_ = r.host.Client.CoreV1().Nodes().Delete(context.Background(), r.node, metav1.DeleteOptions{})
	})

	// The owner applies a manifest, whose Secret has a fixed name, and hands over its token.
	sh, handed := r.shell(), filepath.Join(t.TempDir(), "handed")
	join := []string{"join", r.node, "--namespace", r.home, "--remote-namespace", r.remoteNamespace, "--enabled-plugins=tensorflow"}
	manifest := sh.do(append(join, "--dry-run=remote")...)
	r.remote.Apply(t, "", manifest)
	r.remote.Kubectl(t, "wait", "secret/remote-farnode-"+r.node, "--namespace", r.remoteNamespace, "--for=jsonpath={.data.token}", "--timeout=2m")
	sh.do(append(join, "--remote-context=east", "--remote-only", handed)...)
	// The other policies would hold for every test on this host.
	sh.do(append(join, "--remote-kubeconfig", handed, "--image", sandbox.RelayImage, "--admission-policies=false")...)
	r.create("pod", "true", forNoRemoteNode)
	r.awaitCopy("pod")
	r.createJob("job")
	r.playJob("job", "Running")

	r.runSteps(
		step{"rotate", func(sub *rig) { joinedRig{sub, r.home}.checkRotation(manifest) }},
		step{"move", func(sub *rig) { joinedRig{sub, r.home}.checkMove() }},
	)
}

func (r joinedRig) checkRotation(manifest string) {
	sh, first := r.shell(), r.storedAccount()
	replicas := func() string {
		return r.atHome("get", "pods", "-o", "jsonpath={.items[*].metadata.uid} {.items[*].status.containerStatuses[*].restartCount}")
	}
	manifestsToken := func() string {
		return r.remote.Kubectl(r, "get", "secret", "remote-farnode-"+r.node, "--namespace", r.remoteNamespace,
			"-o", "go-template={{.data.token | base64decode}}")
	}
	before := replicas()

	// This pod counts as a replica, and never takes up a token.
	r.host.Apply(r, r.home, r.expand(`{apiVersion: v1, kind: Pod,
  metadata: {name: deaf, labels: {app.kubernetes.io/name: farnode, farnode.dev/node: $NODE}},
  spec: {nodeName: `+r.host.Node+`, terminationGracePeriodSeconds: 0,
    containers: [{name: main, image: "$BUSYBOX", command: [sleep, "86400"], ports: [{name: metrics, containerPort: 8080}]}]}}`))
	sh.checkRefuses("no token was revoked", "rotate", r.node, "--timeout=3s")
	second := r.storedAccount()
	r.equal("the first token is still in its Secret", strings.Count(manifestsToken(), ".") == 2, true)
	r.atHome("delete", "pod", "deaf")

	sh.do("rotate", r.node)
	r.equal("the token that was stored last", r.answerTo(second, r.remoteNamespace), metav1.StatusReasonUnauthorized)
	r.equal("farnode's pods", replicas(), before)
	r.create("after", "true", forNoRemoteNode)
	r.awaitCopy("after")

	// Neither of these brings an old token back. Only a remote that signs with RSA would issue the very same one, so look at the Secret too.
	r.remote.Apply(r, "", manifest)
	sh.do("join", r.node, "--remote-context=east")
	r.equal("the manifest's Secret has no token", manifestsToken() == "revoked", true)
	r.awaitAnswerTo(first, r.remoteNamespace, metav1.StatusReasonUnauthorized)
	r.equal("the stored token", r.answerTo(r.storedAccount(), r.remoteNamespace), "OK")
}

// hostVerbsOn returns all that the node's ClusterRole allows on a resource or its subresources.
func (r joinedRig) hostVerbsOn(resource string) (verbs []string) {
	role, err := r.host.Client.RbacV1().ClusterRoles().Get(r.Context(), "farnode-"+r.node, metav1.GetOptions{})
	r.must(err)
	for _, rule := range role.Rules {
		if slices.ContainsFunc(rule.Resources, func(name string) bool { return strings.HasPrefix(name, resource) }) {
			verbs = append(verbs, rule.Verbs...)
		}
	}
	return verbs
}

func (r joinedRig) checkMove() {
	sh, old, moved := r.shell(), r.storedAccount(), *r.rig
	moved.remoteNamespace = sandbox.Namespace(r, r.remote)
	sh.do("join", r.node, "--remote-namespace", moved.remoteNamespace, "--enabled-plugins=")
	r.awaitAnswerTo(old, r.remoteNamespace, metav1.StatusReasonUnauthorized)
	r.checkHas("status", sh.do("status", r.node), "namespace/"+r.remoteNamespace+",plugin/tensorflow", "TFJob")
	moved.create("new", "true", forNoRemoteNode)
	moved.awaitCopy("new")

	r.remote.Kubectl(r, "delete", "rolebinding", "remote-farnode-"+r.node, "--namespace", r.remoteNamespace)
	missing := sh.awaitFinding("remote rights", "FAIL", `work with the remote namespace "`+r.remoteNamespace)
	r.checkHas("doctor's rules", missing.YAML, "namespace: "+r.remoteNamespace, "tfjobs")
	sh.do("join", r.node)

	r.equal("the node of the copy that has waited since the start", r.awaitCopy("pod").Spec.NodeName, "")
	r.endCopy("pod", corev1.PodSucceeded, 0)
	r.playJob("job", "Succeeded")
	r.awaitPhase("pod", corev1.PodSucceeded)
	r.awaitJob("job", "Succeeded")

	r.kubectl("delete", "pod/pod", "pod/after", "tfjob/job", "--wait=false")
	sandbox.Eventually(r, func() error {
		return wantThat(!strings.Contains(sh.do("status", r.node), "FORMER"), "status still shows former work")
	})
	sh.do("join", r.node)
	roles := r.remote.Kubectl(r, "get", "roles", "--all-namespaces", "--selector=farnode.dev/node="+r.node, "-o", "yaml")
	r.equal("rules for the former work are left", strings.Contains(roles, "- tfjobs") || strings.Contains(roles, r.remoteNamespace), false)
	r.equal("what the host allows on a kind that is off", r.hostVerbsOn("tfjobs"), "[list watch]")

	sh.do("leave", r.node, "--force")
	r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)
	r.awaitNothingOfFarnode(r.remote, moved.remoteNamespace)
}
