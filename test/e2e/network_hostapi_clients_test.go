package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	apiClientRBAC = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: workflow}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: workflow}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: workflow},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: workflow}, subjects: [{kind: ServiceAccount, name: workflow}]}`

	apiClientContainer = `image: "` + sandbox.APIClientImage + `", env: [
  {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]`
	askWhoAmI = "kubectl auth whoami --output=jsonpath={.status.userInfo.username}"
)

// askUntilAnswered is a script that prints what a command does, once that succeeds. A busy node may be slow to learn of a Service.
func askUntilAnswered(command string) string {
	return fmt.Sprintf(`until answer=$(%s); do sleep 1; done; echo "$NS has the answer $answer."`, command)
}

func (r *rig) awaitAPIAnswer(pod, container string, want any) {
	r.Helper()
	line := regexp.QuoteMeta(fmt.Sprintf("%s has the answer %s.", r.namespace, want))
	parityAwait(r, "the log of "+pod+"/"+container, ".*"+line+".*", func() (any, error) { return parityLog(r, pod, container) })
}

func TestAListedAccountsClientsReachTheHostWithTheirInClusterConfig(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.PyTorchJob)
	west.NeedTrainingOperator(t)
	west.LoadAPIClientImage(t)
	setKey := func(r *rig, patch string) {
		host.Kubectl(t, "patch", "secret/hostapi-farnode-"+r.node, "--namespace=kube-system", "--patch="+patch)
	}
	r := newRig(t, setup{
		host: host, remote: west, plugins: "pytorch", relay: "replicas: 1", network: "hostAPI: [{namespace: $NAMESPACE, serviceAccount: workflow}]",
		before: func(r *rig, _ *sandbox.FarnodeOptions) { setKey(r, `{"stringData": {"ca.crt": "damaged"}}`) },
	})
	r.apply(apiClientRBAC)
	workflow := "system:serviceaccount:" + r.namespace + ":workflow"
	// The copies' account on the remote declines a token, and the name of the first is taken there.
	west.Apply(t, r.remoteNamespace, r.expand(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}
---
{apiVersion: v1, kind: Pod, metadata: {name: step}, spec: {schedulerName: nobody, containers: [{name: main, image: "$BUSYBOX"}]}}`))

	step := parityPod{
		script: askUntilAnswered("apiclient $POD") + "; " + untilStopped, main: apiClientContainer,
		spec: fmt.Sprintf("serviceAccountName: workflow, initContainers: [{name: init, command: [sh, -c, %q], %s}]",
			askUntilAnswered(askWhoAmI), apiClientContainer),
	}.create(r, "step")
	r.awaitEvent("step", "RelayNotReady", "hostapi-farnode-"+r.node)
	r.equal("copies before the proxy has a CA", r.creations("step"), 0)
	setKey(r, `{"data": null}`)

	r.run("kubectl is the account, and client-go finds its own pod", func(r *rig) {
		r.awaitAPIAnswer("step", "init", workflow)
		r.awaitAPIAnswer("step", "main", step.UID)
	})
	r.run("kubectl in an ephemeral container finds its own pod", func(r *rig) {
		r.awaitPhase("step", corev1.PodRunning)
		mount := step.Spec.Containers[0].VolumeMounts[0]
		debug := fmt.Sprintf("{name: debug, command: [sh, -c, %q], %s, volumeMounts: [{name: %s, mountPath: %s}]}",
			askUntilAnswered("kubectl get pod $POD --output=jsonpath={.metadata.uid}"), apiClientContainer, mount.Name, mount.MountPath)
		parityPatch(r, "step", "spec: {ephemeralContainers: ["+debug+"]}", "ephemeralcontainers")
		r.awaitAPIAnswer("step", "debug", step.UID)
	})
	r.run("an operator's pod is the account, and finds its shadow", func(r *rig) {
		r.apply(fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: job}, spec: {pytorchReplicaSpecs: {Master: {template: {spec: {
  serviceAccountName: workflow, nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: pytorch, command: [sh, -c, %q], %s}]}}}}}}`,
			askUntilAnswered("apiclient $POD")+"; "+untilStopped, apiClientContainer))
		shadow := r.awaitPhase("job-master-0", corev1.PodRunning)
		r.awaitAPIAnswer(shadow.Name, "pytorch", shadow.UID)
		r.equal("the shadow's account and volumes", fmt.Sprint(shadow.Spec.ServiceAccountName, shadow.Spec.Volumes), "workflow[]")
	})
	r.run("an unlisted account's pod still talks to the remote", func(r *rig) {
		parityPod{script: askUntilAnswered(askWhoAmI), main: apiClientContainer, spec: "automountServiceAccountToken: true"}.create(r, "other")
		r.awaitAPIAnswer("other", "main", "system:serviceaccount:"+r.remoteNamespace+":default")
	})
	r.run("a token in a Secret, as for Argo's executor account, is refused", func(r *rig) {
		r.apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: token, annotations: {kubernetes.io/service-account.name: workflow}}}`)
		parityPod{
			spec: "serviceAccountName: workflow, volumes: [{name: v, secret: {secretName: token}}]",
			main: "volumeMounts: [{name: v, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]",
		}.create(r, "executor")
		parityAwaitRefusal(r, "executor", "service account token of the host")
	})
	r.run("a twin opens the proxy to the pods that may reach the host's API server", (*rig).checkTwinOpensProxy)
}

func (r *rig) checkTwinOpensProxy() {
	address, port, _ := strings.Cut(r.host.Kubectl(r, "get", "endpointslice/kubernetes", "--namespace=default",
		"--output=jsonpath={.endpoints[0].addresses[0]} {.ports[0].port}"), " ")
	r.apply(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: api}, spec: {
  podSelector: {matchLabels: {app: isolated}}, policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: %s/32}}], ports: [{port: %s}]}]}}`, address, port))
	parityPod{metadata: "labels: {app: isolated}", spec: parityIdle + "serviceAccountName: workflow"}.create(r, "isolated")
	relayPort := r.awaitStandIn("api").Spec.Ports[0].TargetPort
	parityAwait(r, "the twin's egress", ".*relay "+relayPort.String()+";.*", func() (any, error) {
		return r.remoteKubectl("get", "networkpolicies",
			`--output=jsonpath={range .items[*].spec.egress[*]}{.to[0].podSelector.matchLabels.farnode\.dev/kind} {.ports[*].port};{end}`), nil
	})
}
