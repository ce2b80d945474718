package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// endsRig has JobSets on west, where the test plays their controller.
type endsRig struct{ routingKind }

func newEndsRig(t *testing.T) endsRig {
	t.Helper()
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.JobSet)
	west.InstallCRDs(t, sandbox.JobSet)
	return endsOn(newRig(t, setup{remote: west, plugins: "jobset", config: "capacity: {example.com/scarce: 1}\n"}))
}

func endsOn(r *rig) endsRig { return endsRig{routingKind{r, sandbox.JobSet}} }

func TestDeadlinesTTLsAndCascadesHaveTheirLocalEffect(t *testing.T) {
	parallel(t)
	r := newEndsRig(t)
	for name, test := range map[string]func(endsRig){
		"a pod that waits for a Secret fails at its deadline, and never starts": checkPodDeadlineWhileWaiting,
		"so does one whose deadline is set later":                               checkPodDeadlineSetLater,
		"a pod's copy gets only what is left of the deadline":                   checkPodDeadlineCarriesOver,
		"a pod that waits for room does not fail":                               checkPodDeadlineAwaitsRoom,
		"a job that waits fails at its deadline, unless it is suspended":        checkJobDeadlineWhileWaiting,
		"an overdue copy is stopped before its job fails":                       checkOverdueCopyIsStopped,
		"a job goes after its TTL, with its result":                             checkTTLFollowsResult,
		"so does one that farnode has failed":                                   checkTTLAfterRefusal,
		"a deletion in the foreground waits for the pods":                       checkForegroundWaits,
		"so does that of the job's owner":                                       checkOwnersForegroundWaits,
		"the host says why it cannot orphan the pods":                           checkOrphanIsRefused,
	} {
		r.run(name, func(r *rig) { test(endsOn(r)) })
	}
}

// timedSet is a JobSet with further fields, each with its comma.
type timedSet struct{ metadata, spec, job, container string }

const (
	lacksSecret = "envFrom: [{secretRef: {name: absent}}],"
	lacksRoom   = "resources: {limits: {example.com/scarce: 2}},"
	// heldByTest keeps a deleted object in sight.
	heldByTest = "finalizers: [example.com/test],"
	setsEnd    = `{"conditions": [{"type": "Completed", "status": "True", "reason": "Played", "message": "", "lastTransitionTime": "2000-01-01T00:00:00Z"}]}`
)

func (r endsRig) createSet(name string, s timedSet) {
	r.Helper()
	r.apply(fmt.Sprintf(`{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {%s name: %s}, spec: {%s replicatedJobs: [{name: main,
  template: {spec: {%s template: {spec: {nodeSelector: {%s}, containers: [{%s name: main, image: none}]}}}}}]}}`,
		s.metadata, name, s.spec, s.job, routingSelected, s.container))
}

