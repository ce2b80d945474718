package e2e

import (
	"cmp"
	"encoding/base64"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestWorkIsFollowedWhereItIsWhenTheConfigChangesAtACrash(t *testing.T) {
	parallel(t)
	old := playedRig(t, setup{})
	old.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: first}}`)
	old.create("pod", "true", unschedulable, usingSecret("key"))
	secret := old.awaitCopy("pod").Spec.Containers[0].EnvFrom[0].SecretRef.Name
	shadow := old.playOperatorPod("shown", `{schedulerName: nobody, containers: [{name: main, image: none}]}`)
	for _, name := range []string{"running", "orphan"} {
		old.createJob(name)
		old.playJob(name, "Running")
		old.awaitJob(name, "Running")
	}
	old.crashAsJobIsCreated("unsent", false)
	old.farnode.Restart()
	routingKind{old, sandbox.TFJob}.awaitForwarded("unsent")
	old.crashAsJobIsCreated("unrecorded", true)
	old.kubectl("delete", "tfjob/orphan")

	moved := *old
	r := &moved
	r.remoteNamespace = sandbox.Namespace(t, r.remote)
	r.remote.Grant(t, r.remoteUser, r.remoteNamespace, box.RemoteRules(t)...)
	r.restartWith("--remote-namespace", r.remoteNamespace)

	t.Log("another namespace: new work goes there, and the rest is followed where it is")
	r.createJob("new")
	r.playJob("new", "Succeeded")
	r.awaitJob("new", "Succeeded")
	old.playJob("unrecorded", "Succeeded")
	r.awaitJob("unrecorded", "Succeeded")
	awaitGone(old, old.remoteJob, "orphan")
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: second}}`)
	parityAwait(r, "the Secret's copy", base64.StdEncoding.EncodeToString([]byte("second")), func() (any, error) {
		return old.remoteKubectl("get", "secret", secret, "-o", "jsonpath={.data.a}"), nil
	})
	old.playPodEnd("shown", corev1.PodRunning)
	r.equal("the shadow", r.awaitPhase("shown", corev1.PodRunning).UID, shadow.UID)
	old.playPodEnd("pod", corev1.PodSucceeded)
	r.awaitPhase("pod", corev1.PodSucceeded)
	r.awaitOnRemote("tfjobs,pods,secrets", "new")

	t.Log("no plugin: its jobs still end and go, and no more are taken")
	r.restartWith("--enabled-plugins", "")
	r.createJob("untaken")
	old.playJob("running", "Failed")
	r.awaitJob("running", "Failed")
	routingKind{r, sandbox.TFJob}.checkUntouched("untaken")
	r.equal("copies made", r.creations(""), 7)

	t.Log("what has emptied is given up")
	r.kubectl("delete", "tfjobs,pods", "--all", "--wait=false")
	// A job that was sent twice keeps its name for a minute.
	sandbox.Within(t, 2*sandbox.Timeout, func() error {
		left, err := old.namesOnRemote("tfjobs,pods,secrets,configmaps")
		return cmp.Or(err, wantThat(left == "kube-root-ca.crt", "the old namespace has %s", left))
	})
	sandbox.Eventually(t, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		inUse := node.Annotations["farnode.dev/in-use"]
		return wantThat(!strings.Contains(inUse, old.remoteNamespace) && !strings.Contains(inUse, "tfjobs"), "in use: %s", inUse)
	})
}

func TestANamespaceThatTheConfigHasLeftIsClearedEvenIfTheNodeWasDeleted(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.createJob("orphan")
	routingKind{r, sandbox.TFJob}.awaitForwarded("orphan")
	parityAwait(r, "the leader's Lease", ".*tfjobs.*", func() (any, error) {
		return r.host.Kubectl(r, "get", "lease", "farnode-"+r.node, "--namespace", "kube-system", "-o", "jsonpath={.metadata.annotations}"), nil
	})
	r.farnode.Kill()
	// With these goes all else on the host that names the old namespace.
	r.kubectl("delete", "tfjob/orphan", "node/"+r.node)

	next := sandbox.Namespace(t, r.remote)
	r.remote.Grant(t, r.remoteUser, next, box.RemoteRules(t)...)
	r.restartWith("--remote-namespace", next)
	awaitGone(r, r.remoteJob, "orphan")
}
