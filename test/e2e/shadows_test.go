package e2e

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const sparkRunningStatus = `{"applicationState": {"state": "RUNNING"}, "driverInfo": {}}`

// startDriver forwards a SparkApplication and gives its copy a pod of the same name, which never starts.
func (k routingKind) startDriver(name string) metav1.Object {
	k.Helper()
	k.apply(routingSparkJob(name, routingSelected, ""))
	copied := k.awaitForwarded(name)
	return k.remote.Apply(k, k.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s},
  ownerReferences: [{apiVersion: %s, kind: %s, name: %[1]s, uid: %[4]s, controller: true}]},
  spec: {schedulerName: none, containers: [{name: main, image: none}]}}`,
		name, copied.GetAPIVersion(), copied.GetKind(), copied.GetUID()))[0]
}

func (k routingKind) awaitShadowOf(original metav1.Object) *corev1.Pod {
	k.Helper()
	return k.awaitPod(original.GetName(), func(p *corev1.Pod) bool {
		return p.Annotations["farnode.dev/remote-uid"] == string(original.GetUID())
	})
}

// checkRefusedShadow returns the pod whose shadow the host refuses in these words.
func (k routingKind) checkRefusedShadow(name, words string) metav1.Object {
	k.Helper()
	driver := k.startDriver(name)
	k.awaitEvent(name, "NoShadow", words)
	k.report(name, sparkRunningStatus)
	return driver
}

func TestAJobDoesNotDependOnItsShadows(t *testing.T) {
	parallel(t)
	rayAndSparkClusters(t)
	r := newRig(t, setup{plugins: "spark"})

	r.run("a quota refuses one, until it is lifted", func(r *rig) {
		spark := routingKind{routingIn(r, sandbox.Namespace(r, r.host)), sandbox.SparkApplication}
		// The job must be there first, or it would wait for the quota itself.
		spark.apply(routingSparkJob("quota", routingSelected, ""))
		spark.awaitForwarded("quota")
		spark.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: "0"}}}`)
		routingAwaitAdmission(r, r.host, spark.namespace, routingPods, routingPod("probe", ""), "exceeded quota")
		driver := spark.checkRefusedShadow("quota", "exceeded quota")
		r.must(r.host.Client.CoreV1().ResourceQuotas(spark.namespace).Delete(r.Context(), "none", metav1.DeleteOptions{}))
		spark.awaitShadowOf(driver)
	})

	r.run("a webhook refuses one", func(r *rig) {
		const words = "no such pods here"
		deny := func([]byte) (any, error) { return nil, errors.New(words) }
		routingHook{cluster: r.host, namespace: r.namespace, resource: routingPods, labels: "app: denied", spec: deny}.start(r)
		routingAwaitAdmission(r, r.host, r.namespace, routingPods, routingPod("probe", "app: denied"), words)
		spark := routingKind{r, sandbox.SparkApplication}
		spark.checkRefusedShadow("denied", words)
		spark.report("denied", `{"applicationState": {"state": "COMPLETED"}, "driverInfo": {}}`)
	})

	r.run("a host pod has its name, and is left alone", func(r *rig) {
		spark := routingKind{r, sandbox.SparkApplication}
		r.apply(routingPod("taken", ""))
		driver := spark.checkRefusedShadow("taken", "already exists")
		r.equal("writes to the host's pod", routingWrites(r, r.host, r.hostUser.Name, r.namespace, "pods", "taken"), "[]")
		r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "taken", metav1.DeleteOptions{}))
		spark.awaitShadowOf(driver)
	})

	r.run("one that a controller deletes comes back, and the remote sees nothing", func(r *rig) {
		spark := routingKind{r, sandbox.SparkApplication}
		driver := spark.startDriver("deleted")
		first := spark.awaitShadowOf(driver)
		r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "deleted", metav1.DeleteOptions{}))
		r.awaitPod("deleted", func(p *corev1.Pod) bool { return p.UID != first.UID })
		spark.awaitShadowOf(driver)
		spark.report("deleted", sparkRunningStatus)
		r.equal("writes to the remote's pods", routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "pods", ""), "[]")
		r.equal("writes to the copy",
			routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "sparkapplications", "deleted"), "[create]")
	})
}

func TestShadowsFollowATrainingJobThatIsSuspendedResumedScaledAndDeleted(t *testing.T) {
	parallel(t)
	r := newTrainingRig(t)
	pod := r.gatedPod("pytorch", "true")
	job := r.submit(pytorchKind.Resource, pytorchKind.manifest("job", pod, pod))
	change := func(spec string) {
		r.kubectl("patch", "pytorchjob", "job", "--type=merge", `--patch={"spec": `+spec+"}")
	}
	const all = trainingJobLabel + "job"
	r.awaitShadows(job, all, 2, corev1.PodRunning)
	defer r.forbidFailedShadows()()

	change(`{"runPolicy": {"suspend": true}}`)
	r.awaitMirror(job, trainingConditions, ".*Suspended")
	r.awaitShadows(job, all, 0, "")

	change(`{"runPolicy": {"suspend": false}}`)
	r.awaitShadows(job, all, 2, corev1.PodRunning)

	change(`{"pytorchReplicaSpecs": {"Worker": {"replicas": 2}}}`)
	r.awaitShadows(job, all, 3, corev1.PodRunning)
	r.deleteAndAwaitCascade(job, all)
}
