//go:build hosts

package hosts

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	kueueNode = "east"
	// Kueue does not manage TFJobs here, so they stand for the kinds that it does not know.
	kueueIntegrations = "integrations: {frameworks: [pod, batch/job, kubeflow.org/pytorchjob, ray.io/rayjob]}\n"
	kueueFarnodeRules = "enabledPlugins: [pytorch, tensorflow, ray, jobset]\n" +
		"routes: [{plugins: [pytorch], selector: {matchLabels: {send: away}}}]\n"
)

// A kueueRig has the real training operator on both clusters, and the real KubeRay on the host. farnode has
// the shipped rules and admission policies, and no webhook. The host has no kubelet, so its own pods stay pending.
type kueueRig struct {
	*testing.T
	host, remote *sandbox.Cluster
	farnode      *sandbox.Farnode
	namespace    string
}

func newKueueRig(t *testing.T) kueueRig {
	t.Helper()
	r := kueueRig{T: t, remote: box.PrivateCluster(t, "remote"), host: box.ControlPlane(t, "host")}
	r.remote.InstallCRDs(t, sandbox.RayJob)
	r.remote.StartTrainingOperator(t, "")
	r.host.InstallCRDs(t, sandbox.JobSet)
	r.host.StartTrainingOperator(t, "")
	r.host.StartKubeRay(t, "")

	r.host.CreateNamespace(t, "farnode")
	r.farnode = r.startNode(kueueNode, kueueFarnodeRules)
	return r
}

func (r kueueRig) startNode(name, config string) *sandbox.Farnode {
	r.Helper()
	account := r.host.ServiceAccount(r, "farnode", "farnode-"+name)
	r.host.GrantClusterWide(r, account, box.HostRules(r, name, config)...)
	r.host.InstallPolicies(r, name)
	farnode := box.StartFarnode(r, sandbox.FarnodeOptions{
		NodeName: name, HostKubeconfig: account.Kubeconfig, RemoteKubeconfig: r.remote.Admin(r).Kubeconfig,
		// Only Kueue is to hold these jobs, which together ask for more than the remote's one node has.
		Config: "apiVersion: farnode.dev/v1alpha1\nkind: Config\ncapacity: {cpu: 100, memory: 100Gi}\n" + config,
	})
	r.await(r.host, "True", "node/"+name, `{.status.conditions[?(@.type=="RemoteReachable")].status}`)
	r.await(r.host, "farnode-children-pytorchjobs.kubeflow.org-"+name, "validatingadmissionpolicybindings", "{.items[*].metadata.name}")
	r.await(r.host, "farnode-children-rayjobs.ray.io-"+name, "validatingadmissionpolicybindings", "{.items[*].metadata.name}")
	return farnode
}

// run runs a subtest in a namespace of its own.
func (r kueueRig) run(name string, test func(kueueRig)) {
	r.Run(name, func(t *testing.T) {
		r.T, r.namespace = t, sandbox.Namespace(t, r.host, r.remote)
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(r.dump(r.host, "events,pods,workloads"), r.dump(r.remote, "events,pods"),
					r.dump(r.host, "pytorchjobs,rayjobs", "--output=json", "--show-managed-fields"))
			}
		})
		test(r)
	})
}

// dump also works during clean-up, when the test's context has ended.
func (r kueueRig) dump(c *sandbox.Cluster, args ...string) string {
	out, _ := c.KubectlCommand(context.WithoutCancel(r.Context()), append([]string{"get", "--namespace", r.namespace}, args...)...).CombinedOutput()
	return strings.Join(regexp.MustCompile(`\n {4,}`).Split(string(out), -1), "")
}

func (r kueueRig) kubectl(args ...string) string {
	r.Helper()
	return r.host.Kubectl(r, append(args, "--namespace", r.namespace)...)
}

func (r kueueRig) apply(manifest string) {
	r.Helper()
	r.host.Apply(r, r.namespace, manifest)
}

// await waits until a JSONPath of some objects holds a match of the pattern.
func (r kueueRig) await(c *sandbox.Cluster, pattern, objects, path string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := c.TryKubectl(r, "", "get", objects, "--namespace", r.namespace, "--output=jsonpath="+path)
		if got.ExitCode != 0 || !regexp.MustCompile(pattern).MatchString(got.Stdout) {
			return fmt.Errorf("on %s, %s of %s does not match %s: %s%s", c.Name, path, objects, pattern, got.Stdout, got.Stderr)
		}
		return nil
	})
}

func (r kueueRig) awaitEvent(text string) {
	r.Helper()
	r.await(r.host, text, "events", "{.items[*].message}")
}

