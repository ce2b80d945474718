package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
	"github.com/farnode/farnode/test/standin"
)

const (
	sentAway    = "send: away"
	heldForNode = "runs on remote"
	// passedAdmission is in the answer to a dry run that passes.
	passedAdmission = "creationTimestamp"
)

// plainTFJob selects no node, so nothing but admission keeps its pod off the host.
func plainTFJob(name, labels string) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: %s, labels: {%s}},
  spec: {tfReplicaSpecs: {Worker: {template: {spec: {containers: [{name: tensorflow, image: none}]}}}}}}`, name, labels)
}

// One cluster is both host and remote. Its operators watch only the host's namespace, and farnode has no webhook.
func TestAnOperatorOnTheHostRunsOnlyLocalJobs(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host := box.ControlPlane(t, "host")
	host.InstallCRDs(t, sandbox.RayJob, sandbox.RayCluster, sandbox.TFJob, sandbox.SparkApplication)
	standin.InstallDaskCRDs(t, host)
	namespace := sandbox.Namespace(t, host)
	r := newRig(t, setup{
		host: host, remote: host, namespace: namespace, plugins: "ray,tensorflow,spark,dask,jobset",
		config: fmt.Sprintf("routes: [{plugins: [ray, tensorflow, dask], selector: {matchLabels: {%s}},\n"+
			"  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}]", sentAway, namespace),
		before: func(r *rig, _ *sandbox.FarnodeOptions) {
			r.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: farnode-$NODE}}")
		},
	})
	r.runSteps(
		step{"a policy that is deleted comes back", checkPoliciesAreRepaired},
		step{"jobs are forwarded", forwardBeforeTheOperatorsStart},
		step{"jobs can be submitted while farnode is down and its Node is gone", submitWhileDown},
		step{"the real operators run the local jobs and no other", checkOperatorsAreHeld},
		step{"what waited is forwarded, and what the operator has stays with it", checkEachStaysInItsPlace},
		step{"the policies end with the installation", checkPoliciesEnd},
	)
}

// awaitPolicies waits for a number of policies, each with its binding.
func (r *rig) awaitPolicies(count int) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		client := r.host.Client.AdmissionregistrationV1()
		policies, policiesErr := client.ValidatingAdmissionPolicies().List(r.Context(), metav1.ListOptions{})
		bindings, bindingsErr := client.ValidatingAdmissionPolicyBindings().List(r.Context(), metav1.ListOptions{})
		if err := errors.Join(policiesErr, bindingsErr); err != nil {
			return err
		}
		return wantThat(len(policies.Items) == count && len(bindings.Items) == count,
			"the host has %d policies and %d bindings, want %d of each", len(policies.Items), len(bindings.Items), count)
	})
}

// Four of the five kinds have a CRD, and each of those has two policies.
func checkPoliciesAreRepaired(r *rig) {
	r.awaitPolicies(8)
	r.kubectl("delete", "validatingadmissionpolicybinding", "farnode-status-tfjobs.kubeflow.org-"+r.node, "--wait=false")
	r.awaitPolicies(8)
}

func forwardBeforeTheOperatorsStart(r *rig) {
	ray, tensorflow := routingKind{r, sandbox.RayJob}, routingKind{r, sandbox.TFJob}
	r.apply(routingRayJob("early", "", routingSelected, "") + "\n---\n" + plainTFJob("early", sentAway))
	ray.awaitForwarded("early")
	// With this status, KubeRay makes a RayCluster before it writes anything.
	ray.report("early", `{"jobDeploymentStatus": "Initializing", "rayClusterName": "early-cluster", "jobId": "early"}`)
	tensorflow.awaitForwarded("early")
	// From here on, only the claim says that the job is the node's.
	r.kubectl("label", "tfjob", "early", "send-")
}

// awaitChild waits until a dry run of a child of a job gives an answer.
func (r *rig) awaitChild(job *unstructured.Unstructured, kind sandbox.Kind, labels, spec, answer string) {
	r.Helper()
	routingAwaitAdmission(r, r.host, r.namespace, kind.Resource, fmt.Sprintf(`{apiVersion: %s, kind: %s, spec: %s,
  metadata: {name: child, labels: {%s}, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]}}`,
		kind.Resource.GroupVersion(), kind.Name, spec, labels, job.GetAPIVersion(), job.GetKind(), job.GetName(), job.GetUID()), answer)
}

func (r *rig) awaitChildPod(job *unstructured.Unstructured, labels, answer string) {
	r.Helper()
	r.awaitChild(job, sandbox.Kind{Name: "Pod", Resource: routingPods}, labels, "{containers: [{name: main, image: none}]}", answer)
}

// awaitStatusWrite waits until a dry run of an operator's write to a job's status gives an answer.
func (k routingKind) awaitStatusWrite(name, answer string) {
	k.Helper()
	sandbox.Eventually(k, func() error {
		result, err := k.host.Dynamic.Resource(k.kind.Resource).Namespace(k.namespace).Patch(k.Context(), name, types.MergePatchType,
			[]byte(`{"status": {"startTime": "2026-01-01T00:00:00Z"}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		got := fmt.Sprint(result, err)
		return wantThat(strings.Contains(got, answer), "a write to the status of %s gives %s, with no %q", name, got, answer)
	})
}

