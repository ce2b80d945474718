package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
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
	r := playedRig(t, setup{})

	r.run("a lost job of Flyte's is deleted, which Flyte counts as a system retry", func(r *rig) {
		jobs := routingKind{r, sandbox.TFJob}
		r.apply(strings.Replace(jobs.trainingJob("flytes", ""), "labels: {", `labels: {flyte.org/managed: "true", `, 1))
		jobs.awaitForwarded("flytes")
		r.remote.Kubectl(r, "delete", "tfjob", "flytes", "--namespace", r.remoteNamespace, "--wait=false")
		awaitGone(r, r.hostJob, "flytes")
		r.awaitEvent("flytes", "Lost", "deleted before it ended")
	})

	r.run("a job that the host's operator ends says that its copy runs on", func(r *rig) {
		r.createJob("overruled")
		r.playJob("overruled", "Running")
		r.awaitJob("overruled", "Running")
		_, err := r.host.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.namespace).Patch(r.Context(), "overruled", types.MergePatchType,
			[]byte(`{"status": {"conditions": [{"type": "Failed", "status": "True"}]}}`), metav1.PatchOptions{FieldManager: "training-operator"}, "status")
		r.must(err)
		r.awaitEvent("overruled", "HostOperator", "runs on")
	})
}

func TestTheWebhookSetsManagedByInEachKindsOwnPlace(t *testing.T) {
	parallel(t)
	host, east, _ := routingClusters(t)
	host.InstallCRDs(t, sandbox.TFJob)
	east.InstallCRDs(t, sandbox.TFJob)
	r := newRig(t, setup{plugins: "spark,tensorflow", before: routingWithWebhook})
	spark, tensorflow := routingKind{r, sandbox.SparkApplication}, routingKind{r, sandbox.TFJob}
	for _, c := range []struct {
		jobs           routingKind
		manifest, path string
	}{
		{spark, routingSparkJob("job", routingSelected, ""), "spec.managedBy"},
		{tensorflow, tensorflow.trainingJob("job", ""), "spec.runPolicy.managedBy"},
	} {
		routingAwaitAdmission(r, host, r.namespace, c.jobs.kind.Resource, c.manifest, "multikueue")
		r.apply(c.manifest)
		c.jobs.await(c.jobs.source, "job", c.path, "kueue.x-k8s.io/multikueue")
		r.equal(c.path+" of the copy", c.jobs.field(c.jobs.awaitForwarded("job"), c.path), "null")
	}
}

func TestAPodsStatusArrivesByWatch(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.create("watched", "true", unschedulable)
	r.awaitCopy("watched")
	report := func(message string) {
		r.remote.Kubectl(t, "patch", "pod", "watched", "--namespace", r.remoteNamespace, "--subresource=status", "--patch", fmt.Sprintf(`{"status": {"message": %q}}`, message))
		r.awaitPod("watched", func(pod *corev1.Pod) bool { return pod.Status.Message == message })
	}
	reads := func() int {
		return len(r.remote.Audit(t, func(e sandbox.AuditEvent) bool {
			return e.User == r.remoteUser.Name && e.Object.Resource == "pods" && (e.Verb == "get" || e.Verb == "list")
		}))
	}
	report("first")
	before := reads()
	report("second")
	report("third")
	r.equal("reads of the remote's pods", reads()-before, 0)
}

func TestARefusedPodOfADeploymentGoesOnceTheCauseHasGone(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	r.remote.Apply(t, r.remoteNamespace, `{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {memory: 1Mi}}]}}`)
	const spec = `{nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: main, image: none, resources: {limits: {memory: 2Mi}}}]}`
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, `{apiVersion: v1, kind: Pod, metadata: {name: probe}, spec: `+spec+`}`, "maximum memory")
	r.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: ` + spec + `}}}`)
	r.awaitEvent("web-0", "RemoteRefused", "maximum memory")
	r.remote.Kubectl(t, "delete", "limitrange", "small", "--namespace", r.remoteNamespace)
	r.awaitCopy("web-0")
}
