package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func jobSetManifest(name, pod string) string {
	return fmt.Sprintf("apiVersion: jobset.x-k8s.io/v1alpha2\nkind: JobSet\nmetadata: {name: %s}\nspec: {replicatedJobs: ["+
		"{name: leader, template: {spec: {template: {spec: %[2]s}}}}, "+
		"{name: workers, template: {spec: {template: {spec: %[2]s}}}}]}", name, pod)
}

// The test plays JobSet's controller.
func TestAJobSetIsForwardedPatchedByNameAndMirrored(t *testing.T) {
	parallel(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.JobSet)
	west.InstallCRDs(t, sandbox.JobSet)
	r := newKindsRig(t, host, west, "jobset", `overlays: [{name: more, target: {plugin: jobset},
  patch: {spec: {replicatedJobs: [{name: workers, replicas: 4}]}}}]`)

	const status = `{"conditions": [{"type": "%s", "status": "True", "reason": "Played", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}`
	job := r.submit(sandbox.JobSet.Resource,
		jobSetManifest("set", "{nodeSelector: {"+r.selector+"}, containers: [{name: main, image: none}]}"))
	copied := r.awaitJobCopy(job)
	r.equal("the copy's jobs", west.Kubectl(t, "get", "jobset/set", "-n", r.remoteNamespace, "-o",
		"jsonpath={range .spec.replicatedJobs[*]}{.name} {.replicas} {.template.spec.template.spec.nodeSelector}|{end}"),
		"leader 1 |workers 4 |")
	west.Apply(t, r.remoteNamespace, fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: set-leader-0
  ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set, uid: %s, controller: true}]
spec: {template: {spec: {schedulerName: nobody, restartPolicy: Never, containers: [{name: main, image: none}]}}}`, copied.GetUID()))
	r.awaitShadows(job, "job-name=set-leader-0", 1, corev1.PodPending)
	r.writeStatus(job, fmt.Sprintf(status, "Completed"))
	r.awaitMirror(job, "{.conditions[*].type}", "Completed")
	r.deleteAndAwaitCascade(job)

	example := r.submit(sandbox.JobSet.Resource, exampleManifest(t, "jobset.yaml", r.node))
	r.awaitJobCopy(example)
	r.writeStatus(example, fmt.Sprintf(status, "Failed"))
	r.awaitMirror(example, "{.conditions[*].type}", "Failed")

	const unsent = "{.terminalState}|{.conditions[*].type}={.conditions[*].status} {.conditions[*].message}"
	r.checkUnsentStatuses(unsentKind{sandbox.JobSet.Resource, jobSetManifest,
		statusReading{unsent, `\|Started=False .*absent.*`}, statusReading{unsent, `Failed\|Failed=True .*hostPath.*`}})
}
