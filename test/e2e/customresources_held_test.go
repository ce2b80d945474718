package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	sparkFailedStatus = `{"applicationState": {"state": "FAILED"}, "driverInfo": {}}`
	tfPodPath         = "/spec/tfReplicaSpecs/Worker/template/spec"
)

func TestEachEditOfAJobArrivesOrIsAnswered(t *testing.T) {
	parallel(t)
	host, east, _ := rayAndSparkClusters(t)
	host.InstallCRDs(t, sandbox.TFJob)
	east.InstallCRDs(t, sandbox.TFJob)
	east.NeedKubeRay(t)
	r := newRig(t, setup{plugins: "ray,spark,tensorflow"})
	r.runNow("while farnode runs", func(r *rig) {
		r.run("an edit of a failed SparkApplication is answered, and not sent", checkAnEndedSparkJobIsNotRerun)
		r.run("so is one of a job that farnode has failed", checkAnEditOfARefusedJobIsAnswered)
		r.run("an ended RayJob keeps its Secret and its Service while it has its cluster", checkALingeringClusterKeepsItsSecret)
		r.run("an ended RayJob takes the edit that shuts its cluster down", checkAnEndedRayJobTakesItsShutdown)
		r.run("one that has nothing to keep costs no write for it", checkAPlainRayJobDoesNotLinger)
		r.run("a refused edit holds up no other", checkARefusedEditHoldsUpNoOther)
		r.run("nor what comes with it and can go alone", checkSwitchesLeaveARefusedEditBehind)
		r.run("an edit that waits holds up a resume, and no suspend", checkAWaitingEditHoldsUpAResume)
		r.run("no resume runs more than the host's spec asks for", checkNoResumeOutgrowsTheHostsSpec)
		r.run("no part is sent on top of a state that has no seal", checkNoPartRestsOnAnUnsealedState)
	})
	r.runNow("each edit of an ended job is answered once, across restarts", checkLateEditsAreAnsweredOnce)
}

// failSparkJob forwards a SparkApplication, and plays an operator that fails it.
func failSparkJob(r *rig, name string) routingKind {
	spark := routingKind{r, sandbox.SparkApplication}
	r.apply(routingSparkJob(name, routingSelected, ""))
	spark.awaitForwarded(name)
	spark.report(name, sparkFailedStatus)
	return spark
}

func checkAnEndedSparkJobIsNotRerun(r *rig) {
	spark := failSparkJob(r, "failed")
	spark.change("failed", "/spec/mainApplicationFile", `"local:///mended.py"`)
	r.awaitEvent("failed", "ChangeRefused", "spec.mainApplicationFile")
	r.checkHas("kubectl describe", r.kubectl("describe", "sparkapplication/failed"), "a second run", "delete it and create it again")
	spark.change("failed", "/metadata/labels/seen", `"yes"`)
	spark.await(spark.copyOf, "failed", "metadata.labels.seen", "yes")
	r.equal("the copy's generation", spark.awaitForwarded("failed").GetGeneration(), 1)
}

func checkAnEditOfARefusedJobIsAnswered(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.apply(strings.Replace(jobs.trainingJob("never", ""), "containers:", "hostPID: true, containers:", 1))
	r.awaitJob("never", "Failed/Refused")
	jobs.change("never", tfPodPath+"/hostPID", "false")
	r.awaitEvent("never", "ChangeRefused", "delete it and create it again")
	jobs.checkUnsent("never")
}

// endRayJob has the real KubeRay end a job whose head reads a Secret of the job's name. The cluster stays, and never starts.
func endRayJob(r *rig, name string) routingKind {
	ray := routingKind{r, sandbox.RayJob}
	r.apply(secretManifest(name, "", "word: old"))
	r.apply(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %[1]s, labels: {%[2]s}}, spec: {entrypoint: ls, rayClusterSpec: {
  headGroupSpec: {template: {metadata: {labels: {app: %[1]s}},
    spec: {schedulerName: nobody, containers: [{name: ray, image: none, envFrom: [{secretRef: {name: %[1]s}}]}]}}}}}}`, name, routingSelected))
	awaitUnfinishedShadows(r, name, 1)
	ray.changeCopy(name, "add", "/spec/activeDeadlineSeconds", "1")
	ray.awaitStatus(name, `"jobDeploymentStatus":"Failed"`)
	return ray
}

func awaitUnfinishedShadows(r *rig, app string, count int) {
	r.Helper()
	parityAwait(r, "the unfinished shadows of "+app, fmt.Sprint(count), func() (any, error) {
		options := metav1.ListOptions{LabelSelector: "app=" + app, FieldSelector: "status.phase=" + string(corev1.PodPending)}
		list, err := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(), options)
		return len(list.Items), err
	})
}

func checkALingeringClusterKeepsItsSecret(r *rig) {
	ray := endRayJob(r, "lingers")
	r.apply(secretManifest("lingers", "", "word: new"))
	awaitCopiedSecret(r, "lingers", "Opaque word=new")
	r.apply(serviceManifest("lingers", "", "app: lingers"))
	awaitCopiedService(r, "lingers", "lingers", func(s *corev1.Service) any { return s.Spec.Selector["app"] })

	r.remoteKubectl("delete", "raycluster", strings.Trim(ray.field(ray.awaitForwarded("lingers"), "status.rayClusterName"), `"`))
	awaitUnfinishedShadows(r, "lingers", 0)
	awaitCopiedSecret(r, "lingers", absentObject)
}

