//go:build hosts

package hosts

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	kueueSelector = "farnode.dev/cluster: " + kueueNode
	kueueQueued   = "kueue.x-k8s.io/queue-name: queue"
	// The specs of flavours.
	kueueToRemote, kueueToHost, kueueToOther = "nodeLabels: {" + kueueSelector + "}", "", "nodeLabels: {farnode.dev/cluster: west}"
)

func TestTheRealKueueSendsWorkToTheRemote(t *testing.T) {
	r := newKueueRig(t)
	t.Run("by default", func(t *testing.T) {
		r := r
		r.T = t
		r.host.StartKueue(t, kueueIntegrations)
		r.run("pod", checkKueuePodRunsOnce)
		r.run("eviction", checkKueueStopsAndStartsAJob)
		r.run("ray", checkKueueRayJobsLeaveTheHostsOperator)
		r.run("farnode is down", checkKueueJobWaitsForFarnode)
		r.run("started", checkKueueJobThatStartedOnTheHostStays)
		r.run("route", checkKueueFlavourWinsOverARoute)
		r.run("topology", checkKueueTopologyGateStaysOnTheHost)
		r.run("default queue", func(r kueueRig) {
			r.addQueue("default", kueueToHost)
			r.open("default")
			checkKueueLeavesShadowsAlone(r)
		})
		r.run("suspended Job", checkKueueSuspendedChildStaysSuspended)
		r.run("doctor", checkKueueFlavoursAreJudged)
	})
	t.Run("with manageJobsWithoutQueueName", func(t *testing.T) {
		r := r
		r.T = t
		r.host.StartKueue(t, kueueIntegrations+"manageJobsWithoutQueueName: true\n")
		r.run("shadows", checkKueueLeavesShadowsAlone)
	})
}

func checkKueuePodRunsOnce(r kueueRig) {
	r.addQueue("queue", kueueToRemote)
	r.apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: pod, labels: {%s}}, spec: %s}", kueueQueued, kueuePodSpec("main", "true", "")))
	r.await(r.host, "kueue.x-k8s.io/admission", "pod/pod", "{.spec.schedulingGates}")
	r.await(r.host, "False", "workloads", "{.items[*].status.conditions[*].status}")
	r.checkCreated(r.remote, "pods", 0)

	r.open("queue")
	r.await(r.host, "^east Succeeded $", "pod/pod", "{.spec.nodeName} {.status.phase} {.metadata.finalizers}")
	r.await(r.host, "Finished", "workloads", "{.items[*].status.conditions[*].type}")
	r.checkCreated(r.remote, "pods", 1)
}

func checkKueueStopsAndStartsAJob(r kueueRig) {
	const secret, shadow = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {A: b}}", "pod/job-master-0"
	r.addQueue("queue", kueueToRemote)
	r.apply(secret)
	r.apply(kueuePyTorchJob("job", kueueQueued, kueuePodSpec("pytorch", "sleep 600", "envFrom: [{secretRef: {name: login}}],")))
	r.awaitCondition("pytorchjob/job", "Suspended")
	awaitRun := func(nth int) {
		r.Helper()
		r.await(r.host, "^east Running$", shadow, "{.spec.nodeName} {.status.phase}")
		r.await(r.host, "^1$", "pytorchjob/job", "{.status.replicaStatuses.Master.active}")
		r.checkCreated(r.remote, "pods", nth)
	}
	evict := func() {
		r.Helper()
		r.drain("queue")
		r.await(r.host, "^true $", "pytorchjob/job", "{.spec.runPolicy.suspend} {.spec.pytorchReplicaSpecs.Master.template.spec.nodeSelector}")
		r.await(r.remote, "^$", "pods", "{.items[*].metadata.name}")
		r.await(r.host, "^$", "pods", "{.items[*].metadata.name}")
	}
	r.open("queue")
	awaitRun(1)

	// An eviction must not wait for what only a start needs.
	r.kubectl("delete", "secret", "login")
	evict()
	r.apply(secret)
	r.open("queue")
	awaitRun(2)

	// The job follows its flavour, to another remote and then to the host.
	elsewhere := r
	elsewhere.namespace = sandbox.Namespace(r, r.remote)
	r.startNode("north", "enabledPlugins: [pytorch, ray]\nremote: {namespace: "+elsewhere.namespace+"}")
	evict()
	r.changeFlavour("queue", "nodeLabels: {farnode.dev/cluster: north}")
	r.open("queue")
	r.await(r.host, "^north Running$", shadow, "{.spec.nodeName} {.status.phase}")
	r.await(r.remote, "^$", "pytorchjobs", "{.items[*].metadata.name}")
	r.checkCreated(r.remote, "pytorchjobs", 1)
	r.checkCreated(r.remote, "pods", 2)
	elsewhere.checkCreated(r.remote, "pods", 1)
	r.checkCreated(r.host, "pods", 0)
	if reasons := r.kubectl("get", "events", "--output=jsonpath={.items[*].reason}"); strings.Contains(reasons, "HostOperator") {
		r.Errorf("farnode blames the host's operator: %s", reasons)
	}

	evict()
	r.changeFlavour("queue", kueueToHost)
	r.open("queue")
	r.await(r.host, "^default-scheduler$", shadow, "{.spec.schedulerName}")
	elsewhere.await(r.remote, "^$", "pytorchjobs,pods", "{.items[*].metadata.name}")
	elsewhere.checkCreated(r.remote, "pods", 1)
}

