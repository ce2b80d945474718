//go:build kinds

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// trainingRuntime is like Trainer's runtimes for torchtune: it has an initializer that a job need not mention.
func trainingRuntime(kind, name string) string {
	return fmt.Sprintf(`
apiVersion: trainer.kubeflow.org/v1alpha1
kind: %s
metadata: {name: %s}
spec:
  mlPolicy: {numNodes: 1, torch: {}}
  template:
    spec:
      replicatedJobs:
      - name: dataset-initializer
        template:
          metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer}}
          spec: {template: {spec: {containers: [{name: dataset-initializer, image: %[3]q, command: [echo, fetched]}]}}}
      - name: node
        dependsOn: [{name: dataset-initializer, status: Complete}]
        template:
          metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
          spec: {template: {spec: {containers: [{name: node, image: %[3]q, command: ["true"]}]}}}`, kind, name, sandbox.BusyboxImage)
}

const trueConditions = `{.conditions[?(@.status=="True")].type}`

func TestWithTheRealTrainerOnBothSidesATrainJobRunsOnceOnTheRemote(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, east := box.ControlPlane(t, "host"), box.Cluster(t, "east")
	host.InstallCRDs(t, sandbox.TrainJob, sandbox.ClusterTrainingRuntime, sandbox.JobSet)
	east.NeedTrainer(t)
	r := newTrainJobRig(t, setup{host: host, remote: east, before: trainJobRoute,
		config: `overlays: [{name: env, target: {podSpecs: true}, patch: {containers: [{name: "*", env: [{name: PLACE, value: far}]}]}}]`})
	east.NeedTrainer(t, r.remoteNamespace)
	r.remoteKubectl("create", "serviceaccount", "guest")
	r.kubectl("create", "secret", "generic", "words", "--from-literal=word=hello")

	job := r.submit(sandbox.TrainJob.Resource, trainJobManifest("train", fmt.Sprintf(`runtimeRef: {name: %s},
  trainer: {numNodes: 2, env: [{name: WORD, valueFrom: {secretKeyRef: {name: words, key: word}}}],
    command: [sh, -c, 'echo $WORD $(cat /words/word) $PLACE $PET_NNODES; trap "exit 1" TERM; until [ -e /go ]; do sleep 0.2; done']},
  runtimePatches: [{manager: example.com/user, trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {
    nodeSelector: {%s}, volumes: [{name: words, secret: {secretName: words}}],
    containers: [{name: node, volumeMounts: [{name: words, mountPath: /words}]}]}}}}}]}}}}]`, r.node, r.selector)))
	r.awaitStatus(job, "{.conditions[*].reason} {.conditions[*].message}", "MissingReference .*lacks its runtime.*"+r.node+".*")
	r.checkNoCopy(job)

	// Trainer lets a job give variables only to an initializer with this mount, which those of its own runtimes have.
	mounted := strings.Replace(trainingRuntime("ClusterTrainingRuntime", r.node), "fetched]}]",
		"fetched], volumeMounts: [{name: initializer, mountPath: /workspace}]}], volumes: [{name: initializer, emptyDir: {}}]", 1)
	for _, cluster := range []*sandbox.Cluster{host, east} {
		cluster.Apply(t, "", mounted)
	}
	const nodes = "jobset.sigs.k8s.io/jobset-name=train,jobset.sigs.k8s.io/replicatedjob-name=node"
	r.awaitShadows(job, nodes, 2, corev1.PodRunning)
	r.equal("the accounts of the pods with farnode's labels", r.remoteKubectl("get", "pods", "-l", "farnode.dev/host-namespace="+r.namespace,
		"-o", "jsonpath={.items[*].spec.serviceAccountName}"), "guest guest guest")

	// The job has the CRD's default in managedBy, so only the admission policies keep the host's Trainer from it.
	routingAwaitAdmission(r.rig, host, r.namespace, sandbox.JobSet.Resource, fmt.Sprintf(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
  metadata: {name: train, ownerReferences: [{apiVersion: %s, kind: TrainJob, name: train, uid: %s, controller: true}]}}`,
		job.GetAPIVersion(), job.GetUID()), heldForNode)
	host.NeedTrainer(t, r.namespace)
	r.awaitEvent("train", "TrainJobResourcesCreationFailed", heldForNode)

	r.kubectl("patch", "trainjob", "train", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	r.awaitMirror(job, trueConditions, "Suspended")
	r.awaitShadows(job, nodes, 0, "")
	// The remote's Trainer takes a change to the patches only when no Job is active.
	r.awaitStatus(job, "{.jobsStatus[*].active}", "0 0")
	r.kubectl("patch", "trainjob", "train", "--type=json", "-p", `[{"op": "replace", "path": "/spec/suspend", "value": false},
  {"op": "add", "path": "/spec/runtimePatches/-", "value": {"manager": "example.com/queue", "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs":
    [{"name": "node", "template": {"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "linux"}}}}}}]}}}}}]`)
	for _, shadow := range r.awaitShadows(job, nodes, 2, corev1.PodRunning) {
		r.equal("the selector and the account of "+shadow, r.remoteKubectl("get", "pod", shadow, "-o",
			"jsonpath={.spec.nodeSelector} {.spec.serviceAccountName}"), `{"kubernetes.io/os":"linux"} guest`)
		r.awaitShadowLog(shadow, "hello hello far 2")
		r.kubectl("exec", shadow, "--", "sh", "-c", "(sleep 1; touch /go) >/dev/null 2>&1 &")
	}
	r.awaitMirror(job, trueConditions, "Complete")
	r.awaitShadows(job, nodes, 2, corev1.PodSucceeded)
	r.equal("the host's JobSets and Jobs", r.kubectl("get", "jobsets,jobs", "-o", "name"), "")
	r.equal("farnode's writes to JobSets", routingWrites(r.rig, east, r.remoteUser.Name, r.remoteNamespace, "jobsets", ""), "[]")
	r.deleteAndAwaitCascade(job, "jobset.sigs.k8s.io/jobset-name=train")
}

func (r kindsRig) awaitShadowLog(shadow, want string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := strings.TrimSpace(r.kubectl("logs", shadow))
		return wantThat(got == want, "%s has printed %q, not %q", shadow, got, want)
	})
}

func TestWithTheRealTrainerARoutedJobUsesAMappedRuntimeAndAJobSetRunsBesideIt(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, east := box.Cluster(t, "host"), box.Cluster(t, "east")
	host.InstallCRDs(t, sandbox.TrainJob, sandbox.JobSet)
	east.NeedTrainer(t)
	r := newTrainJobRig(t, setup{host: host, remote: east, before: trainJobRoute})
	east.NeedTrainer(t, r.remoteNamespace)
	r.remoteKubectl("create", "serviceaccount", "guest")
	east.Apply(t, r.remoteNamespace, trainingRuntime("TrainingRuntime", "lent"))

	job := r.submit(sandbox.TrainJob.Resource, trainJobManifest("bare", "runtimeRef: {kind: TrainingRuntime, name: own}"))
	set := r.submit(sandbox.JobSet.Resource, strings.ReplaceAll(exampleManifest(t, "jobset.yaml", r.node), "busybox:1.37", sandbox.BusyboxImage))
	r.awaitMirror(job, trueConditions, "Complete")
	r.awaitShadowLog(r.awaitShadows(job, "jobset.sigs.k8s.io/jobset-name=bare", 2, corev1.PodSucceeded)[0], "fetched")
	r.awaitEvent("bare", "Translated", "only [dataset-initializer node]")
	r.awaitMirror(set, "{.terminalState}", "Completed")
	for _, shadow := range r.awaitShadows(set, "jobset.sigs.k8s.io/jobset-name=count", 2, corev1.PodSucceeded) {
		r.awaitShadowLog(shadow, "1\n2\n3")
	}

	// Only the names matter, so the initializer stands in for a launcher. The job stays suspended.
	east.Apply(t, "", strings.NewReplacer("torch: {}", "mpi: {}", "- name: dataset-initializer", "- name: launcher",
		"dependsOn: [{name: dataset-initializer", "dependsOn: [{name: launcher").Replace(trainingRuntime("ClusterTrainingRuntime", r.node)))
	r.submit(sandbox.TrainJob.Resource, trainJobManifest("mpi", "suspend: true, runtimeRef: {name: "+r.node+"}"))
	r.awaitEvent("mpi", "Translated", "only [launcher node]")
	r.equal("the host's JobSets", r.kubectl("get", "jobsets", "-o", "jsonpath={.items[*].metadata.name}"), "count")
}

// One cluster is both host and remote, and has no operator.
func TestWithTheRealCRDsOfOlderTrainersAJobGetsTheirFormOfOverride(t *testing.T) {
	parallel(t)
	for release, c := range map[string]struct{ overrides, account, selecting string }{
		"v2.0.0": {"podSpecOverrides", "serviceAccountName", "nodeSelector: {%s}"},
		"v2.1.0": {"podTemplateOverrides", "spec.serviceAccountName", "spec: {nodeSelector: {%s}}"},
	} {
		t.Run(release, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", "github.com/kubeflow/trainer/v2@"+release).Output()
			var module struct{ Dir string }
			if err != nil || json.Unmarshal(out, &module) != nil {
				t.Fatalf("downloading Trainer: %v\n%s", err, out)
			}
			cluster := box.ControlPlane(t, "host")
			cluster.Kubectl(t, "create", "-f", filepath.Join(module.Dir, "manifests/base/crds/trainer.kubeflow.org_trainjobs.yaml"))
			cluster.InstallCRDs(t, sandbox.TrainJob)
			r := newTrainJobRig(t, setup{host: cluster, remote: cluster, before: trainJobRoute})
			for name, overrides := range map[string]string{
				"routed":    "",
				"selecting": fmt.Sprintf("%s: [{targetJobs: [{name: node}], "+c.selecting+"}]", c.overrides, r.selector),
			} {
				r.awaitJobCopy(r.submit(sandbox.TrainJob.Resource, trainJobManifest(name, "runtimeRef: {name: torch}, "+overrides)))
				r.equal("the overrides of "+name, r.remoteKubectl("get", "trainjob", name, "-o",
					fmt.Sprintf("jsonpath={range .spec.%s[*]}{.targetJobs[*].name} {.%s}{end}{..nodeSelector}", c.overrides, c.account)), "node guest")
			}
		})
	}
}
