package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// copySecret has a pod use a Secret whose word is "right", and returns the name of its copy.
func (r *rig) copySecret(name string) (copyName string) {
	r.Helper()
	r.apply(secretManifest(name, "", "word: right"))
	podUsing(name).create(r, name)
	copyName = r.awaitCopy(name).Spec.Containers[0].EnvFrom[0].SecretRef.Name
	awaitCopiedSecret(r, name, "Opaque word=right")
	return copyName
}

func (r *rig) patchRemoteSecret(name, patch string) {
	r.Helper()
	_, err := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).Patch(r.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	r.must(err)
}

func routingOf(s *corev1.Service) any {
	return []any{s.Spec.Type, s.Spec.Selector["app"], s.Spec.Ports[0].TargetPort.IntVal}
}

// copyService has a Service select a pod, and waits until farnode has no more to write on its copy.
func (r *rig) copyService(name string) *corev1.Service {
	r.Helper()
	parityPod{spec: parityIdle, metadata: "labels: {app: " + name + "}"}.create(r, name)
	r.apply(serviceManifest(name, "", "app: "+name))
	return awaitCopiedService(r, name, "2", func(s *corev1.Service) any { return len(s.OwnerReferences) })
}

func (r *rig) startPlayedJob(name string) {
	r.Helper()
	r.createJob(name)
	r.playJob(name, "Running")
	r.awaitJob(name, "Running")
}

func (r *rig) awaitCopySuspended(name string) {
	r.Helper()
	jobs := routingKind{r, sandbox.TFJob}
	jobs.await(jobs.copyOf, name, "spec.runPolicy.suspend", "true")
}

func TestWhatDiffersFromTheHostIsPutRight(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.run("an edited Secret", func(r *rig) {
		r.patchRemoteSecret(r.copySecret("edited"), `{"stringData": {"word": "wrong", "added": "wrong"}}`)
		awaitCopiedSecret(r, "edited", "Opaque word=right")
	})
	r.run("one that was made immutable too", func(r *rig) {
		r.patchRemoteSecret(r.copySecret("fixed"), `{"stringData": {"word": "wrong"}, "immutable": true}`)
		awaitCopiedSecret(r, "fixed", "Opaque word=right")
	})
	r.run("one that something keeps changing, with an event", checkContestedSecret)
	r.run("an edited and a replaced ConfigMap", checkChangedConfigMap)
	r.run("an edited Service", func(r *rig) {
		r.copyService("exposed")
		r.remoteKubectl("patch", "service/exposed", "--type=merge", "-p",
			`{"spec": {"type": "NodePort", "selector": {"app": "other"}, "ports": [{"port": 80, "targetPort": 9}]}}`)
		awaitCopiedService(r, "exposed", "[ClusterIP exposed 8000]", routingOf)
	})
	r.run("a replaced Service", func(r *rig) {
		copied := r.copyService("replaced")
		copied.ObjectMeta, copied.Spec.Selector = metav1.ObjectMeta{Name: copied.Name}, map[string]string{"app": "other"}
		_, err := r.remote.Client.CoreV1().Services(r.remoteNamespace).Update(r.Context(), copied, metav1.UpdateOptions{})
		r.must(err)
		awaitCopiedService(r, "replaced", "[ClusterIP replaced 8000]", routingOf)
	})
	r.run("the twin of a NetworkPolicy", func(r *rig) {
		r.apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}, spec: {podSelector: {matchLabels: {app: closed}}}}`)
		parityPod{spec: parityIdle, metadata: "labels: {app: closed}"}.create(r, "closed")
		r.checkTwinIsMended(networkingv1.SchemeGroupVersion.WithResource("networkpolicies"), "podSelector")
	})
	r.run("the twin of a budget", func(r *rig) {
		r.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: kept}, spec: {minAvailable: 1, selector: {matchLabels: {app: kept}}}}`)
		parityPod{spec: parityIdle, metadata: "labels: {app: kept}"}.create(r, "kept")
		r.checkTwinIsMended(policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"), "selector")
	})
	r.run("the anchor's labels", func(r *rig) {
		parityPod{spec: parityIdle}.create(r, "anchored")
		name := metav1.GetControllerOf(r.awaitCopy("anchored")).Name
		r.remoteKubectl("patch", "configmap/"+name, "--type=merge", "-p", `{"metadata": {"labels": null}}`)
		parityAwait(r, "the anchor's kind", "anchor", func() (any, error) {
			anchor, err := r.remote.Client.CoreV1().ConfigMaps(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
			return anchor.GetLabels()["farnode.dev/kind"], err
		})
	})
	r.run("the copy of a suspended job that somebody resumes", func(r *rig) {
		jobs := routingKind{r, sandbox.TFJob}
		r.startPlayedJob("paused")
		jobs.change("paused", "/spec/runPolicy", `{"suspend": true}`)
		r.awaitCopySuspended("paused")
		jobs.changeCopy("paused", "add", "/spec/runPolicy/suspend", "false")
		r.awaitCopySuspended("paused")
		r.awaitEvent("paused", "CopyResumed", "suspended that again")
	})
	r.run("the copy of an ended job that runs again", func(r *rig) {
		r.createJob("over")
		r.playJob("over", "Succeeded")
		r.awaitJob("over", "Succeeded")
		r.playJob("over", "Running")
		awaitGone(r, r.remoteJob, "over")
		r.awaitEvent("over", "RolledBack", "does not run twice")
		r.equal("the job's result", r.jobState("over"), "Succeeded")
	})
	r.run("a host pod's status, whose false start costs no copy", func(r *rig) {
		parityPod{spec: parityIdle}.create(r, "forged")
		copied := r.awaitCopy("forged")
		parityPatch(r, "forged", `status: {phase: Running, startTime: "2026-01-01T00:00:00Z"}`, "status")
		r.awaitPod("forged", func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodPending && p.Status.StartTime == nil })
		now := r.awaitCopy("forged")
		r.equal("the copy stays", now.UID == copied.UID && now.DeletionTimestamp == nil, true)
	})
}

