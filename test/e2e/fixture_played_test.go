package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// playedRig has TFJobs on east, where no operator acts on them, so that the test can play it.
func playedRig(t *testing.T, s setup) *rig {
	t.Helper()
	box.Cluster(t, "host").InstallCRDs(t, sandbox.TFJob)
	box.Cluster(t, "east").InstallCRDs(t, sandbox.TFJob)
	s.plugins = "tensorflow"
	return newRig(t, s)
}

func (r *rig) createJob(name string) {
	r.Helper()
	r.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: ` + name + `}, spec: {tfReplicaSpecs: {Worker: {template: {spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: tensorflow, image: "$BUSYBOX"}]}}}}}}`)
}

func (r *rig) hostJob(name string) (*unstructured.Unstructured, error) {
	return r.host.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
}

func (r *rig) remoteJob(name string) (*unstructured.Unstructured, error) {
	return r.remote.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
}

// playJob writes a condition on a job's copy, once there is one.
func (r *rig) playJob(name, condition string) {
	r.Helper()
	sandbox.Eventually(r, func() error { return r.tryPlayJob(name, condition, "") })
}

func (r *rig) tryPlayJob(name, condition, message string) error {
	patch := fmt.Sprintf(`{"status":{"replicaStatuses":{},"conditions":[{"type":%q,"status":"True","message":%q}]}}`, condition, message)
	_, err := r.remote.Dynamic.Resource(sandbox.TFJob.Resource).Namespace(r.remoteNamespace).
		Patch(r.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}

// jobState returns the type and reason of a host job's last condition.
func (r *rig) jobState(name string) string {
	job, err := r.hostJob(name)
	if err != nil {
		return err.Error()
	}
	conditions, _, _ := unstructured.NestedSlice(job.Object, "status", "conditions")
	if len(conditions) == 0 {
		return ""
	}
	last := conditions[len(conditions)-1].(map[string]any)
	if reason, ok := last["reason"].(string); ok {
		return fmt.Sprint(last["type"], "/", reason)
	}
	return fmt.Sprint(last["type"])
}

func (r *rig) awaitJob(name, state string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		got := r.jobState(name)
		return wantThat(got == state, "job %s is %q, want %q", name, got, state)
	})
}

// playOperatorPod forwards a TFJob, makes a pod of the same name for its copy, and returns that pod's shadow.
func (r *rig) playOperatorPod(name, spec string) *corev1.Pod {
	r.Helper()
	r.createJob(name)
	job := routingKind{r, sandbox.TFJob}
	return job.awaitShadowOf(r.remote.Apply(r, r.remoteNamespace, r.expand(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: %[1]s, uid: %[2]s, controller: true}]}, spec: %[3]s}`,
		name, job.awaitForwarded(name).GetUID(), spec)))[0])
}

// crashAsJobIsCreated makes a job, and kills farnode as it sends the create. That arrives, or does not.
func (r *rig) crashAsJobIsCreated(name string, arrives bool) {
	r.Helper()
	farnode := r.farnode
	r.link.Hook(func(e *sandbox.Exchange) {
		if isCreateOfJob(e, name) {
			if arrives {
				e.Forward()
			}
			farnode.Kill()
			e.Drop()
		}
	})
	r.createJob(name)
	farnode.Wait()
	r.link.Hook(nil)
}

func isCreateOfJob(e *sandbox.Exchange, name string) bool {
	createsJob := e.Verb == "create" && e.IsWrite() && e.Object.Resource == "tfjobs"
	return createsJob && bytes.Contains(e.Body, []byte(`"name":"`+name+`"`))
}

// playPodEnd writes the end of a copy that has no node.
func (r *rig) playPodEnd(name string, phase corev1.PodPhase) {
	r.Helper()
	parityPatchCopy(r, name, "status: {phase: "+string(phase)+"}", "status")
}

// usingSecret gives a pod the variables of a Secret.
func usingSecret(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		source := corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}
		p.Spec.Containers[0].EnvFrom = append(p.Spec.Containers[0].EnvFrom, source)
	}
}

// namesOnRemote returns the names of the objects of some resources in the remote namespace. It is cheaper than kubectl, for a wait.
func (r *rig) namesOnRemote(resources string) (string, error) {
	var names []string
	for name := range strings.SplitSeq(resources, ",") {
		resource := corev1.SchemeGroupVersion.WithResource(name)
		if name == sandbox.TFJob.Resource.Resource {
			resource = sandbox.TFJob.Resource
		}
		list, err := r.remote.Dynamic.Resource(resource).Namespace(r.remoteNamespace).List(r.Context(), metav1.ListOptions{})
		if err != nil {
			return "", err
		}
		for _, object := range list.Items {
			names = append(names, object.GetName())
		}
	}
	return strings.Join(names, " "), nil
}

// awaitOnRemote waits until namesOnRemote matches a pattern.
func (r *rig) awaitOnRemote(resources, pattern string) {
	r.Helper()
	parityAwait(r, resources+" on the remote", pattern, func() (any, error) { return r.namesOnRemote(resources) })
}