// playSlowPod gives a JobSet's copy a Job with one pod, which takes until release is called to go.
func (r endsRig) playSlowPod(name string) (awaitStopping, release func()) {
	r.Helper()
	r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %[1]s, ownerReferences: [
  {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, name: %[1]s, uid: %[2]s, controller: true, blockOwnerDeletion: true}]},
  spec: {template: {metadata: {%[3]s}, spec: {schedulerName: nobody, restartPolicy: Never, containers: [{name: main, image: none}]}}}}`,
		name, r.awaitForwarded(name).GetUID(), heldByTest))
	pod := r.awaitCopies("job-name="+name, 1)[0].Name
	r.awaitPhase(pod, corev1.PodPending)
	awaitStopping = func() {
		parityAwaitCopy(r.rig, pod, "true", func(p *corev1.Pod) any { return p.DeletionTimestamp != nil })
	}
	return awaitStopping, func() { parityPatchCopy(r.rig, pod, "metadata: {finalizers: null}") }
}

func withDeadline(seconds int64) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = &seconds }
}

func (r endsRig) awaitDeadlineExceeded(pod string) {
	r.Helper()
	r.equal("the reason", r.awaitPhase(pod, corev1.PodFailed).Status.Reason, "DeadlineExceeded")
}

// staysAsItIs outlasts a deadline of a second.
func (r endsRig) staysAsItIs(check func() error) {
	r.Helper()
	sandbox.Consistently(r, 3*time.Second, check)
}

func (r endsRig) staysPending(name string) {
	r.Helper()
	r.staysAsItIs(func() error {
		pod, err := r.hostPod(name)
		return cmp.Or(err, wantThat(pod.Status.Phase == corev1.PodPending, "%s is %s", name, pod.Status.Phase))
	})
}

func (r endsRig) staysUnfailed(name string) {
	r.Helper()
	r.staysAsItIs(func() error {
		job, err := r.source(name)
		if err != nil {
			return err
		}
		return wantThat(!strings.Contains(r.field(job, "status"), "Failed"), "%s has failed", name)
	})
}

func checkPodDeadlineWhileWaiting(r endsRig) {
	r.create("keyless", "true", unschedulable, usingSecret("keyless"), withDeadline(2))
	r.awaitDeadlineExceeded("keyless")
	r.apply("{apiVersion: v1, kind: Secret, metadata: {name: keyless}}")
	r.create("marker", "true", unschedulable, usingSecret("keyless"))
	r.awaitCopy("marker")
	r.equal("its copies", r.creations("keyless"), 0)
}

func checkPodDeadlineSetLater(r endsRig) {
	r.create("open-ended", "true", unschedulable, usingSecret("absent"))
	r.awaitWaiting("open-ended", "MissingReference")
	parityPatch(r.rig, "open-ended", "spec: {activeDeadlineSeconds: 1}")
	r.awaitDeadlineExceeded("open-ended")
}

func checkPodDeadlineCarriesOver(r endsRig) {
	r.create("late", "true", unschedulable, usingSecret("late"), withDeadline(3600))
	r.awaitWaiting("late", "MissingReference")
	r.staysPending("late")
	r.apply("{apiVersion: v1, kind: Secret, metadata: {name: late}}")
	parityAwaitCopy(r.rig, "late", "true", func(p *corev1.Pod) any { return *p.Spec.ActiveDeadlineSeconds <= 3598 })
	parityPatch(r.rig, "late", "spec: {activeDeadlineSeconds: 1800}")
	parityAwaitCopy(r.rig, "late", "true", func(p *corev1.Pod) any { return *p.Spec.ActiveDeadlineSeconds <= 1798 })
}

func checkPodDeadlineAwaitsRoom(r endsRig) {
	r.setRemoteQuota("requests.example.com/shared: 1")
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		return cmp.Or(err, wantThat(strings.Contains(fmt.Sprint(node), "example.com/shared"), "the node does not offer the quota"))
	})
	r.create("holder", "true", unschedulable, needingDevices("example.com/shared", 1))
	r.awaitCopy("holder")
	r.create("queued", "true", unschedulable, needingDevices("example.com/shared", 1), withDeadline(1))
	r.awaitWaiting("queued", "QuotaFull")
	r.staysPending("queued")
}

func checkJobDeadlineWhileWaiting(r endsRig) {
	const deadline = "activeDeadlineSeconds: 2,"
	r.createSet("paused", timedSet{spec: "suspend: true,", job: deadline, container: lacksSecret})
	for name, lack := range map[string]string{"no-secret": lacksSecret, "no-room": lacksRoom} {
		r.createSet(name, timedSet{job: deadline, container: lack})
		r.awaitStatus(name, `deadline of 2 s.*"FailedJobs".*"terminalState":"Failed"`)
		r.awaitEvent(name, "DeadlineExceeded", "deadline of 2 s")
		r.checkUnsent(name)
	}
	r.staysUnfailed("paused")
	r.change("paused", "/spec/suspend", "false")
	r.awaitStatus("paused", `deadline of 2 s`)
}

func checkOverdueCopyIsStopped(r endsRig) {
	r.createSet("overdue", timedSet{})
	awaitStopping, release := r.playSlowPod("overdue")
	r.change("overdue", "/spec/replicatedJobs/0/template/spec/activeDeadlineSeconds", "1")
	awaitStopping()
	r.staysUnfailed("overdue")
	release()
	r.awaitStatus("overdue", `deadline of 1 s.*"FailedJobs"`)
	awaitGone(r.rig, r.copyOf, "overdue")
}

func checkTTLFollowsResult(r endsRig) {
	r.createSet("lasting", timedSet{spec: "ttlSecondsAfterFinished: 3600,"})
	r.createSet("brief", timedSet{metadata: heldByTest, spec: "ttlSecondsAfterFinished: 1,"})
	for _, name := range []string{"lasting", "brief"} {
		r.awaitForwarded(name)
		r.report(name, setsEnd)
	}
	r.await(r.source, "brief", "metadata.deletionTimestamp", `Z`)
	r.awaitStatus("brief", "Completed")
	r.change("brief", "/metadata/finalizers", "[]")
	awaitGone(r.rig, r.copyOf, "brief")

	// By the remote's clock, its TTL has long run out.
	r.remoteKubectl("delete", "jobset/lasting")
	r.awaitStatus("lasting", "Completed")
	r.change("lasting", "/spec/ttlSecondsAfterFinished", "0")
	awaitGone(r.rig, r.source, "lasting")
}

func checkTTLAfterRefusal(r endsRig) {
	const ttl = "ttlSecondsAfterFinished: 1,"
	r.createSet("refused", timedSet{spec: ttl, container: "securityContext: {privileged: true},"})
	r.createSet("unclaimed", timedSet{spec: ttl, job: "activeDeadlineSeconds: 1,", container: lacksRoom})
	awaitGone(r.rig, r.source, "refused")
	awaitGone(r.rig, r.source, "unclaimed")
}

// awaitGuarded waits until the host's garbage collector knows the kind, and the node's policy is in force for a job.
func (r endsRig) awaitGuarded(name string) {
	r.Helper()
	r.apply("{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: " + name + "-probe}, spec: {}}")
	r.kubectl("delete", "jobset/"+name+"-probe", "--cascade=foreground")
	sandbox.Eventually(r, func() error {
		_, err := r.host.Dynamic.Resource(r.kind.Resource).Namespace(r.namespace).Patch(r.Context(), name, types.MergePatchType,
			[]byte(`{"status": {"restarts": 1}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		return wantThat(err != nil && strings.Contains(err.Error(), r.node), "a write of the status gets %v", err)
	})
}