const tfJobsPod = "training.kubeflow.org/operator-name: tfjob-controller"

func submitWhileDown(r *rig) {
	r.farnode.Kill()
	r.kubectl("delete", "node", r.node)
	routingKind{r, sandbox.TFJob}.awaitStatusWrite("early", heldForNode)
	r.kubectl("annotate", "tfjob", "early", "farnode.dev/record-")
	submit := func(manifest string) *unstructured.Unstructured {
		return r.host.Apply(r, r.namespace, r.expand(manifest))[0]
	}

	r.awaitChildPod(submit(plainTFJob("down", sentAway)), tfJobsPod, heldForNode)
	r.awaitChild(submit(routingRayJob("down", sentAway, "", "")), sandbox.RayCluster, "ray.io/originated-from-crd: RayJob",
		"{headGroupSpec: {template: {}}}", heldForNode)
	routingKind{r, sandbox.TFJob}.awaitStatusWrite("down", heldForNode)
	routingKind{r, sandbox.RayJob}.awaitStatusWrite("down", heldForNode)

	const spec = "{containers: [{name: main, image: none}]}"
	dask := fmt.Sprintf(`{apiVersion: kubernetes.dask.org/v1, kind: DaskJob, metadata: {name: down, labels: {%s}}, spec: {job: {spec: %[2]s},
  cluster: {spec: {worker: {spec: %[2]s}, scheduler: {spec: %[2]s, service: {}}}}}}`, sentAway, spec)
	r.awaitChildPod(submit(dask), "dask.org/cluster-name: down", heldForNode)

	// Spark's driver may have no owner.
	submit(routingSparkJob("down", "", "nodeSelector: {"+routingSelected+"}"))
	submit(routingSparkJob("local", "", ""))
	for job, answer := range map[string]string{"down": heldForNode, "local": passedAdmission} {
		routingAwaitAdmission(r, r.host, r.namespace, routingPods, routingPod("driver", "sparkoperator.k8s.io/app-name: "+job), answer)
	}
}

func checkOperatorsAreHeld(r *rig) {
	r.apply(routingRayJob("local", "", "", "") + "\n---\n" + plainTFJob("local", ""))
	r.host.StartKubeRay(r, r.namespace)
	r.host.StartTrainingOperator(r, r.namespace)
	for _, attempt := range []struct{ user, resource, name string }{
		{"kuberay", "rayclusters", "early-cluster"}, {"kuberay", "rayjobs", "down"},
		{"training-operator", "pods", "early-worker-0"}, {"training-operator", "pods", "down-worker-0"},
	} {
		sandbox.Eventually(r, func() error {
			refused := r.host.Audit(r, func(e sandbox.AuditEvent) bool {
				isTheObject := e.Object.Resource == attempt.resource && e.Object.Name == attempt.name
				return e.User == attempt.user && isTheObject && e.Code == http.StatusForbidden
			})
			return wantThat(len(refused) > 0, "the host has not refused %v", attempt)
		})
	}
	twoOperatorRig{routingKind{r, sandbox.RayJob}}.awaitHead("local", "!farnode.dev/shadow")
	sandbox.Eventually(r, func() error { _, err := r.hostPod("local-worker-0"); return err })
	routingKind{r, sandbox.TFJob}.awaitStatus("local", "Created")
	for _, made := range strings.Fields(r.kubectl("get", "pods,services,jobs,rayclusters", "-o", "name")) {
		if !strings.Contains(made, "/local-") {
			r.Errorf("an operator has made %s on the host", made)
		}
	}
}

func checkEachStaysInItsPlace(r *rig) {
	r.kubectl("label", "tfjob", "local", "send=away")
	r.farnode.Restart()
	tensorflow := routingKind{r, sandbox.TFJob}
	routingKind{r, sandbox.RayJob}.awaitForwarded("down")
	tensorflow.awaitForwarded("down")
	r.awaitEvent("local", "HostOperator", "took this TFJob first")
	tensorflow.awaitStatusWrite("local", passedAdmission)
	tensorflow.checkUnsent("local")
}

func checkPoliciesEnd(r *rig) {
	r.farnode.Kill()
	tensorflow := routingKind{r, sandbox.TFJob}
	tensorflow.awaitStatusWrite("down", heldForNode)
	r.revokeHostRights()
	tensorflow.awaitStatusWrite("down", passedAdmission)
	r.kubectl("delete", "clusterrole", "farnode-"+r.node)
	r.awaitPolicies(0)
}
