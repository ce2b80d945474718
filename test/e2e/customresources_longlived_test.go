package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	clusterWorkers = "/spec/workerGroupSpecs/0"
	idleTemplate   = "{spec: {containers: [{name: ray, image: none}]}}"
	idleRayJobSpec = "{entrypoint: ls, rayClusterSpec: {headGroupSpec: {template: " + idleTemplate + "}}}"
)

// gpuCluster returns a RayCluster whose workers take a GPU each. metadata and head are further fields.
func gpuCluster(name, metadata, head string, workers int) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: %s, %s}, spec: {
  headGroupSpec: {template: {spec: {nodeSelector: {%s}, containers: [{name: ray, image: none}], %s}}},
  workerGroupSpecs: [{groupName: gpus, replicas: %d, template: {spec: {containers: [{name: ray, image: none, resources: {limits: {%s: 1}}}]}}}]}}`,
		name, metadata, routingSelected, head, workers, gpuResource)
}

// ownedBy returns the field of metadata that makes an object the controller of another.
func ownedBy(owner *unstructured.Unstructured) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// The test plays the operators on both sides. Without the admission policies, nothing stops the one on the host.
func TestLongLivedKindsAndTheirChildren(t *testing.T) {
	parallel(t)
	// On a shared host, these CRDs would have other tests' farnodes keep admission policies for them.
	host, remote := box.ControlPlane(t, "host"), box.ControlPlane(t, "remote")
	for _, c := range []*sandbox.Cluster{host, remote} {
		c.InstallCRDs(t, sandbox.RayJob, sandbox.RayCluster, sandbox.RayCronJob, sandbox.LeaderWorkerSet, sandbox.TrainJob, sandbox.JobSet)
	}
	r := newRig(t, setup{
		host: host, remote: remote, plugins: "ray,raycluster,raycronjob,jobset", before: withoutPolicies,
		config: "capacity: {" + gpuResource + ": 4}\n",
	})
	checkWhatTheHostRunsStays(r)
	r.run("a refusal lasts until an edit", checkRefusalEndsWithEdit)
	r.run("a schedule whose runs are to wait is not sent", checkHeldRunsStay)
	r.run("quota and room follow the remote's autoscaler and its refusals", func(r *rig) {
		checkAutoscalerIsFollowed(r)
		checkRemoteRefusalHoldsNothing(r)
	})
	r.run("a dropped Secret goes with the last pod that uses it", checkDroppedSecretsGo)
	r.run("children on the remote belong to the copy", checkRemoteChildren)
	r.run("children on the host go only if their parent does not", checkHostChildren)
}

// checkWhatTheHostRunsStays turns plugins on for sets that the host already runs pod by pod, and for a TrainJob whose JobSet is forwarded.
func checkWhatTheHostRunsStays(r *rig) {
	sets, copies := routingKind{r, sandbox.LeaderWorkerSet}, map[string]*corev1.Pod{}
	const template = "{metadata: {labels: {set: %[1]s}}, spec: {schedulerName: nobody, nodeSelector: {" + routingSelected +
		"}, containers: [{name: main, image: none}]}}"
	for _, name := range []string{"operated", "restored"} {
		set := r.host.Apply(r, r.namespace, r.expand(fmt.Sprintf(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet,
  metadata: {name: %[1]s}, spec: {leaderWorkerTemplate: {workerTemplate: `+template+`}}}`, name)))[0]
		r.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: %[1]s, %[2]s},
  spec: {podManagementPolicy: Parallel, selector: {matchLabels: {set: %[1]s}}, template: `+template+`}}`, name, ownedBy(set)))
		copies[name] = r.awaitCopy(name + "-0")
	}
	r.kubectl("patch", "leaderworkerset/operated", "--subresource=status", "--type=merge", "--patch", `{"status": {"replicas": 1}}`)
	// Trainer 2.0 writes no status while a job runs.
	trainJobs := routingKind{r, sandbox.TrainJob}
	trainJob := func(name string) *unstructured.Unstructured {
		return r.host.Apply(r, r.namespace, r.expand(`{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob,
  metadata: {name: `+name+`, labels: {`+routingSelected+`}}, spec: {runtimeRef: {name: torch}}}`))[0]
	}
	trainJob("unstarted")
	r.apply(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet,
  metadata: {name: training, labels: {` + routingSelected + `}, ` + ownedBy(trainJob("training")) + `}, spec: {}}`)
	routingKind{r, sandbox.JobSet}.awaitForwarded("training")

	r.farnode.Stop() // It gives up its lease, so that the next need not wait for that.
	r.restartWith("--enabled-plugins", "ray,raycluster,raycronjob,jobset,leaderworkerset,trainjob")
	r.awaitEvent("training", "HostOperator", "has made pods for this TrainJob")
	trainJobs.checkUnsent("training")
	trainJobs.awaitForwarded("unstarted")
	for name, words := range map[string]string{"operated": "took this LeaderWorkerSet first", "restored": "has made pods for this"} {
		r.awaitEvent(name, "HostOperator", words)
		r.kubectl("scale", "statefulset/"+name, "--replicas=2")
		r.awaitCopy(name + "-1")
		r.equal("the first pod of "+name, r.awaitCopy(name+"-0").UID, copies[name].UID)
		sets.checkUnsent(name)
	}
}

