package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestRealFlyteRunsItsTasksOnTheRemote(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newFlyteRig(t)
	r.remote.LoadS3Image(t)
	flyte := r.host.StartFlyte(t, r.namespace)

	r.run("two tasks pass data through the host's store, with a secret and a retry", func(r *rig) {
		r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: sesame}}`)
		folder := sandbox.S3Bucket + "/" + r.namespace
		write, read := flyteShellTask("write", flyteWriteScript, folder), flyteShellTask("read", flyteReadScript, folder)
		write.Secret, write.Retries = "db", 1
		flyte.Run(r, "sum", r.node, write, read)
		flyte.AwaitSuccess(r, "sum", sandbox.Timeout)

		want := fmt.Sprintf("attempt 1 wrote at %[1]s with sesame\nread at %[1]s, sum 20000100000\n", r.remote.Address)
		if got := r.host.ReadS3(r, "s3://"+folder+"/result"); got != want {
			r.Errorf("the store has the result %q, want %q", got, want)
		}
		// Propeller has deleted the pod of the attempt that failed.
		for _, pod := range []string{"sum-write-1", "sum-read-0"} {
			if node := r.awaitPhase(pod, corev1.PodSucceeded).Spec.NodeName; node != r.node {
				r.Errorf("pod %s is on node %q, want %q", pod, node, r.node)
			}
		}
	})

	r.run("propeller shows why a task waits", func(r *rig) {
		flyte.Run(r, "waits", r.node, flyteShellTask("task", "true"))
		flyte.AwaitReason(r, "waits", "task", `OverlayFailed:overlay "broken"`)
		flyte.Abort(r, "waits")
	})

	r.run("an abort ends the task on the remote", func(r *rig) {
		flyte.Run(r, "aborted", r.node, flyteShellTask("wait", untilStopped))
		r.awaitPhase("aborted-wait-0", corev1.PodRunning)
		r.awaitCopy("aborted-wait-0")

		flyte.Abort(r, "aborted")
		awaitGone(r, r.remotePod, "aborted-wait-0")
		awaitGone(r, r.hostPod, "aborted-wait-0")
	})

	r.run("a task with no retries of its own runs again when its copy is lost", func(r *rig) {
		flyte.Run(r, "lost", r.node, flyteShellTask("wait", `[ "$FLYTE_ATTEMPT_NUMBER" = 0 ] || exit 0; `+untilStopped))
		r.awaitPhase("lost-wait-0", corev1.PodRunning)

		r.must(r.remote.Client.CoreV1().Pods(r.remoteNamespace).Delete(r.Context(), "lost-wait-0", metav1.DeleteOptions{}))
		flyte.AwaitSuccess(r, "lost", sandbox.Timeout)
		r.awaitPhase("lost-wait-1", corev1.PodSucceeded)
	})
}

// newFlyteRig lets forwarded pods reach Flyte's store on the host, and nothing else there. The tasks of the workflow "waits" cannot be sent.
func newFlyteRig(t *testing.T) *rig {
	t.Helper()
	return newRig(t, setup{
		network: `hostServices: [{namespace: flyte, name: "minio*"}]`, relay: "replicas: 1",
		config: `overlays: [{name: broken, target: {selector: {matchLabels: {execution-id: waits}}},
  patch: [{op: remove, path: /spec/nothing}]}]`,
	})
}

// flyteShellTask runs a script, which has args as $1 and on.
func flyteShellTask(name, script string, args ...string) sandbox.FlyteTask {
	return sandbox.FlyteTask{Name: name, Image: sandbox.S3Image, Args: append([]string{"sh", "-c", script, name}, args...)}
}

// The scripts know the store only from what propeller puts in their environment, and do not try a request twice.
// A pod's name server has the address of the node that really runs it.
const (
	flyteScriptHeader = `set -e
folder=$FLYTE_AWS_ENDPOINT/$1
node=$(sed -n 's/^nameserver //p' /etc/resolv.conf)
s3() {
  curl --fail --silent --show-error --aws-sigv4 aws:amz:us-east-1:s3 --user "$FLYTE_AWS_ACCESS_KEY_ID:$FLYTE_AWS_SECRET_ACCESS_KEY" "$@"
}
cd /tmp
`
	flyteWriteScript = flyteScriptHeader + `[ "$FLYTE_ATTEMPT_NUMBER" != 0 ] || exit 1
echo "attempt $FLYTE_ATTEMPT_NUMBER wrote at $node with $_FSEC_DB_PASSWORD" >numbers
seq 200000 >>numbers
s3 --upload-file numbers "$folder/numbers"
`
	flyteReadScript = flyteScriptHeader + `s3 --output numbers "$folder/numbers"
head -n 1 numbers >result
awk -v node="$node" 'NR > 1 { sum += $1 } END { printf "read at %s, sum %.0f\n", node, sum }' numbers >>result
s3 --upload-file result "$folder/result"
`
)
