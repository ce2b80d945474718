package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// replaceAnnotations starts a webhook on the remote that replaces all the annotations of the pods and jobs with a label.
func (r *rig) replaceAnnotations(labels string, onUpdates bool) {
	r.Helper()
	hook := routingHook{
		cluster: r.remote, namespace: r.remoteNamespace, labels: labels, path: "/metadata/annotations", onUpdates: onUpdates,
		spec: func([]byte) (any, error) { return map[string]string{"by": "the-webhook"}, nil },
	}
	hook.resource = routingPods
	hook.start(r)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("probe", labels), "the-webhook")
	hook.resource = sandbox.TFJob.Resource
	hook.start(r)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, hook.resource, labelledJob("probe", labels), "the-webhook")
}

func labelledJob(name, labels string) string {
	return `{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: ` + name + `, labels: {` + labels + `}}, spec: {tfReplicaSpecs: {Worker: {
  template: {spec: {nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: tensorflow, image: none}]}}}}}}`
}

func TestACopyWhoseMarksAreChangedIsTrackedAndRemovedOrNeverRuns(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.replaceAnnotations("strip: once", false)
	r.replaceAnnotations("strip: always", true)
	jobs := routingKind{r, sandbox.TFJob}
	start := func(r *rig, name, strip string) {
		r.create(name, "true", unschedulable, func(p *corev1.Pod) { p.Labels = map[string]string{"strip": strip} })
		r.apply(labelledJob(name, "strip: "+strip))
	}
	awaitBoth := func(r *rig, name string) {
		r.awaitCopy(name)
		routingKind{r, sandbox.TFJob}.awaitForwarded(name)
	}
	endAndRemove := func(r *rig, name string) {
		r.playPodEnd(name, corev1.PodSucceeded)
		r.playJob(name, "Succeeded")
		r.awaitPhase(name, corev1.PodSucceeded)
		r.awaitJob(name, "Succeeded")
		r.kubectl("delete", "pod/"+name, "tfjob/"+name)
		awaitGone(r, r.remotePod, name)
		awaitGone(r, r.remoteJob, name)
		r.equal("copies made", r.creations(name), 2)
	}

	r.runNow("while farnode runs", func(r *rig) {
		r.run("by a webhook at creation", func(r *rig) {
			start(r, "created", "once")
			awaitBoth(r, "created")
			endAndRemove(r, "created")
		})
		r.run("by one that never lets them pass", func(r *rig) {
			start(r, "never", "always")
			status := r.awaitPhase("never", corev1.PodFailed).Status
			r.equal("the refusal", []any{status.Reason, strings.Contains(status.Message, "farnode.dev/")}, "[RemoteRefused true]")
			r.awaitJob("never", "Failed/RemoteRefused")
			awaitGone(r, r.remotePod, "never")
			awaitGone(r, r.remoteJob, "never")
		})
		r.run("by a person", func(r *rig) {
			start(r, "person", "never")
			awaitBoth(r, "person")
			r.remoteKubectl("patch", "pod/person", "tfjob/person", "--type=merge", "-p", `{"metadata": {"labels": null, "annotations": null}}`)
			parityAwaitCopy(r, "person", "person", func(p *corev1.Pod) any { return p.Annotations["farnode.dev/host-name"] })
			endAndRemove(r, "person")
		})
		r.run("later, and for good", func(r *rig) {
			start(r, "later", "never")
			awaitBoth(r, "later")
			r.remoteKubectl("label", "--overwrite", "pod/later", "tfjob/later", "strip=always")
			r.awaitEvent("later", "MarksRemoved", "late")
			endAndRemove(r, "later")
		})
	})

	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: b}}`)
	r.create("orphan", "true", unschedulable, usingSecret("key"))
	r.createJob("orphan")
	secret := r.awaitCopy("orphan").Spec.Containers[0].EnvFrom[0].SecretRef.Name
	jobs.awaitForwarded("orphan")
	r.farnode.Kill()
	r.remoteKubectl("patch", "pod/orphan", "tfjob/orphan", "secret/"+secret, "--type=merge", "-p", `{"metadata": {"labels": null}}`)
	r.kubectl("delete", "pod/orphan", "tfjob/orphan", "--force")
	r.farnode.Restart()
	r.awaitOnRemote("pods,tfjobs,secrets", "")
}

func TestAGatedCopyThatWasDeletedUnseenIsReplacedAndNotRecorded(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	farnode := r.farnode
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "create" && e.IsWrite() && e.Object.Resource == "pods" {
			e.Forward()
			farnode.Kill()
			e.Drop()
		}
	})
	r.create("pod", "true", unschedulable)
	farnode.Wait()
	r.link.Hook(nil)
	first, err := r.remotePod("pod")
	r.must(err)
	r.remoteKubectl("patch", "pod/pod", "--type=merge", "-p", `{"metadata": {"labels": null}}`)
	r.remoteKubectl("delete", "pod/pod", "--wait=false")
	// The remote does the same within twenty seconds.
	r.playPodEnd("pod", corev1.PodFailed)

	r.farnode.Restart()
	second := r.awaitCopy("pod")
	r.equal("whether the copy that may run is the deleted one", second.UID == first.UID, false)
}

func TestDeletingTheAnchorEndsNothing(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: b}}`)
	r.apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
	r.create("pod", "true", unschedulable, usingSecret("key"), func(p *corev1.Pod) { p.Labels = map[string]string{"app": "web"} })
	r.createJob("orphan")
	parityAwait(r, "the owners of the Service's copy", "ConfigMap Service", func() (any, error) {
		return r.remoteKubectl("get", "services", "-o", "jsonpath={.items[*].metadata.ownerReferences[*].kind}"), nil
	})
	before := r.awaitCopy("pod")
	routingKind{r, sandbox.TFJob}.awaitForwarded("orphan")
	sandbox.Eventually(t, func() error {
		node, err := r.hostNode()
		return wantThat(err == nil && strings.Contains(node.Annotations["farnode.dev/in-use"], "tfjobs"), "the Node has no word of the job")
	})
	otherUIDs := func() string {
		return r.remoteKubectl("get", "secrets,services", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	others := otherUIDs()
	controller := func(p *corev1.Pod) any { return metav1.GetControllerOf(p) != nil }

	r.farnode.Kill()
	r.remoteKubectl("delete", "configmap", metav1.GetControllerOf(before).Name)
	// The garbage collector has decided once it has taken the anchor off the pod's owners.
	parityAwaitCopy(r, "pod", "false", controller)
	r.kubectl("delete", "tfjob/orphan")
	r.farnode.Restart()

	awaitGone(r, r.remoteJob, "orphan")
	parityAwaitCopy(r, "pod", "true", controller)
	after := r.awaitCopy("pod")
	r.equal("the copy, its Secret and its Service", []any{after.UID, after.DeletionTimestamp == nil, otherUIDs()}, []any{before.UID, true, others})
	r.playPodEnd("pod", corev1.PodSucceeded)
	r.awaitPhase("pod", corev1.PodSucceeded)
}
