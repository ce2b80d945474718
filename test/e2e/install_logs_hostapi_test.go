package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// checkListedAccountsAndLogClaims joins a second node in the namespace default, on a host where no pod runs.
func (r *rig) checkListedAccountsAndLogClaims() {
	sh, node := r.shell(), r.node+"-logs"
	join := func(args ...string) []string {
		return append([]string{"join", node, "-n", "default", "--timeout=0", "--remote-context=east", "--remote-namespace", r.remoteNamespace,
			"--remote-server=https://east.example.com", "--enabled-plugins=", "--admission-policies=false"}, args...)
	}
	get := func(object, path string, flags ...string) string {
		return r.kubectl(append([]string{"get", object, "--ignore-not-found", "-o", "jsonpath=" + path}, flags...)...)
	}
	accounts := func() string {
		return get("role/farnode-"+node, "{.rules[*].resourceNames}", "--namespace=kube-public")
	}
	pods := func() string {
		return get("deployment/farnode-"+node, "{.spec.replicas} {..persistentVolumeClaim.claimName}")
	}
	key, made := "secret/hostapi-farnode-"+node, "logs-farnode-"+node
	awaitMadeGone := func() {
		sandbox.Eventually(r, func() error { return wantThat(get("pvc/"+made, "{.metadata.name}") == "", "%s is still there", made) })
	}

	sh.checkRefuses(`the host has no namespace "absent"`, join("--host-api=absent/a")...)
	sh.checkRefuses("no StorageClass is the default", join("--log-volume=2Gi")...)
	r.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/none,
  metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: mine, labels: {app.kubernetes.io/name: farnode, farnode.dev/node: ` + node + `}},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 2Gi}}}}`)
	sh.do(join("--host-api=kube-public/a,kube-public/b", "--log-volume=2Gi")...)
	r.equal("the accounts in the Role", accounts(), `["a"] ["b"]`)
	r.kubectl("patch", key, "-p", `{"data": {"ca.key": "a2V5"}}`)

	sh.do(join("--host-api=kube-public/b")...)
	r.equal("the accounts after one was dropped", accounts(), `["b"]`)
	r.equal("the key after another join", get(key, `{.data.ca\.key}`), "a2V5")
	r.equal("the pods after another join", pods(), "1 "+made)

	sh.do(join("--host-api=", "--log-volume=pvc/mine")...)
	r.equal("what is left with no account listed", accounts()+get(key, "{.metadata.name}"), "")
	r.equal("the pods with a claim that they can share", pods(), "2 mine")
	awaitMadeGone()

	r.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: log-positions.farnode-" + node + "}}")
	r.checkHas("leave", sh.do("leave", node), "kept the claim mine")
	r.equal("the user's claim", get("pvc/mine", "{.metadata.name}{.metadata.deletionTimestamp}"), "mine")
	r.equal("the positions of the export", get("configmap/log-positions.farnode-"+node, "{.metadata.name}"), "")

	sh.do(join("--log-volume=2Gi")...)
	r.checkHas("leave", sh.do("leave", node), "removed the claim "+made)
	awaitMadeGone()
}

// accountsToInstall has the account that an installed farnode lists, which may read Secrets, and one that it does not.
const accountsToInstall = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: listed}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: unlisted}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: one-secret},
  rules: [{apiGroups: [""], resources: [secrets], resourceNames: [one], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: one-secret},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: one-secret}, subjects: [{kind: ServiceAccount, name: listed}]}`

// checkOnlyListedAccounts tries with farnode's own account, under the installed roles and admission policies.
func (r *rig) checkOnlyListedAccounts() {
	as := func(namespace, stdin string, args ...string) string {
		account := "--as=system:serviceaccount:farnode:farnode-" + r.node
		return r.host.TryKubectl(r, stdin, append(args, "--namespace", namespace, account)...).Stderr
	}
	r.equal("a token for the listed account", as(r.namespace, "", "create", "token", "listed"), "")
	r.checkHas("a token for another", as(r.namespace, "", "create", "token", "unlisted"), `cannot create resource "serviceaccounts/token"`)
	r.checkHas("a new Secret beside other nodes' accounts",
		as("farnode", "", "create", "secret", "generic", "hostapi-farnode-"+r.node), `cannot create resource "secrets"`)

	shadow := func(account string) string {
		return as(r.namespace, fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {farnode.dev/shadow: %s}}, spec: {schedulerName: shadow.farnode.dev,
  serviceAccountName: %[1]s, containers: [{name: main, image: none}]}}`, account, r.node), "create", "--validate=false", "-f", "-")
	}
	r.equal("a shadow of the listed account", shadow("listed"), "")
	r.kubectl("delete", "pod", "listed", "--ignore-not-found", "--force")
	r.checkHas("a shadow of another", shadow("unlisted"), "or one that network.hostAPI lists")

	sandbox.Eventually(r, func() error {
		keys := r.host.Kubectl(r, "get", "secret", "hostapi-farnode-"+r.node, "--namespace=farnode",
			"-o", "go-template={{range $key, $_ := .data}}{{$key}} {{end}}")
		return wantThat(strings.Contains(keys, "ca.key"), "the proxy's Secret has only %q", keys)
	})
}

// checkALogOutlivesItsCopy leaves a pod of that name on the host.
func (r *rig) checkALogOutlivesItsCopy(name string) {
	r.Helper()
	r.create(name, "echo first")
	r.awaitPhase(name, corev1.PodSucceeded)
	// Nobody has asked the host for the log, so this is farnode's own reading.
	sandbox.Eventually(r, func() error {
		reads := r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
			return e.Object == sandbox.Object{Resource: "pods", Subresource: "log", Namespace: r.remoteNamespace, Name: name} && e.Code == http.StatusOK
		})
		return wantThat(len(reads) > 0, "farnode has not read the log of %s", name)
	})
	r.remoteKubectl("delete", "pod", name, "--ignore-not-found", "--wait=false")
	awaitGone(r, r.remotePod, name)
	r.awaitLogs(startsWithFirst, name)
}

func startsWithFirst(log string) bool { return strings.HasPrefix(log, "first\n") }

// makeLogClaim makes the claim farnode/logs. As with a new disk, only root may write to it until the kubelet gives it to the pod's group.
func (r *rig) makeLogClaim() {
	dir := r.TempDir()
	r.must(os.Chmod(dir, 0o755))
	r.host.Apply(r, "farnode", fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: logs},
  spec: {capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], local: {path: %q},
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: logs},
  spec: {volumeName: logs, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}`, dir))
}