// The definition is like that of RayCluster which people installed, whose failed matches a state that the operator leaves again.
func TestAKindThatNeverEndsKeepsACopyThatRecovers(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{flags: []string{"--plugin-dir", mountedDir(t, "tensorflow.yaml", `
apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: tensorflow
resource: {group: kubeflow.org, version: v1, kind: TFJob, plural: tfjobs}
pods: [{template: spec.tfReplicaSpecs.*.template}]
succeeded: "false"
failed: status.conditions.exists(c, c.type == "Failed")
statuses: {failed: {replicaStatuses: {}, conditions: [{type: Failed, status: "True", reason: "${reason}"}]}}`)}})
	r.createJob("cluster")
	r.playJob("cluster", "Failed")
	r.awaitJob("cluster", "Failed")
	r.playJob("cluster", "Running")
	r.awaitEvent("cluster", "CopyRecovered", "runs on")
	copied, err := r.remoteJob("cluster")
	r.must(err)
	r.equal("the copy stays", copied.GetDeletionTimestamp() == nil, true)
}

// checkTwinIsMended edits the selector of the remote namespace's one object of a resource, and then deletes that.
func (r *rig) checkTwinIsMended(resource schema.GroupVersionResource, selector string) {
	twins := r.remote.Dynamic.Resource(resource).Namespace(r.remoteNamespace)
	awaitRight := func() (name string) {
		r.Helper()
		sandbox.Eventually(r, func() error {
			list, err := twins.List(r.Context(), metav1.ListOptions{})
			if err != nil || len(list.Items) != 1 {
				return cmp.Or(err, errors.New("there is no twin"))
			}
			name = list.Items[0].GetName()
			spec := fmt.Sprint(list.Items[0].Object["spec"])
			return wantThat(!strings.Contains(spec, "wrong"), "the twin has the spec %s", spec)
		})
		return name
	}
	patch := fmt.Appendf(nil, `{"spec": {%q: {"matchLabels": {"app": "wrong"}}}}`, selector)
	_, err := twins.Patch(r.Context(), awaitRight(), types.MergePatchType, patch, metav1.PatchOptions{})
	r.must(err)
	r.must(twins.Delete(r.Context(), awaitRight(), metav1.DeleteOptions{}))
	awaitRight()
}

func checkContestedSecret(r *rig) {
	name := r.copySecret("contested")
	for round := 0; !r.hasStaleReference("contested"); round++ {
		r.equal("the contest is noticed in a few rounds", round < 20, true)
		if r.Failed() {
			return
		}
		r.patchRemoteSecret(name, `{"stringData": {"word": "wrong"}}`)
		sandbox.Eventually(r, func() error {
			return wantThat(secretCopiesOf(r, "contested") == "Opaque word=right" || r.hasStaleReference("contested"), "the copy stays wrong")
		})
	}
	r.apply(secretManifest("contested", "", "word: new"))
	awaitCopiedSecret(r, "contested", "Opaque word=new")
}

func (r *rig) hasStaleReference(pod string) bool {
	r.Helper()
	events, err := r.host.Client.CoreV1().Events(r.namespace).
		List(r.Context(), metav1.ListOptions{FieldSelector: "reason=StaleReference,involvedObject.name=" + pod})
	r.must(err)
	return len(events.Items) > 0
}

func checkChangedConfigMap(r *rig) {
	r.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {word: right}}`)
	parityPod{spec: parityIdle, main: "envFrom: [{configMapRef: {name: settings}}]"}.create(r, "settings")
	name := r.awaitCopy("settings").Spec.Containers[0].EnvFrom[0].ConfigMapRef.Name
	copies := r.remote.Client.CoreV1().ConfigMaps(r.remoteNamespace)
	awaitRight := func() {
		r.Helper()
		parityAwait(r, "the copy's data", `map\[word:right\]`, func() (any, error) {
			copied, err := copies.Get(r.Context(), name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			return fmt.Sprint(copied.Data), nil
		})
	}
	r.remoteKubectl("patch", "configmap/"+name, "-p", `{"data": {"word": "wrong"}}`)
	awaitRight()
	_, err := copies.Update(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.UpdateOptions{})
	r.must(err)
	awaitRight()
}