// KubeRay writes three statuses for a job that is created suspended, and an open queue can admit it after any of them.
func checkKueueRayJobsLeaveTheHostsOperator(r kueueRig) {
	r.addQueue("queue", kueueToRemote)
	names := []string{"held", "suspended"}
	for _, name := range names {
		r.apply(kueueRayJob(name, name == "suspended"))
		r.await(r.host, "^Suspended$", "rayjob/"+name, "{.status.jobDeploymentStatus}")
	}
	r.open("queue")
	for i := range 8 {
		names = append(names, fmt.Sprint("at-once-", i))
		r.apply(kueueRayJob(names[len(names)-1], i%2 == 0))
	}
	for _, name := range names {
		r.await(r.remote, "^(false)?$", "rayjob/"+name, "{.spec.suspend}")
	}
	r.Logf("their generations: %s", r.kubectl("get", "rayjobs", "--output=jsonpath={.items[*].metadata.generation}"))
	r.checkCreated(r.remote, "rayjobs", len(names))
	r.checkCreated(r.host, "rayclusters", 0)
}

func checkKueueJobWaitsForFarnode(r kueueRig) {
	r.addQueue("queue", kueueToRemote)
	r.farnode.Kill()
	r.apply(kueuePyTorchJob("job", kueueQueued, kueuePodSpec("pytorch", "true", "")))
	r.awaitCondition("pytorchjob/job", "Suspended")
	r.open("queue")
	sandbox.Eventually(r, func() error {
		tried := r.host.Audit(r, func(e sandbox.AuditEvent) bool {
			return e.User == "training-operator" && e.Object.Namespace == r.namespace && e.Object.Resource == "pods" && e.IsWrite()
		})
		if len(tried) == 0 {
			return errors.New("the host's operator has not tried to start the job")
		}
		return nil
	})
	r.farnode.Restart()
	r.awaitCondition("pytorchjob/job", "Succeeded")
	r.checkCreated(r.remote, "pods", 1)
	r.checkCreated(r.host, "pods", 0)
}

// KubeRay's status of a suspended job is the same whether or not it has run.
func checkKueueJobThatStartedOnTheHostStays(r kueueRig) {
	r.addQueue("queue", kueueToHost)
	r.open("queue")
	r.apply(kueueRayJob("job", false))
	r.await(r.host, "job-", "rayclusters", "{.items[*].metadata.name}")
	r.drain("queue")
	r.changeFlavour("queue", kueueToRemote)
	r.open("queue")
	r.awaitEvent("nothing proves that it has never started it")
	r.await(r.host, kueueNode, "rayclusters", "{.items[*].spec.headGroupSpec.template.spec.nodeSelector}")
	r.checkCreated(r.remote, "rayjobs", 0)
}

func checkKueueFlavourWinsOverARoute(r kueueRig) {
	r.addQueue("queue", kueueToHost)
	r.addQueue("other", kueueToOther)
	spec := kueuePodSpec("pytorch", "true", "")
	r.apply(kueuePyTorchJob("elsewhere", "send: away, kueue.x-k8s.io/queue-name: other", spec))
	r.apply(kueuePyTorchJob("routed", "send: away, "+kueueQueued, spec))
	r.open("queue")
	r.awaitCondition("pytorchjob/routed", "Succeeded")
	r.open("other")
	r.await(r.host, "^false$", "pytorchjob/elsewhere", "{.spec.runPolicy.suspend}")
	r.await(r.remote, "^routed$", "pytorchjobs", "{.items[*].metadata.name}")
}