func checkAnEndedRayJobTakesItsShutdown(r *rig) {
	ray := endRayJob(r, "shut")
	r.kubectl("patch", "rayjob/shut", "--type=merge", "-p", `{"spec": {"shutdownAfterJobFinishes": true, "entrypoint": "other"}}`)
	ray.await(ray.copyOf, "shut", "spec.shutdownAfterJobFinishes", "true")
	awaitUnfinishedShadows(r, "shut", 0)
	r.awaitEvent("shut", "ChangeRefused", "spec.entrypoint")
	r.equal("the copy's entrypoint", ray.field(ray.awaitForwarded("shut"), "spec.entrypoint"), `"ls"`)
}

func checkAPlainRayJobDoesNotLinger(r *rig) {
	ray := routingKind{r, sandbox.RayJob}
	r.apply(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: plain, labels: {%s}}, spec: {entrypoint: ls,
  rayClusterSpec: {headGroupSpec: {template: {metadata: {labels: {app: plain}}, spec: {schedulerName: nobody, containers: [{name: ray, image: none}]}}}}}}`,
		routingSelected))
	awaitUnfinishedShadows(r, "plain", 1)
	ray.changeCopy("plain", "add", "/spec/activeDeadlineSeconds", "1")
	ray.awaitStatus("plain", `"jobDeploymentStatus":"Failed"`)
	ray.awaitForwarded("plain")
	record := r.kubectl("get", "rayjob/plain", "-o", `jsonpath={.metadata.annotations.farnode\.dev/record}`)
	r.checkHas("the record", record, `"copy"`)
	r.equal("the record says that it lingers", strings.Contains(record, "lingers"), false)
}

func checkARefusedEditHoldsUpNoOther(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.apply(jobs.trainingJob("edited", ""))
	jobs.awaitForwarded("edited")
	jobs.change("edited", tfPodPath+"/hostPID", "true")
	r.awaitEvent("edited", "ChangeRefused", "allow.hostNamespaces")
	jobs.change("edited", "/spec/runPolicy", `{"suspend": true}`)
	jobs.await(jobs.copyOf, "edited", "spec.runPolicy.suspend", "true")
	jobs.change("edited", tfPodPath+"/containers/0/image", `"other"`)
	jobs.await(jobs.copyOf, "edited", "spec", `"image":"other"`)
	jobs.change("edited", "/spec/runPolicy/suspend", "false")
	jobs.await(jobs.copyOf, "edited", "spec.runPolicy.suspend", "false")
	r.equal("the refused edit arrived", strings.Contains(jobs.field(jobs.awaitForwarded("edited"), "spec"), "hostPID"), false)

	r.kubectl("patch", "tfjob/edited", "--type=json", "-p", `[{"op": "remove", "path": "`+tfPodPath+`/hostPID"}]`)
	r.awaitEvent("edited", "ChangeSettled", "")
}

func checkSwitchesLeaveARefusedEditBehind(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.apply(jobs.trainingJob("mixed", ""))
	jobs.awaitForwarded("mixed")
	r.kubectl("patch", "tfjob/mixed", "--type=json", "-p", `[{"op": "add", "path": "/metadata/labels/round", "value": "b"},
  {"op": "add", "path": "/spec/runPolicy", "value": {"suspend": true}}, {"op": "add", "path": "/spec/tfReplicaSpecs/Worker/replicas", "value": 3},
  {"op": "add", "path": "`+tfPodPath+`/volumes", "value": [{"name": "root", "hostPath": {"path": "/"}}]},
  {"op": "add", "path": "`+tfPodPath+`/containers/0/volumeMounts", "value": [{"name": "root", "mountPath": "/root"}]}]`)
	jobs.await(jobs.copyOf, "mixed", "spec", `"suspend":true.*"replicas":3`)
	jobs.await(jobs.copyOf, "mixed", "metadata.labels.round", "b")
	r.awaitEvent("mixed", "ChangeRefused", "volumes[root]")
	r.equal("half of the edit arrived", strings.Contains(jobs.field(jobs.awaitForwarded("mixed"), "spec"), "volumeMounts"), false)
}

func checkAWaitingEditHoldsUpAResume(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.apply(jobs.trainingJob("waits", ""))
	jobs.awaitForwarded("waits")
	jobs.change("waits", tfPodPath+"/containers/0/envFrom", `[{"secretRef": {"name": "late"}}]`)
	r.awaitEvent("waits", "MissingReference", "late")
	jobs.change("waits", "/spec/runPolicy", `{"suspend": true}`)
	jobs.await(jobs.copyOf, "waits", "spec.runPolicy.suspend", "true")

	// The label comes after the resume, so farnode has seen that once the label has arrived.
	jobs.change("waits", "/spec/runPolicy/suspend", "false")
	jobs.change("waits", "/metadata/labels/round", `"b"`)
	jobs.await(jobs.copyOf, "waits", "metadata.labels.round", "b")
	r.equal("suspended without its Secret", jobs.field(jobs.awaitForwarded("waits"), "spec.runPolicy.suspend"), "true")
	r.apply(secretManifest("late", "", "word: here"))
	jobs.await(jobs.copyOf, "waits", "spec", `"suspend":false.*late-fn`)
}

// The host's quotas count the host's spec, so a smaller size that is held must not let the larger one run.
func checkNoResumeOutgrowsTheHostsSpec(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.apply(jobs.trainingJob("shrunk", ""))
	jobs.awaitForwarded("shrunk")
	jobs.change("shrunk", "/spec/runPolicy", `{"suspend": true}`)
	jobs.change("shrunk", tfPodPath+"/containers/0/resources", `{"requests": {"cpu": "8m"}}`)
	jobs.await(jobs.copyOf, "shrunk", "spec", `"cpu":"8m"`)
	r.kubectl("patch", "tfjob/shrunk", "--type=json", "-p", `[{"op": "add", "path": "`+tfPodPath+`/hostPID", "value": true},
  {"op": "add", "path": "`+tfPodPath+`/containers/0/resources/requests/cpu", "value": "1m"}]`)
	r.awaitEvent("shrunk", "ChangeRefused", "allow.hostNamespaces")
	jobs.change("shrunk", "/spec/runPolicy/suspend", "false")
	r.awaitEvent("shrunk", "ChangeRefused", "more than this spec asks for")
	r.equal("suspended", jobs.field(jobs.awaitForwarded("shrunk"), "spec.runPolicy.suspend"), "true")
	jobs.change("shrunk", tfPodPath+"/hostPID", "false")
	jobs.await(jobs.copyOf, "shrunk", "spec", `"suspend":false.*"cpu":"1m"`)
}

func checkNoPartRestsOnAnUnsealedState(r *rig) {
	jobs := routingKind{r, sandbox.TFJob}
	r.apply(jobs.trainingJob("bare", ""))
	jobs.awaitForwarded("bare")
	jobs.change("bare", tfPodPath+"/hostPID", "true")
	r.awaitEvent("bare", "ChangeRefused", "hostPID")
	const state = `{"spec": {"tfReplicaSpecs": {}}}`
	r.remoteKubectl("annotate", "--overwrite", "tfjob/bare", "farnode.dev/sent="+state)
	r.awaitEvent("bare", "ChangeRefused", "(spec)")
	r.equal("what the copy says was sent", jobs.awaitForwarded("bare").GetAnnotations()["farnode.dev/sent"], state)
}

func checkLateEditsAreAnsweredOnce(r *rig) {
	spark := failSparkJob(r, "once")
	edit := func(generation int) {
		spark.change("once", "/spec/sparkVersion", fmt.Sprintf(`"4.%d.0"`, generation))
	}
	awaitAnswer := func(generation int) {
		r.awaitEvent("once", "ChangeRefused", fmt.Sprintf("(generation %d)", generation))
		spark.await(spark.source, "once", "metadata.annotations", fmt.Sprintf(`"farnode.dev/answered":"[^/]+/%d/`, generation))
	}
	edit(2)
	awaitAnswer(2)
	endRayJob(r, "outlasts")
	r.farnode.Kill()
	r.apply(secretManifest("outlasts", "", "word: new"))
	r.farnode.Restart()
	awaitCopiedSecret(r, "outlasts", "Opaque word=new")

	r.farnode.Kill()
	r.remoteKubectl("delete", "sparkapplication/once")
	edit(3)
	r.farnode.Restart()
	awaitAnswer(3)
	sandbox.Consistently(r, time.Second, func() error {
		counts := r.kubectl("get", "events", "--field-selector=involvedObject.name=once,reason=ChangeRefused", "-o", "jsonpath={.items[*].count}")
		return wantThat(strings.TrimSpace(counts) == "1 1", "the events have the counts %q", counts)
	})
}
