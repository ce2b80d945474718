package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestNoSecretLeavesForAWorkloadThatWaitsOrIsRefused(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: b}}`)
	r.remote.Apply(t, r.remoteNamespace, r.expand(labelledJob("taken", "")))

	r.create("incomplete", "true", unschedulable, usingSecret("key"), usingSecret("missing"))
	r.awaitEvent("incomplete", "MissingReference", "missing")
	r.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: taken}, spec: {tfReplicaSpecs: {Worker: {template: {spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: tensorflow, image: none, envFrom: [{secretRef: {name: key}}]}]}}}}}}`)
	r.awaitEvent("taken", "NameTaken", "taken")
	r.remoteKubectl("label", "namespace", r.remoteNamespace, "pod-security.kubernetes.io/enforce=restricted")
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("probe", ""), "violates PodSecurity")
	r.create("refused", "true", unschedulable, usingSecret("key"))
	r.equal("the reason", r.awaitPhase("refused", corev1.PodFailed).Status.Reason, "RemoteRefused")
	r.equal("writes of Secrets", routingWrites(r, r.remote, r.remoteUser.Name, r.remoteNamespace, "secrets", ""), "[]")

	r.remoteKubectl("delete", "tfjob/taken")
	routingKind{r, sandbox.TFJob}.awaitForwarded("taken")
	r.awaitOnRemote("secrets", "key-fn.*")
}
