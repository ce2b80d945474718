package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTwoHostsShareARemoteNamespaceWithoutTouchingEachOther(t *testing.T) {
	parallel(t)
	first, west := newRig(t, setup{}), box.Cluster(t, "west")
	west.CreateNamespace(t, first.namespace)
	// All that the two could have in common, they have: node name, namespace and workload names.
	second := newRig(t, setup{host: west, namespace: first.namespace, before: func(r *rig, options *sandbox.FarnodeOptions) {
		r.node, r.remoteNamespace = first.node, first.remoteNamespace
		west.GrantClusterWide(t, r.hostUser, box.HostRules(t, r.node, "")...)
		options.NodeName, options.RemoteKubeconfig = first.node, first.remoteUser.Kubeconfig
		options.Flags = append(options.Flags, "--remote-namespace", first.remoteNamespace)
	}})
	for _, r := range []*rig{first, second} {
		r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {of: ` + r.host.Name + `}}`)
		r.create("same", "true", unschedulable, mountingSecret("key"))
		r.awaitPod("same", func(p *corev1.Pod) bool { return strings.Contains(p.Annotations["farnode.dev/record"], `"copy"`) })
	}
	kept := first.awaitCopy("same")
	secret := func() string {
		found, err := first.remote.Client.CoreV1().Secrets(first.remoteNamespace).
			Get(t.Context(), kept.Spec.Volumes[0].Secret.SecretName, metav1.GetOptions{})
		first.must(err)
		return string(found.Data["of"])
	}
	first.awaitCopies("", 2)
	first.equal("the first host's Secret", secret(), "host")

	second.farnode.Restart()
	second.kubectl("delete", "pod", "same", "--timeout=2m")
	sandbox.Eventually(t, func() error {
		left := strings.Fields(first.remote.Kubectl(t, "get", "secrets", "-n", first.remoteNamespace, "-o", "name"))
		return wantThat(len(left) == 1, "the remote has the Secrets %v", left)
	})
	first.equal("the first host's copy", first.awaitCopies("", 1)[0].ResourceVersion, kept.ResourceVersion)
	first.equal("the first host's Secret", secret(), "host")
}

func TestTheRemotesOwnObjectsAndFarnodesLeaveEachOtherAlone(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.remote.Apply(t, r.remoteNamespace,
		r.expand(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: theirs}, spec: {replicas: 1, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {schedulerName: nobody, containers: [{name: main, image: "$BUSYBOX"}]}}}}`))
	theirs := r.awaitCopies("app=web", 1)[0]
	r.create("ours", "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"app": "web"} })
	ours := r.awaitCopy("ours")

	// Somebody clones the copy, marks and all.
	clone := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "clone", Labels: ours.Labels, Annotations: ours.Annotations}, Spec: ours.Spec}
	delete(clone.Labels, "app")
	_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).Create(t.Context(), clone, metav1.CreateOptions{})
	r.must(err)
	sandbox.Consistently(t, 3*time.Second, func() error {
		copied, err := r.remotePod("ours")
		return wantThat(err == nil && copied.DeletionTimestamp == nil &&
			copied.OwnerReferences[0].Kind == "ConfigMap", "the copy was adopted or deleted")
	})
	r.kubectl("delete", "pod", "ours", "--timeout=2m")
	r.equal("the ReplicaSet's pod", r.awaitCopies("app=web", 1)[0].UID, theirs.UID)
	r.awaitCopy("clone")
}

func TestAHugeOrMalformedStatusHurtsOnlyItsWorkload(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	for _, name := range []string{"huge", "healthy"} {
		r.createJob(name)
		r.playJob(name, "Running")
		r.awaitJob(name, "Running")
	}
	r.must(r.tryPlayJob("huge", "Succeeded", strings.Repeat("x", 1<<20)))
	r.awaitJob("huge", "Succeeded")
	r.awaitEvent("huge", "StatusIncomplete", "512 KiB")

	r.create("odd", "true", unschedulable)
	r.awaitCopy("odd")
	status := `{"status":{"phase":"Failed","message":"` + strings.Repeat("y",
		1<<20) + `","conditions":[{"type":"example.com/MadeUp","status":"True"}],
		"containerStatuses":[{"name":"main","state":{"terminated":{"exitCode":9}}},{"name":"stranger"}]}}`
	_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).Patch(t.Context(),
		"odd", types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	r.must(err)
	pod := r.awaitPhase("odd", corev1.PodFailed)
	r.equal("what arrived", []any{len(pod.Status.Message) < 9<<10, len(pod.Status.ContainerStatuses),
		podCondition(pod, "example.com/MadeUp").Status}, []any{true, 1, ""})

	r.playJob("healthy", "Succeeded")
	r.awaitJob("healthy", "Succeeded")
}