// The flavour is that of a node of the host, which the test plays. The job goes to the remote by its label.
func checkKueueTopologyGateStaysOnTheHost(r kueueRig) {
	r.apply(`{apiVersion: v1, kind: Node, metadata: {name: local, labels: {kubernetes.io/hostname: local, kubernetes.io/os: linux}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: nodes}, spec: {levels: [{nodeLabel: kubernetes.io/hostname}]}}`)
	defer r.kubectl("delete", "node", "local")
	r.kubectl("patch", "node", "local", "--subresource=status", "--patch", fmt.Sprintf(`{"status": {"allocatable": {"cpu": "4", "pods": "10"},
  "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`, time.Now().Format(time.RFC3339)))
	r.addQueue("queue", "topologyName: nodes, nodeLabels: {kubernetes.io/os: linux}")
	r.open("queue")
	r.apply(kueuePyTorchJob("job", kueueQueued+", "+kueueSelector, kueuePodSpec("pytorch", "true", "")))
	r.await(r.host, "kueue.x-k8s.io/topology", "pytorchjob/job", "{.spec.pytorchReplicaSpecs.Master.template.spec.schedulingGates}")
	r.awaitCondition("pytorchjob/job", "Succeeded")
	r.checkCreated(r.remote, "pods", 1)
}

// checkKueueLeavesShadowsAlone needs a namespace where Kueue gates every pod whose owner it does not manage.
func checkKueueLeavesShadowsAlone(r kueueRig) {
	plain := "---\n{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: " + kueuePodSpec("main", "true", "") + "}"
	tried := r.host.TryKubectl(r, plain, "create", "--dry-run=server", "--validate=false", "--output=yaml", "--namespace", r.namespace, "-f", "-")
	if !strings.Contains(tried.Stdout, "kueue.x-k8s.io/admission") {
		r.Fatalf("Kueue does not gate a plain pod: %v", tried)
	}
	r.apply(fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: job, labels: {%s}}, spec: {tfReplicaSpecs: {
  Worker: {replicas: 2, template: {metadata: {labels: {inject-flyte-secrets: "true"}}, spec: %s}}}}}`,
		kueueSelector, kueuePodSpec("tensorflow", "sleep 600", "")))
	r.await(r.host, "^east east Running Running $", "pods", "{.items[*].spec.nodeName} {.items[*].status.phase} {.items[*].metadata.finalizers}")
	r.kubectl("delete", "tfjob", "job")
	r.await(r.host, "^$", "pods", "{.items[*].metadata.name}")
	r.checkCreated(r.host, "workloads", 0)
}

// The test plays JobSet's operator, which makes the Jobs of a suspended JobSet ahead, and starts them by an update.
func checkKueueSuspendedChildStaysSuspended(r kueueRig) {
	template := "template: {spec: " + kueuePodSpec("main", "true", "") + "}"
	set := r.host.Apply(r, r.namespace, `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: set},
  spec: {replicatedJobs: [{name: a, template: {spec: {`+template+`}}}]}}`)[0]
	r.apply(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, spec: {suspend: true, %s}, metadata: {name: child, labels: {jobset.sigs.k8s.io/jobset-name: set},
  ownerReferences: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: set, uid: %s, controller: true}]}}`, template, set.GetUID()))
	awaitResume := func(answer string) {
		r.Helper()
		sandbox.Eventually(r, func() error {
			got := r.host.TryKubectl(r, "", "patch", "job", "child", "--namespace", r.namespace, "--dry-run=server", "--patch", `{"spec": {"suspend": false}}`)
			if !strings.Contains(got.Stdout+got.Stderr, answer) {
				return fmt.Errorf("resuming the Job gives %v, with no %q", got, answer)
			}
			return nil
		})
	}
	awaitResume("patched")
	r.kubectl("label", "jobset", "set", "farnode.dev/cluster="+kueueNode)
	awaitResume("runs on remote")
	r.kubectl("annotate", "job", "child", "other=edits-pass")
}

func checkKueueFlavoursAreJudged(r kueueRig) {
	r.addQueue("queue", kueueToRemote+", topologyName: nodes")
	out, _ := exec.Command(box.FarnodeBinary(r), "doctor", kueueNode, "--kubeconfig", r.host.Kubeconfig, "--config", r.farnode.ConfigFile).CombinedOutput()
	if want := fmt.Sprintf("ResourceFlavor %q is topology-aware", r.namespace+"-queue"); !strings.Contains(string(out), want) {
		r.Errorf("doctor does not say %s:\n%s", want, out)
	}
}
