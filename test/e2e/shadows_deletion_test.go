package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const idleWorker = "{schedulerName: nobody, containers: [{name: main, image: none}]}"

// likeKubectl are the options that kubectl delete sends.
func likeKubectl() metav1.DeleteOptions {
	return metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
}

// playRunningWorker is playOperatorPod for a pod that runs a script.
func (r *rig) playRunningWorker(name, script string, grace int) {
	r.Helper()
	r.playOperatorPod(name, fmt.Sprintf(`{terminationGracePeriodSeconds: %d,
  containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, %q]}]}`, grace, script))
	r.awaitPhase(name, corev1.PodRunning)
}

// awaitRemoteGrace waits until a pod on the remote is being deleted with a grace period.
func (r *rig) awaitRemoteGrace(name string, seconds int64) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		pod, err := r.remotePod(name)
		if err != nil {
			return err
		}
		grace := pod.DeletionGracePeriodSeconds
		return wantThat(grace != nil && *grace == seconds, "%s is not being deleted with a grace of %d s", name, seconds)
	})
}

func (r *rig) checkNotDeletedByFarnode(name string) {
	r.Helper()
	r.equal("farnode's writes to the pod "+name, routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "pods", name), "[]")
}

// checkRunsOn waits until a deleted shadow is back, and its job says why.
func (r *rig) checkRunsOn(shadow *corev1.Pod, reason, words string) {
	r.Helper()
	r.awaitEvent(shadow.Name, reason, words)
	r.awaitPod(shadow.Name, func(p *corev1.Pod) bool { return p.UID != shadow.UID })
	r.checkNotDeletedByFarnode(shadow.Name)
}

func TestDeletingAShadowStopsItsPodOnlyIfAPersonDidIt(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := playedRig(t, setup{})
	r.runNow("a person", checkPersonsDeletions)
	r.runNow("the host's machinery", checkMachinerysDeletions)

	r.runNow("a drain that evicts nothing stops nothing", func(r *rig) {
		shadow := r.playOperatorPod("drained", idleWorker)
		r.kubectl("drain", r.node, "--force", "--disable-eviction", "--timeout="+sandbox.Timeout.String())
		r.kubectl("uncordon", r.node)
		r.checkRunsOn(shadow, "DeletionIgnored", "runs on")
	})

	r.runNow("while farnode is down only a person's graceful deletion waits for it", func(r *rig) {
		r.playOperatorPod("asked", idleWorker)
		collected, forced := r.playOperatorPod("collected", idleWorker), r.playOperatorPod("traceless", idleWorker)
		r.farnode.Stop()
		r.kubectl("delete", "pod", "asked", "--wait=false")
		r.kubectl("delete", "pod", "traceless", "--force")
		r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "collected", metav1.DeleteOptions{}))
		// Once the garbage collector has taken the finalizer, only the managed fields tell this one from the first.
		sandbox.Eventually(r, func() error {
			pod, err := r.hostPod("collected")
			return wantThat(apierrors.IsNotFound(err) || err == nil && len(pod.Finalizers) == 0, "the shadow still has its finalizer")
		})
		r.farnode.Restart()
		awaitGone(r, r.remotePod, "asked")
		awaitGone(r, r.hostPod, "asked")
		r.checkRunsOn(collected, "DeletionIgnored", "runs on")
		r.checkRunsOn(forced, "ShadowRestored", "delete it again")
	})

	r.runNow("a job that is deleted while farnode is down leaves shadows, which go by force or when it is back", func(r *rig) {
		r.playOperatorPod("left", idleWorker)
		r.playOperatorPod("cleared", idleWorker)
		r.farnode.Stop()
		r.kubectl("delete", "tfjob", "left", "cleared", "--timeout="+sandbox.Timeout.String())
		for _, name := range []string{"left", "cleared"} {
			r.awaitPod(name, func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil && len(p.Finalizers) == 0 })
		}
		r.kubectl("delete", "pod", "cleared", "--force", "--timeout="+sandbox.Timeout.String())
		r.farnode.Restart()
		awaitGone(r, r.hostPod, "left")
		// The pod goes with its job, by the remote's garbage collector.
		awaitGone(r, r.remotePod, "left")
		r.checkNotDeletedByFarnode("left")
	})
}

