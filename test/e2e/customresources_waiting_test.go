package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// Flyte gives up on a Kubeflow job that has no startTime after a minute.
func TestAJobThatNoOperatorHasTakenUpGetsAStatus(t *testing.T) {
	parallel(t)
	t.Run("when the remote has no operator", func(t *testing.T) {
		defer parallelPart(t)()
		jobs := routingKind{playedRig(t, setup{}), sandbox.TFJob}
		jobs.createJob("alone")
		jobs.awaitStatus("alone", `"reason":"NoOperator".*"startTime"`)
		jobs.playJob("alone", "Running")
		jobs.awaitJob("alone", "Running")
	})
	t.Run("when an outage begins before the first status", func(t *testing.T) {
		defer parallelPart(t)()
		jobs := routingKind{playedRig(t, setup{}), sandbox.TFJob}
		jobs.createJob("early")
		jobs.awaitForwarded("early")
		jobs.link.Refuse()
		jobs.awaitStatus("early", `"reason":"RemoteUnreachable".*"startTime"`)
	})
}

func TestWhatEndsOnOneSideOnly(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{before: withoutPolicies})

	r.run("a lost job of Flyte's is deleted, which Flyte counts as a system retry", func(r *rig) {
		jobs := routingKind{r, sandbox.TFJob}
		r.apply(strings.Replace(jobs.trainingJob("flytes", ""), "labels: {", `labels: {flyte.org/managed: "true", `, 1))
		jobs.awaitForwarded("flytes")
		r.remote.Kubectl(r, "delete", "tfjob", "flytes", "--namespace", r.remoteNamespace, "--wait=false")
		awaitGone(r, r.hostJob, "flytes")
		r.awaitEvent("flytes", "Lost", "deleted before it ended")
	})

	r.run("a status that a person changes is mirrored again", func(r *rig) {
		r.startPlayedJob("retold")
		r.kubectl("patch", "tfjob/retold", "--subresource=status", "--type=merge", "-p", `{"status": {"conditions": []}}`)
		r.awaitJob("retold", "Running")
	})

	r.run("a job that the host's operator ends says that its copy runs on", func(r *rig) {
		r.createJob("overruled")
		r.playJob("overruled", "Running")
		r.awaitJob("overruled", "Running")
		_, err := r.host.Dynamic.Resource(sandbox.TFJob.Resource).
			Namespace(r.namespace).Patch(r.Context(), "overruled", types.MergePatchType,
			[]byte(`{"status": {"conditions": [{"type": "Failed", "status": "True"}]}}`),
			metav1.PatchOptions{FieldManager: "training-operator"}, "status")
		r.must(err)
		r.awaitEvent("overruled", "HostOperator", "runs on")
	})
}
