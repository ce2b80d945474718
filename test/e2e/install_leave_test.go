package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"github.com/farnode/farnode/test/sandbox"
)

// awaitNothingOfFarnode looks at every object in a namespace, or in the whole cluster. Events expire by themselves.
func (r *rig) awaitNothingOfFarnode(c *sandbox.Cluster, namespace string) {
	r.Helper()
	client := metadata.NewForConfigOrDie(c.Config)
	sandbox.Eventually(r, func() error {
		// Other tests' CRDs come and go.
		groups, _ := discovery.ServerPreferredResources(c.Client.Discovery())
		var found []string
		for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
			version, _ := schema.ParseGroupVersion(group.GroupVersion)
			for _, resource := range group.APIResources {
				outOfScope := namespace != "" && !resource.Namespaced
				if resource.Name == "events" || outOfScope {
					continue
				}
				list, err := client.Resource(version.WithResource(resource.Name)).
					Namespace(namespace).List(r.Context(), metav1.ListOptions{})
				if err != nil {
					return err
				}
				for _, o := range list.Items {
					if strings.Contains(fmt.Sprint(o.Name, o.Labels, o.Annotations, o.Finalizers), "farnode") || o.Name == r.node {
						found = append(found, resource.Kind+" "+o.Namespace+"/"+o.Name)
					}
				}
			}
		}
		return wantThat(len(groups) > 0 && len(found) == 0, "%s still has %q", c.Name, found)
	})
}

// newLeaveRig has a running pod with a Secret, a running job and one that has ended.
func newLeaveRig(t *testing.T) (r *rig, leave []string) {
	t.Helper()
	r = playedRig(t, setup{otherRights: true, before: func(r *rig, o *sandbox.FarnodeOptions) {
		leave = []string{"leave", r.node, "--remote-namespace", r.remoteNamespace, "--remote-kubeconfig", o.RemoteKubeconfig}
	}})
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: b}}`)
	r.create("pod", "true", unschedulable, mountingSecret("key"))
	r.awaitCopy("pod")
	r.applyNetworkPolicy("deny", "podSelector: {}")
	r.awaitTwin("deny")
	r.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}, minAvailable: 1}}`)
	r.awaitTwinAllows("all", "0 of 0")
	for name, state := range map[string]string{"runs": "Running", "ended": "Succeeded"} {
		r.createJob(name)
		r.playJob(name, state)
		r.awaitJob(name, state)
	}
	return r, leave
}

func (r *rig) checkGivenUp() {
	r.Helper()
	awaitGone(r, func(string) (*corev1.Node, error) { return r.hostNode() }, r.node)
	r.equal("the pod's reason", r.awaitPhase("pod", corev1.PodFailed).Status.Reason, "NodeShutdown")
	r.equal("the jobs", []string{r.jobState("runs"), r.jobState("ended")}, []string{"Failed/Lost", "Succeeded"})
	r.equal("the jobs' annotations", r.kubectl("get", "tfjobs", "-o", "jsonpath={.items[*].metadata.annotations}"), "")
}

func TestLeaveGivesUpRunningWorkOnlyIfForcedAndTouchesNothingElse(t *testing.T) {
	parallel(t)
	r, leave := newLeaveRig(t)
	copied := r.awaitCopy("pod")
	clone := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "clone", Labels: copied.Labels, Annotations: copied.Annotations}, Spec: copied.Spec,
	}
	_, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).Create(t.Context(), clone, metav1.CreateOptions{})
	r.must(err)

	sh := r.shell()
	sh.checkRefuses("Pod "+r.namespace+"/pod, TFJob "+r.namespace+"/runs", leave...)
	sh.checkRefuses("still serves node", append(leave, "--force")...)
	r.equal("the copy after two refusals", r.awaitCopy("pod").UID, copied.UID)
	r.farnode.Kill()
	sh.do(append(leave, "--force")...)
	r.checkGivenUp()

	r.remote.Kubectl(t, "delete", "--namespace", r.remoteNamespace, "pod/clone", "serviceaccount/farnode")
	r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)

	foreign := sandbox.UniqueName(t)
	r.host.Apply(t, "", "{apiVersion: v1, kind: Node, metadata: {name: "+foreign+"}, spec: {unschedulable: true}}")
	sh.checkRefuses("is not farnode's", "leave", foreign, "--force")
	r.kubectl("delete", "node", foreign)
}

func TestLeaveGoesOnWithoutARemoteAndCleansItIfItComesBack(t *testing.T) {
	parallel(t)
	r, leave := newLeaveRig(t)
	r.setHostQuota("pods: 100")
	r.awaitCharges("runs=0")
	r.farnode.Stop()
	r.link.Refuse()
	sh := r.shell()
	r.checkHas("leave", sh.do(append(leave, "--force")...), "remote: not cleaned", "--remote-namespace "+r.remoteNamespace)
	r.checkGivenUp()
	r.awaitCharges("")
	r.awaitCopy("pod")

	r.link.Mend()
	sh.do(leave...)
	r.remote.Kubectl(t, "delete", "--namespace", r.remoteNamespace, "serviceaccount/farnode")
	r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)
}

func TestLeaveBringsHomeEveryResultThatItCanRead(t *testing.T) {
	parallel(t)
	r, leave := newLeaveRig(t)
	for _, name := range []string{"unmarked", "unseen"} {
		r.create(name, "true", unschedulable)
		r.awaitCopy(name)
	}
	r.createJob("unseen")
	r.playJob("unseen", "Running")
	r.awaitJob("unseen", "Running")
	r.farnode.Kill()
	r.endCopy("unmarked", corev1.PodSucceeded, 0)
	r.endCopy("unseen", corev1.PodFailed, 75)
	r.playJob("unseen", "Succeeded")
	r.remote.Kubectl(t, "label", "pod", "unmarked", "--namespace", r.remoteNamespace, "farnode.dev/owner-", "farnode.dev/kind-")

	// By now the config has dropped the namespace and the plugin, and the anchor has gone.
	r.remote.Kubectl(t, "delete", "configmap", "--namespace", r.remoteNamespace, "--selector=farnode.dev/kind=anchor", "--cascade=orphan")
	r.kubectl("annotate", "--overwrite", "node", r.node, fmt.Sprintf(`farnode.dev/in-use={"namespaces": [{"name": %q, "shared": true}],
  "kinds": [{"plugin": "tensorflow", "resource": "tfjobs.kubeflow.org"}]}`, r.remoteNamespace))
	moved := sandbox.Namespace(t, r.remote)
	r.remote.Grant(t, r.remoteUser, moved, box.RemoteRules(r)...)
	leave = append(leave, "--remote-namespace", moved, "--enabled-plugins=")

	sh := r.shell()
	sh.checkRefuses("Pod "+r.namespace+"/pod, TFJob "+r.namespace+"/runs; wait", leave...)
	sh.do(append(leave, "--force")...)
	r.checkGivenUp()
	r.awaitPhase("unmarked", corev1.PodSucceeded)
	r.equal("the exit code", r.kubectl("get", "pod", "unseen", "-o", "jsonpath={.status.phase} {..terminated.exitCode}"), "Failed 75")
	r.equal("the job that ended unseen", r.jobState("unseen"), "Succeeded")
	r.remote.Kubectl(t, "delete", "--namespace", r.remoteNamespace, "serviceaccount/farnode")
	r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)
}