func checkRefusalEndsWithEdit(r *rig) {
	clusters := routingKind{r, sandbox.RayCluster}
	r.apply(gpuCluster("mended", "", "hostNetwork: true", 0))
	clusters.awaitStatus("mended", "hostNetwork")
	source, err := clusters.source("mended")
	r.must(err)
	r.equal("the refused cluster's state and record", clusters.field(source, "status.state")+source.GetAnnotations()["farnode.dev/record"], "null")
	clusters.change("mended", "/spec/headGroupSpec/template/spec/hostNetwork", "false")
	clusters.awaitForwarded("mended")
}

func checkHeldRunsStay(r *rig) {
	const schedule = `{apiVersion: ray.io/v1, kind: RayCronJob, metadata: {name: %s, labels: {` + routingSelected + `}},
  spec: {schedule: "0 0 1 1 *", jobTemplate: {metadata: {labels: {%s}}, spec: %s}}}`
	suspended := strings.Replace(idleRayJobSpec, "{", "{suspend: true, ", 1)
	r.apply(fmt.Sprintf(schedule, "queued", "kueue.x-k8s.io/queue-name: q", suspended))
	r.apply(fmt.Sprintf(schedule, "held", "", suspended))
	r.awaitEvent("queued", "HostOperator", "names a queue")
	r.awaitEvent("held", "Refused", "each run would stay suspended")
	for _, name := range []string{"queued", "held"} {
		routingKind{r, sandbox.RayCronJob}.checkUnsent(name)
	}
}

