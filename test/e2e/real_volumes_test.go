//go:build kinds

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// Each start adds a line to the volume, and prints all that are there.
const statefulSetWithData = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db,
  selector: {matchLabels: {app: db}}, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
  template: {metadata: {labels: {app: db}}, spec: {nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: main, image: "$BUSYBOX",
    command: [sh, -c, "echo start >> /data/log; cat /data/log; ` + untilStopped + `"], volumeMounts: [{name: data, mountPath: /data}]}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: $CLASS, accessModes: [ReadWriteOnce],
    resources: {requests: {storage: 1Mi}}}}]}}`

func TestWithTheRealProvisionerAStatefulSetFindsItsDataAfterItsPodIsDeleted(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, withVolumes(t, setup{}))
	// The host has a provisioner too, which would make a disk if it were asked.
	const waits = ", volumeBindingMode: WaitForFirstConsumer"
	class := r.createClass(r.host, "disk", "provisioner: "+r.host.StartLocalPath(t)+waits)
	r.createClass(r.remote, "mapped", "provisioner: "+r.remote.StartLocalPath(t)+waits)

	r.apply(strings.ReplaceAll(statefulSetWithData, "$CLASS", class))
	parityAwaitOutput(r, "db-0", "start")
	first, twin := r.awaitPhase("db-0", corev1.PodRunning), r.awaitClaimTwin("data-db-0")
	r.kubectl("delete", "pod", "db-0", "--wait=false")
	r.awaitPod("db-0", func(p *corev1.Pod) bool { return p.UID != first.UID })
	parityAwaitOutput(r, "db-0", "start start")
	r.equal("the twin", r.awaitClaimTwin("data-db-0").UID, twin.UID)
	r.awaitTwinCondition("data-db-0", "TwinReady", "True Bound")
	r.awaitEvent("data-db-0", "ProvisioningSucceeded", "")
	r.equal("the host's volumes", r.volumesOf(r.host, r.namespace), "data-db-0=placeholder")

	// The same class gives a local pod a real disk, which then stays on the host.
	r.createClaim("local", "storageClassName: "+class)
	r.create("local", "true", usingClaims("local"), func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
	r.awaitPhase("local", corev1.PodSucceeded)
	r.create("far", "true", usingClaims("local"))
	parityAwaitRefusal(r, "far", "has its data in the host's volume")
	r.equal("the remote's volumes", r.volumesOf(r.remote, r.remoteNamespace), twin.Name+"=disk")

	r.must(r.host.Client.AppsV1().StatefulSets(r.namespace).Delete(t.Context(), "db", metav1.DeleteOptions{}))
	sandbox.Eventually(t, func() error {
		host, remote := r.volumesOf(r.host, r.namespace), r.volumesOf(r.remote, r.remoteNamespace)
		return wantThat(host == "local=disk" && remote == "", "the host has the volumes %q, and the remote %q", host, remote)
	})
}