func checkPersonsDeletions(r *rig) {
	r.run("kubectl delete returns when the pod has gone", func(r *rig) {
		r.playRunningWorker("graceful", untilStopped, 30)
		r.kubectl("delete", "pod", "graceful", "--timeout="+sandbox.Timeout.String())
		if _, err := r.remotePod("graceful"); !apierrors.IsNotFound(err) {
			r.Errorf("kubectl has returned, and the pod has not gone: %v", err)
		}
	})
	r.run("the pod gets the same grace, and force cuts that short", func(r *rig) {
		r.playRunningWorker("stuck", "trap '' TERM; sleep 86400", 3000)
		r.kubectl("delete", "pod", "stuck", "--wait=false")
		r.awaitRemoteGrace("stuck", 3000)
		r.kubectl("delete", "pod", "stuck", "--grace-period=2000", "--wait=false")
		r.awaitRemoteGrace("stuck", 2000)
		r.awaitEvent("stuck", "DeletionSent", "2000 s")
		r.awaitPod("stuck", func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil })
		r.kubectl("delete", "pod", "stuck", "--force")
		awaitGone(r, r.remotePod, "stuck")
	})
	r.run("by force and by label", func(r *rig) {
		r.playOperatorPod("labelled", idleWorker)
		parityPatchCopy(r, "labelled", "metadata: {labels: {role: stuck}}")
		r.awaitPod("labelled", func(p *corev1.Pod) bool { return p.Labels["role"] == "stuck" })
		r.kubectl("delete", "pods", "--selector=role=stuck", "--force")
		awaitGone(r, r.remotePod, "labelled")
	})
	r.run("a tenant's forged shadow stops no pod of another's", func(r *rig) {
		genuine, tenant := r.playOperatorPod("theirs", idleWorker), r.asNewTenant()
		tenant.createJob("decoy")
		routingKind{tenant, sandbox.TFJob}.awaitForwarded("decoy")
		decoy, err := tenant.hostJob("decoy")
		r.must(err)
		forged := &corev1.Pod{Spec: genuine.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: genuine.Name, Labels: genuine.Labels, Annotations: genuine.Annotations, Finalizers: genuine.Finalizers,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(decoy, decoy.GroupVersionKind())},
		}}
		_, err = r.host.Client.CoreV1().Pods(tenant.namespace).Create(r.Context(), forged, metav1.CreateOptions{})
		r.must(err)
		tenant.kubectl("delete", "pod", "theirs", "--timeout="+sandbox.Timeout.String())
		// farnode has judged the deletion by the time that it mirrors a later change of the pod.
		parityPatchCopy(r, "theirs", "metadata: {labels: {still: there}}")
		r.equal("the owner's shadow", r.awaitPod("theirs", func(p *corev1.Pod) bool { return p.Labels["still"] == "there" }).UID, genuine.UID)
		r.checkNotDeletedByFarnode("theirs")
	})
}

func checkMachinerysDeletions(r *rig) {
	pods := r.host.Client.CoreV1().Pods(r.namespace)
	r.run("a controller or an operator", func(r *rig) {
		shadow := r.playOperatorPod("cleaned", idleWorker)
		r.must(pods.Delete(r.Context(), shadow.Name, metav1.DeleteOptions{}))
		r.checkRunsOn(shadow, "DeletionIgnored", `its pod "cleaned" was deleted, and the pod runs on`)
	})
	r.run("an eviction, even with kubectl's options", func(r *rig) {
		shadow := r.playOperatorPod("evicted", idleWorker)
		sandbox.Eventually(r, func() error {
			return pods.EvictV1(r.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: shadow.Name}, DeleteOptions: new(likeKubectl())})
		})
		r.checkRunsOn(shadow, "DeletionIgnored", "EvictionByEvictionAPI")
	})
	r.run("farnode itself, for a shadow that has been tampered with", func(r *rig) {
		shadow := r.playOperatorPod("edited", idleWorker)
		r.kubectl("annotate", "pod", shadow.Name, "--overwrite", "farnode.dev/remote-uid=other")
		r.awaitPod(shadow.Name, func(p *corev1.Pod) bool { return p.UID != shadow.UID })
		r.checkNotDeletedByFarnode(shadow.Name)
	})
	r.run("a webhook that removes finalizers makes no deletion a person's", func(r *rig) {
		r = r.asNewTenant()
		routingHook{cluster: r.host, namespace: r.namespace, resource: routingPods, pod: func(p *corev1.Pod) error {
			p.Finalizers, p.Spec.Hostname = nil, "hooked"
			return nil
		}}.start(r)
		routingAwaitAdmission(r, r.host, r.namespace, routingPods, routingPod("probe", ""), "hooked")
		r.playOperatorPod("stripped", idleWorker)
		shadow := r.awaitPod("stripped", func(p *corev1.Pod) bool { return !strings.Contains(fmt.Sprint(p.ManagedFields), "foregroundDeletion") })
		r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), shadow.Name, metav1.DeleteOptions{}))
		r.checkRunsOn(shadow, "DeletionIgnored", "runs on")
	})
	r.run("the shipped policy refuses a program that deletes as kubectl does", func(r *rig) {
		r = r.asNewTenant()
		r.applyShippedPolicy("shadows")
		r.playOperatorPod("guarded", idleWorker)
		tryAs := func(resources string, options metav1.DeleteOptions) func() error {
			user := r.host.ServiceAccount(r, r.namespace, sandbox.UniqueName(r), sandbox.Rule("", resources, "create delete"))
			options.DryRun = []string{metav1.DryRunAll}
			return func() error { return user.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "guarded", options) }
		}
		janitor := tryAs("pods", likeKubectl())
		sandbox.Eventually(r, func() error {
			err := janitor()
			return wantThat(strings.Contains(fmt.Sprint(err), "may also create pods/exec"), "the janitor's deletion gives %v", err)
		})
		sandbox.Eventually(r, tryAs("pods", metav1.DeleteOptions{}))
		sandbox.Eventually(r, tryAs("pods pods/exec", likeKubectl()))
		// A farnode that has been downgraded removes its shadows so.
		downgraded := r.host.ServiceAccount(r, r.namespace, "downgraded", sandbox.Rule("", "pods", "delete"))
		ownNode := sandbox.Rule("", "nodes/status", "patch")
		ownNode.ResourceNames = []string{r.node}
		r.host.GrantClusterWide(r, downgraded, ownNode)
		options := likeKubectl()
		options.DryRun = []string{metav1.DryRunAll}
		sandbox.Eventually(r, func() error {
			return downgraded.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "guarded", options)
		})
	})
	r.run("the deletion of the namespace", func(r *rig) {
		r = r.asNewTenant()
		r.playOperatorPod("doomed", idleWorker)
		r.kubectl("delete", "namespace", r.namespace, "--wait=false")
		awaitGone(r, r.hostPod, "doomed")
		// The pod goes with its job, by the remote's garbage collector.
		awaitGone(r, r.hostJob, "doomed")
		r.checkNotDeletedByFarnode("doomed")
	})
}