func checkAutoscalerIsFollowed(r *rig) {
	clusters := routingKind{r, sandbox.RayCluster}
	awaitWorkers := func(pattern string) { clusters.await(clusters.copyOf, "scaled", "spec.workerGroupSpecs", pattern) }
	r.setHostQuota(gpuQuota + ": 4")
	r.apply(gpuCluster("scaled", "", "", 4))
	clusters.awaitForwarded("scaled")
	r.awaitCharges("scaled=4")
	r.apply(gpuCluster("second", "", "", 3))
	clusters.awaitStatus("second", "HostQuotaFull")

	// That frees both the host's quota and the node's room.
	clusters.changeCopy("scaled", "add", clusterWorkers+"/replicas", "1")
	clusters.changeCopy("scaled", "add", clusterWorkers+"/scaleStrategy", `{"workersToDelete": ["idle"]}`)
	clusters.awaitForwarded("second")
	r.awaitCharges("scaled=1 second=3")
	clusters.change("scaled", clusterWorkers+"/maxReplicas", "9")
	awaitWorkers(`"maxReplicas":9,.*"replicas":1,.*"workersToDelete":\["idle"\]`)

	// The copy has had four generations, and the host object two.
	r.remoteKubectl("patch", "raycluster/scaled", "--subresource=status", "--type=merge", "--patch", `{"status": {"observedGeneration": 4,
  "conditions": [{"type": "Played", "status": "True", "observedGeneration": 4, "reason": "Played", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
	clusters.awaitStatus("scaled", `"observedGeneration":2,.*"observedGeneration":2\b`)

	clusters.change("scaled", clusterWorkers+"/replicas", "0")
	awaitWorkers(`"replicas":0,`)
	r.awaitCharges("second=3")
	clusters.change("scaled", clusterWorkers+"/replicas", "4")
	r.awaitEvent("scaled", "HostQuotaFull", quotaFull)
	awaitWorkers(`"replicas":0,`)
	clusters.remove("second")
	awaitWorkers(`"replicas":4,`)
	r.awaitCharges("scaled=4")
}

// checkRemoteRefusalHoldsNothing starts where the cluster named scaled has all the quota and all the room.
func checkRemoteRefusalHoldsNothing(r *rig) {
	clusters := routingKind{r, sandbox.RayCluster}
	r.remote.Apply(r, "", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-hostname}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [ray.io], apiVersions: [v1], operations: [CREATE], resources: [rayclusters]}]},
  validations: [{expression: 'object.spec.headGroupSpec.template.spec.?hostname.orValue("") != "bad"', message: a bad hostname}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-hostname},
  spec: {policyName: no-hostname, validationActions: [Deny]}}`)
	denied := gpuCluster("denied", "", "hostname: bad", 4)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, sandbox.RayCluster.Resource, denied, "a bad hostname")
	clusters.remove("scaled")
	r.apply(denied)
	clusters.awaitStatus("denied", "a bad hostname")
	r.apply(gpuCluster("next", "", "", 3))
	clusters.awaitForwarded("next")
	r.awaitCharges("next=3")

	clusters.change("denied", "/spec/headGroupSpec/template/spec/hostname", `"good"`)
	clusters.awaitStatus("denied", "HostQuotaFull")
	r.setHostQuota(gpuQuota + ": 8")
	clusters.awaitStatus("denied", "NoRoom")
	clusters.remove("next")
	clusters.awaitForwarded("denied")
	r.awaitCharges("denied=4")
}

// playReadyPod makes a pod with no node on the remote, and returns its shadow once that is ready.
func (r *rig) playReadyPod(name, metadata, spec string) *corev1.Pod {
	r.Helper()
	pod := r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, %s},
  spec: {schedulerName: nobody, containers: [{name: ray, image: none}], %s}}`, name, metadata, spec))[0]
	parityPatchCopy(r, name, `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, "status")
	return r.awaitPod(name, func(shadow *corev1.Pod) bool {
		return shadow.Annotations["farnode.dev/remote-uid"] == string(pod.GetUID()) && shadow.Status.Phase == corev1.PodRunning
	})
}

