package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// trainJobManifest selects no node, so it needs trainJobRoute.
func trainJobManifest(name, fields string) string {
	return fmt.Sprintf("{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, metadata: {name: %s}, spec: {%s}}", name, fields)
}

func trainJobRoute(r *rig, options *sandbox.FarnodeOptions) {
	options.Config += fmt.Sprintf("\nroutes: [{plugins: [trainjob], namespaces: [%s]}]\n", r.namespace)
}

func newTrainJobRig(t *testing.T, s setup) kindsRig {
	t.Helper()
	s.plugins, s.config = "trainjob,jobset", s.config+"\nmappings: {defaultServiceAccount: guest, objects: [{kind: TrainingRuntime, name: own, remote: lent}]}"
	r := newRig(t, s)
	return kindsRig{r, "farnode.dev/cluster: " + r.node}
}

// The test plays Trainer and JobSet's controller.
func TestATrainJobIsForwardedWithWhatItsRuntimesPodsNeed(t *testing.T) {
	parallel(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.TrainJob)
	west.InstallCRDs(t, sandbox.TrainJob, sandbox.JobSet)
	r := newTrainJobRig(t, setup{host: host, remote: west, before: func(r *rig, options *sandbox.FarnodeOptions) {
		trainJobRoute(r, options)
		routingWithWebhook(r, options)
	}})
	const (
		torch      = "runtimeRef: {name: torch}"
		conditions = "{.conditions[*].type} {.conditions[*].reason} {.conditions[*].message}"
		jobs       = "{range .spec.runtimePatches[*].trainingRuntimeSpec.template.spec.replicatedJobs[*]}{.name} {.template.spec.template.spec}{end}"
	)
	onCopy := func(name, template string) string {
		return r.remoteKubectl("get", "trainjob", name, "-o", "jsonpath="+template)
	}
	jobSet := func(name, owners string) string {
		return fmt.Sprintf("{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: %s, ownerReferences: [%s]}}", name, owners)
	}
	routingAwaitAdmission(r.rig, host, r.namespace, sandbox.TrainJob.Resource, trainJobManifest("probe", torch), "managedBy:kueue.x-k8s.io/multikueue")

	west.Apply(t, r.remoteNamespace, jobSet("train", ""))
	job := r.submit(sandbox.TrainJob.Resource, trainJobManifest("train", torch+", managedBy: kueue.x-k8s.io/multikueue"))
	r.awaitStatus(job, conditions, `Pending NameTaken .*"train" for a JobSet.*`)
	r.checkNoCopy(job)
	r.remoteKubectl("delete", "jobset", "train")
	copied := r.awaitJobCopy(job)
	r.equal("the copy", onCopy("train", "{.spec.managedBy} "+jobs), `trainer.kubeflow.org/trainjob-controller node {"serviceAccountName":"guest"}`)
	r.awaitEvent("train", "Translated", "spec.runtimePatches has no room for enableServiceLinks")

	const owner = "{apiVersion: %s, kind: %s, name: train, uid: %s, controller: true}"
	set := west.Apply(t, r.remoteNamespace, jobSet("train", fmt.Sprintf(owner, copied.GetAPIVersion(), "TrainJob", copied.GetUID())))[0]
	west.Apply(t, r.remoteNamespace, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: train-node-0, ownerReferences: [%s]},
  spec: {template: {spec: {schedulerName: nobody, restartPolicy: Never, containers: [{name: node, image: none}]}}}}`,
		fmt.Sprintf(owner, set.GetAPIVersion(), "JobSet", set.GetUID())))
	r.awaitShadows(job, "job-name=train-node-0", 1, corev1.PodPending)

	r.kubectl("patch", "trainjob", "train", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	sandbox.Eventually(t, func() error {
		return wantThat(onCopy("train", "{.spec.suspend}") == "true", "the copy is not suspended")
	})
	r.writeStatus(job, `{"conditions": [{"type": "Complete", "status": "True", "reason": "Played", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}`)
	r.awaitMirror(job, "{.conditions[*].type}", "Complete")

	r.awaitJobCopy(r.submit(sandbox.TrainJob.Resource, exampleManifest(t, "trainjob.yaml", r.node)))
	r.equal("the example's copy", onCopy("ranks", jobs), `node {"serviceAccountName":"guest"}`)

	refused := r.submit(sandbox.TrainJob.Resource, trainJobManifest("refused", "runtimeRef: {kind: TrainingRuntime, name: theirs}"))
	r.awaitStatus(refused, conditions, "Failed Refused .*mappings.objects.*")
}