func checkForegroundWaits(r endsRig) {
	r.createSet("slow", timedSet{})
	awaitStopping, release := r.playSlowPod("slow")
	r.awaitGuarded("slow")
	r.kubectl("delete", "jobset/slow", "--cascade=foreground", "--wait=false")
	awaitStopping()
	// The shadow has gone by now, and is not what holds it.
	r.staysUnfailed("slow")
	r.awaitEvent("slow", "CopyStopping", "once its pods")
	release()
	awaitGone(r.rig, r.source, "slow")
	r.checkUnsent("slow")
}

func checkOwnersForegroundWaits(r endsRig) {
	owner := r.host.Apply(r, r.namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}")[0]
	r.createSet("owned", timedSet{
		metadata: fmt.Sprintf("ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s, blockOwnerDeletion: true}],", owner.GetUID()),
	})
	awaitStopping, release := r.playSlowPod("owned")
	r.awaitGuarded("owned")
	getOwner := func(name string) (*corev1.ConfigMap, error) {
		return r.host.Client.CoreV1().ConfigMaps(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
	}
	r.kubectl("delete", "configmap/owner", "--cascade=foreground", "--wait=false")
	awaitStopping()
	r.staysAsItIs(func() error {
		_, err := getOwner("owner")
		return err
	})
	release()
	awaitGone(r.rig, getOwner, "owner")
}

func checkOrphanIsRefused(r endsRig) {
	r.createSet("parent", timedSet{})
	r.awaitForwarded("parent")
	r.awaitGuarded("parent")
	err := r.host.Dynamic.Resource(r.kind.Resource).Namespace(r.namespace).
		Delete(r.Context(), "parent", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
	if err == nil || !strings.Contains(err.Error(), "--cascade=orphan would not keep them") {
		r.Fatalf("the deletion got %v", err)
	}
	r.remove("parent")
	awaitGone(r.rig, r.copyOf, "parent")
}