func checkDroppedSecretsGo(r *rig) {
	clusters := routingKind{r, sandbox.RayCluster}
	pulling := func(secrets ...string) string {
		return "imagePullSecrets: [{name: " + strings.Join(secrets, "}, {name: ") + "}]"
	}
	awaitSecrets := func(want string) (names []string) {
		parityAwait(r, "the remote's Secrets", want, func() (any, error) {
			listed, err := r.namesOnRemote("secrets")
			names = strings.Fields(listed)
			return listed, err
		})
		return names
	}
	for _, name := range []string{"new", "old", "unused"} {
		r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}`)
	}
	r.apply(gpuCluster("rolled", "", pulling("old", "unused"), 0))
	owner := ownedBy(clusters.awaitForwarded("rolled"))
	before := r.playReadyPod("rolled-head", owner, pulling(awaitSecrets(`old-\w+ unused-\w+`)[0]))

	r.apply(gpuCluster("rolled", "", pulling("new"), 0))
	remaining := awaitSecrets(`new-\w+ old-\w+`)
	r.remoteKubectl("delete", "pod", "rolled-head")
	if after := r.playReadyPod("rolled-head", owner, pulling(remaining[0])); after.UID == before.UID {
		r.Error("the pod that has taken the name has the old pod's shadow")
	}
	awaitSecrets(`new-\w+`)
}

// playChild makes an object of a Ray kind on the remote with all the labels and annotations of its parent.
func (k routingKind) playChild(parent *unstructured.Unstructured, name, spec string) *unstructured.Unstructured {
	k.Helper()
	return k.remote.Apply(k, k.remoteNamespace, fmt.Sprintf(
		`{apiVersion: ray.io/v1, kind: %s, metadata: {name: %s, labels: %s, annotations: %s, %s}, spec: %s}`,
		k.kind.Name, name, k.field(parent, "metadata.labels"), k.field(parent, "metadata.annotations"), ownedBy(parent), spec))[0]
}

func checkRemoteChildren(r *rig) {
	crons, jobs, clusters := routingKind{r, sandbox.RayCronJob}, routingKind{r, sandbox.RayJob}, routingKind{r, sandbox.RayCluster}
	// With a copy of each kind in the namespace, a pod's owners are followed for each.
	r.apply(gpuCluster("beside", "", "", 0))
	clusters.awaitForwarded("beside")
	r.apply(routingRayJob("beside", routingSelected, "", ""))
	jobs.awaitForwarded("beside")
	r.apply(`{apiVersion: ray.io/v1, kind: RayCronJob, metadata: {name: nightly, labels: {` + routingSelected + `}},
  spec: {schedule: "0 0 1 1 *", jobTemplate: {spec: ` + idleRayJobSpec + `}}}`)
	run := jobs.playChild(crons.awaitForwarded("nightly"), "nightly", idleRayJobSpec)
	cluster := clusters.playChild(run, "nightly", "{headGroupSpec: {template: "+idleTemplate+"}}")
	shadow := r.playReadyPod("nightly-head", ownedBy(cluster), "")
	r.equal("the shadow's owner", metav1.GetControllerOf(shadow).Kind, "RayCronJob")
	listed := r.listedByStatus("nightly")
	r.equal("what farnode status lists, though the schedule has no status", listed, "[RayCronJob running]")

	r.remoteKubectl("delete", "raycronjob/nightly", "--wait=false")
	r.awaitEvent("nightly", "Lost", "deleted")
	awaitGone(r, crons.copyOf, "nightly")
	awaitGone(r, r.hostPod, "nightly-head")
	r.equal("what it lists after the loss", r.listedByStatus("nightly"), "[RayCronJob failed]")
	for _, resource := range []string{"rayjobs", "rayclusters"} {
		r.equal("farnode's writes to the child in "+resource, routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, resource, "nightly"), "[]")
	}
	writes := routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "raycronjobs", "nightly")
	r.equal("how often the schedule was made", len(slices.DeleteFunc(writes, func(verb string) bool { return verb != "create" })), 1)
}

// listedByStatus returns the kind and the state of each workload of a name that farnode status lists.
func (r *rig) listedByStatus(name string) (rows []string) {
	r.Helper()
	for line := range strings.Lines(r.shell().do("--context", "host", "status", r.node)) {
		if words := strings.Fields(line); len(words) > 3 && words[0] == r.namespace && words[2] == name {
			rows = append(rows, words[1]+" "+words[3])
		}
	}
	return rows
}

func checkHostChildren(r *rig) {
	jobs, clusters := routingKind{r, sandbox.RayJob}, routingKind{r, sandbox.RayCluster}
	for name, labels := range map[string]string{"forwarded": routingSelected, "local": ""} {
		parent := r.host.Apply(r, r.namespace, r.expand(routingRayJob(name, labels, "", "")))[0]
		r.apply(gpuCluster(name, ownedBy(parent), "", 0))
	}
	jobs.awaitForwarded("forwarded")
	clusters.awaitForwarded("local")
	r.awaitEvent("forwarded", "HostOperator", `made this RayCluster for RayJob "forwarded"`)
	clusters.checkUntouched("forwarded")
	r.equal("what farnode status lists", r.listedByStatus("forwarded"), "[RayJob waiting]")
}