func (r kueueRig) awaitCondition(job, condition string) {
	r.Helper()
	r.await(r.host, condition, job, `{.status.conditions[?(@.status=="True")].type}`)
}

// checkCreated counts the objects of a resource that were ever created in the namespace, other than shadows.
func (r kueueRig) checkCreated(c *sandbox.Cluster, resource string, want int) {
	r.Helper()
	created := c.Audit(r, func(e sandbox.AuditEvent) bool {
		isOfResource := e.Object.Namespace == r.namespace && e.Object.Resource == resource && e.Object.Subresource == ""
		isShadow := c == r.host && strings.HasPrefix(e.User, "system:serviceaccount:farnode:")
		return e.IsWrite() && e.Code == http.StatusCreated && isOfResource && !isShadow
	})
	if len(created) != want {
		r.Errorf("%d %s were created on %s, want %d: %v", len(created), resource, c.Name, want, created)
	}
}

// addQueue adds a LocalQueue that is on hold, with a ClusterQueue and a flavour of its own. flavour is that one's spec.
func (r kueueRig) addQueue(name, flavour string) {
	r.Helper()
	r.apply(fmt.Sprintf(`{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: %[1]s}, spec: {%[3]s}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: %[1]s}, spec: {namespaceSelector: {},
  resourceGroups: [{coveredResources: [cpu, memory, pods], flavors: [{name: %[1]s, resources: [
    {name: cpu, nominalQuota: 100}, {name: memory, nominalQuota: 100Gi}, {name: pods, nominalQuota: 100}]}]}]}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: %[2]s}, spec: {clusterQueue: %[1]s, stopPolicy: Hold}}`,
		r.namespace+"-"+name, name, flavour))
	r.await(r.host, "Stopped", "localqueue/"+name, "{.status.conditions[*].reason}")
}

// changeFlavour replaces a queue's flavour by a new one with this spec.
func (r kueueRig) changeFlavour(queue, flavour string) {
	r.Helper()
	name := sandbox.UniqueName(r)
	r.apply(fmt.Sprintf("{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: %s}, spec: {%s}}", name, flavour))
	r.kubectl("patch", "clusterqueue", r.namespace+"-"+queue, "--type=json", "--patch",
		`[{"op": "replace", "path": "/spec/resourceGroups/0/flavors/0/name", "value": "`+name+`"}]`)
	r.await(r.host, name, "clusterqueue/"+r.namespace+"-"+queue, "{.status.flavorsUsage[*].name}")
}

func (r kueueRig) open(queue string) {
	r.Helper()
	r.setStopPolicy(queue, "None")
}

// drain evicts all that a queue has admitted, and waits until Kueue counts it as stopped.
func (r kueueRig) drain(queue string) {
	r.Helper()
	r.setStopPolicy(queue, "HoldAndDrain")
	r.await(r.host, "^False$", "workloads", `{.items[*].status.conditions[?(@.type=="QuotaReserved")].status}`)
}

func (r kueueRig) setStopPolicy(queue, policy string) {
	r.Helper()
	r.kubectl("patch", "localqueue", queue, "--type=merge", "--patch", `{"spec": {"stopPolicy": "`+policy+`"}}`)
}

// kueuePodSpec takes further fields of the container, each followed by a comma.
func kueuePodSpec(container, script, fields string) string {
	return fmt.Sprintf(`{restartPolicy: Never, terminationGracePeriodSeconds: 1,
  containers: [{%s name: %s, image: %q, command: [sh, -c, %q], resources: {requests: {cpu: 10m}}}]}`,
		fields, container, sandbox.BusyboxImage, script)
}

// kueuePyTorchJob has one pod, whose label has farnode try it on the host in a dry run.
func kueuePyTorchJob(name, labels, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: %s, labels: {%s}}, spec: {pytorchReplicaSpecs: {
  Master: {replicas: 1, restartPolicy: Never, template: {metadata: {labels: {inject-flyte-secrets: "true"}}, spec: %s}}}}}`, name, labels, podSpec)
}

func kueueRayJob(name string, suspend bool) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s, labels: {%s}}, spec: {suspend: %t, entrypoint: ls,
  shutdownAfterJobFinishes: true, rayClusterSpec: {headGroupSpec: {rayStartParams: {}, template: {spec: %[4]s}},
    workerGroupSpecs: [{groupName: workers, replicas: 1, maxReplicas: 1, rayStartParams: {}, template: {spec: %[4]s}}]}}}`,
		name, kueueQueued, suspend, kueuePodSpec("ray", "true", ""))
}
