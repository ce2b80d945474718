//go:build slow

package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestDeadlinesTTLsAndCascadesHoldThroughFaults(t *testing.T) {
	parallel(t)
	r := newEndsRig(t)
	r.runNow("a restart keeps a pod's clock and a job's TTL", func(sub *rig) {
		r := endsOn(sub)
		r.create("keyless", "true", unschedulable, usingSecret("absent"), withDeadline(3600))
		r.awaitWaiting("keyless", "MissingReference")
		r.createSet("ended", timedSet{spec: "ttlSecondsAfterFinished: 3600,"})
		r.awaitForwarded("ended")
		r.report("ended", setsEnd)
		r.staysPending("keyless")
		r.farnode.Stop()
		parityPatch(r.rig, "keyless", "spec: {activeDeadlineSeconds: 2}")
		r.change("ended", "/spec/ttlSecondsAfterFinished", "2")
		// With the Secret there, only the clock on record can keep the pod from starting.
		r.apply("{apiVersion: v1, kind: Secret, metadata: {name: absent}}")
		r.farnode.Restart()
		r.awaitDeadlineExceeded("keyless")
		awaitGone(r.rig, r.source, "ended")
	})
	r.runNow("an outage fails only the job that cannot be running", func(sub *rig) {
		r := endsOn(sub)
		r.createSet("sent", timedSet{})
		r.awaitForwarded("sent")
		r.link.Refuse()
		defer r.link.Mend()
		r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
		r.change("sent", "/spec/replicatedJobs/0/template/spec/activeDeadlineSeconds", "1")
		r.createSet("unsent", timedSet{job: "activeDeadlineSeconds: 2,"})
		r.awaitStatus("unsent", "deadline of 2 s")
		r.staysUnfailed("sent")
		r.remoteKubectl("patch", "jobset/sent", "--subresource=status", "--type=merge", "-p", `{"status": `+setsEnd+`}`)
		r.link.Mend()
		r.awaitStatus("sent", "Completed")
		r.checkUnsent("unsent")
	})
	r.runNow("a job that the host keeps past its TTL says so, and holds nothing on the remote", func(sub *rig) {
		r := endsOn(sub)
		r.createSet("protected", timedSet{spec: "ttlSecondsAfterFinished: 0,"})
		r.awaitForwarded("protected")
		r.host.Apply(r, "", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s},
  spec: {matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, resourceRules: [
  {apiGroups: [jobset.x-k8s.io], apiVersions: ["*"], operations: [DELETE], resources: [jobsets]}]}, validations: [{expression: "false", message: protected}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s},
  spec: {policyName: %[1]s, validationActions: [Deny]}}`, r.namespace))
		sandbox.Eventually(r, func() error {
			err := r.host.Dynamic.Resource(r.kind.Resource).Namespace(r.namespace).
				Delete(r.Context(), "protected", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
			return wantThat(err != nil, "the policy is not in force")
		})
		r.report("protected", setsEnd)
		r.awaitEvent("protected", "HostError", "protected")
		r.remoteKubectl("delete", "jobset/protected", "--wait=false")
		awaitGone(r.rig, r.copyOf, "protected")
		r.kubectl("delete", "validatingadmissionpolicybinding/"+r.namespace, "validatingadmissionpolicy/"+r.namespace)
		awaitGone(r.rig, r.source, "protected")
	})
	r.runNow("with farnode down a deletion in the foreground waits, and a plain one ends it", func(sub *rig) {
		r := endsOn(sub)
		r.createSet("stuck", timedSet{})
		r.awaitForwarded("stuck")
		r.awaitGuarded("stuck")
		r.farnode.Stop()
		r.kubectl("delete", "jobset/stuck", "--cascade=foreground", "--wait=false")
		r.staysUnfailed("stuck")
		r.kubectl("delete", "jobset/stuck")
		r.farnode.Restart()
		awaitGone(r.rig, r.copyOf, "stuck")
	})
}

func TestADeadlineLeavesToItsOperatorAJobWhoseTimeIsNotKnown(t *testing.T) {
	parallel(t)
	r := newEndsRig(t)
	const key = "farnode.dev/record"
	spared := []string{"resumed-there", "queued-there", "sent-by-an-earlier-release"}
	for _, name := range append(spared, "plain") {
		r.createSet(name, timedSet{job: "activeDeadlineSeconds: 10,"})
		r.awaitForwarded(name)
	}
	r.changeCopy(spared[0], "add", "/spec/suspend", "true")
	r.await(r.source, spared[0], "metadata.annotations", `clock\W+generation`)
	r.farnode.Stop()
	r.changeCopy(spared[0], "add", "/spec/suspend", "false")
	r.remoteKubectl("label", "jobset/"+spared[1], "kueue.x-k8s.io/queue-name=theirs")
	adopted, err := r.source(spared[2])
	r.must(err)
	r.kubectl("annotate", "--overwrite", "jobset/"+spared[2], key+"="+regexp.MustCompile(`,"clock":{.*?}`).ReplaceAllString(adopted.GetAnnotations()[key], ""))
	r.farnode.Restart()

	r.await(r.source, "plain", "metadata.annotations", "overdue")
	r.staysAsItIs(func() error {
		for _, name := range spared {
			if copied, err := r.copyOf(name); err != nil || copied.GetDeletionTimestamp() != nil {
				return cmp.Or(err, fmt.Errorf("the copy of %s has been deleted", name))
			}
		}
		return nil
	})
}

func TestAPoolKeepsDeadlines(t *testing.T) {
	parallel(t)
	small := setup{plugins: "tensorflow", config: "capacity: {" + gpuResource + ": 1}\n"}
	r := newPool(t, small, small)[0]
	r.run("a pod that waits for a Secret", func(r *rig) {
		r.create("keyless", "true", r.inPool, unschedulable, usingSecret("absent"), withDeadline(2))
		endsOn(r).awaitDeadlineExceeded("keyless")
	})
	r.run("a job that no member can take", func(r *rig) {
		r.apply(gpuJob("large", "farnode.dev/pool: "+r.namespace, 2, "runPolicy: {activeDeadlineSeconds: 2, ttlSecondsAfterFinished: 3600}"))
		r.awaitJob("large", "Failed/TFJobFailed")
		routingKind{r, sandbox.TFJob}.change("large", "/spec/runPolicy/ttlSecondsAfterFinished", "0")
		awaitGone(r, r.hostJob, "large")
	})
}

func TestAHostsOwnDefaultTolerationsAreRaisedAndStayThere(t *testing.T) {
	parallel(t)
	host := box.ControlPlane(t, "hasty-host", "--default-not-ready-toleration-seconds=20", "--default-unreachable-toleration-seconds=40")
	r := newRig(t, setup{host: host})
	seconds := func(pod *corev1.Pod) string {
		var all []string
		for _, toleration := range pod.Spec.Tolerations {
			all = append(all, fmt.Sprint(strings.TrimPrefix(toleration.Key, "node.kubernetes.io/"), "=", *toleration.TolerationSeconds))
		}
		return strings.Join(all, " ")
	}
	check := func(r *rig, name, onHost, onRemote string) {
		r.Helper()
		r.equal("the copy's tolerations", seconds(r.awaitCopy(name)), onRemote)
		pod, err := r.hostPod(name)
		r.must(err)
		r.equal("the host pod's tolerations", seconds(pod), onHost)
	}
	r.run("the defaults", func(r *rig) {
		r.create("plain", "true", unschedulable)
		check(r, "plain", "not-ready=20 unreachable=3600", "not-ready=300 unreachable=300")
	})
	r.run("a pod's own choice, even of 300 s", func(r *rig) {
		parityPod{spec: parityIdle + "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]"}.
			create(r, "chosen")
		check(r, "chosen", "unreachable=300 not-ready=20", "unreachable=300 not-ready=300")
	})
}
