package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const networkToInstall = `
{apiVersion: v1, kind: Pod, metadata: {name: store, labels: {app: store}},
  spec: {containers: [{name: main, image: $BUSYBOX, command: [httpd, -f, -p, "8080"]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: store}, spec: {selector: {app: store}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: store-empty}, spec: {selector: {app: none}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: far}, spec: {selector: {app: far}, ports: [{port: 80}]}}`

func TestTheNetworkIsJoinedCheckedDroppedAndRemoved(t *testing.T) {
	parallel(t)
	host := box.PrivateCluster(t, "host")
	r := newInstallRig(t, host, "networked")
	image := r.loadImageUnderTest()
	r.apply(networkToInstall + "\n---" + accountsToInstall)
	sh := r.shell()
	withNetwork := []string{"join", r.node, "--host-service", r.namespace + "/store*", "--inbound", "--host-api", r.namespace + "/listed"}

	printed := sh.do(append(withNetwork, "--remote-context=east", "--remote-namespace", r.remoteNamespace,
		"--image", image, "--replicas=1", "--enabled-plugins=")...)
	r.checkHas("join", printed, "the remote's owner, can reach the Services ["+r.namespace+"/store*]", "node networked is Ready")
	r.awaitCondition("NetworkReady", corev1.ConditionTrue)
	r.equal("the relays' images", r.remote.Kubectl(t, "get", "pods", "--namespace", r.remoteNamespace,
		"--selector=farnode.dev/kind=relay", "-o", "jsonpath={.items[*].spec.containers[0].image}"), image+" "+image)
	r.create("far", untilStopped, func(p *corev1.Pod) { p.Labels = map[string]string{"app": "far"} })
	r.awaitPhase("store", corev1.PodRunning)
	slice := r.awaitOwnSlices(1)[0]

	r.runNow("status and doctor show it", func(r *rig) { r.checkNetworkIsReported() })
	r.runNow("farnode writes only its own EndpointSlices", func(r *rig) { r.checkEndpointsPolicy(slice) })
	r.runNow("farnode acts only for the listed account", func(r *rig) { r.checkOnlyListedAccounts() })
	r.runNow("farnode keeps a log in its scratch space", func(r *rig) { r.checkALogOutlivesItsCopy("in-scratch") })

	// make test-versions leaves out the three rollouts that this takes.
	if !testing.Short() {
		r.checkTheNetworkIsTurnedOffAndOn(withNetwork)
	}
	sh.checkRefuses(`"networked": Pod `+r.namespace+"/far; wait", "leave", r.node)
	sh.do("leave", r.node, "--force")
	r.awaitOwnSlices(0)
	r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)
}

func (r *rig) checkTheNetworkIsTurnedOffAndOn(withNetwork []string) {
	sh := r.shell()
	r.makeLogClaim()
	sh.do("join", r.node, "--host-service=", "--inbound=false", "--host-api=", "--log-volume=pvc/logs")
	r.checkALogOutlivesItsCopy("on-volume")
	r.awaitOwnSlices(0)
	sandbox.Eventually(r, func() error {
		left := r.remote.Kubectl(r, "get", "pods,services", "--namespace", r.remoteNamespace, "-o", "name",
			"--selector=farnode.dev/kind in (relay, hostservice)")
		return wantThat(left == "", "the remote still has %s", left)
	})
	granted := r.kubectl("get", "clusterroles,validatingadmissionpolicies", "--selector=app.kubernetes.io/name=farnode", "-o", "yaml")
	r.equal("a rule or a policy for EndpointSlices is left", strings.Contains(granted, "endpointslices"), false)
	r.equal("status shows a network", strings.Contains(sh.do("status"), "NETWORK"), false)
	r.awaitPhase("far", corev1.PodRunning)

	sh.do(append(withNetwork, "--relay-image=sandbox.local/absent:1", "--timeout=0")...)
	sh.awaitFinding("network", "FAIL", "cannot pull its image")
	r.checkHas("status", sh.do("status"), "cannot pull its image")
	sandbox.Eventually(r, func() error {
		printed := sh.try("join", r.node, "--timeout=2s").Stdout
		return wantThat(strings.Contains(printed, "fix: give --relay-image"), "join does not say why it waits:\n%s", printed)
	})
	sh.do("join", r.node, "--relay-image=")
	r.awaitOwnSlices(1)
	r.awaitLogs(startsWithFirst, "on-volume")
}

// loadImageUnderTest puts farnode's image on both clusters. It is built from the Dockerfile, unless a binary was given to test.
func (r *rig) loadImageUnderTest() string {
	r.Helper()
	if os.Getenv("FARNODE_BIN") != "" {
		r.host.LoadRelayImage(r)
		r.remote.LoadRelayImage(r)
		return sandbox.RelayImage
	}
	r.host.LoadFarnodeImage(r, firstRelease)
	r.remote.LoadFarnodeImage(r, firstRelease)
	return sandbox.FarnodeImage + ":" + firstRelease
}

// awaitOwnSlices returns the names of the node's EndpointSlices.
func (r *rig) awaitOwnSlices(count int) (names []string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		names = strings.Fields(r.kubectl("get", "endpointslices", "--selector=farnode.dev/node="+r.node, "-o", "name"))
		return wantThat(len(names) == count, "the node has the EndpointSlices %q, want %d", names, count)
	})
	return names
}

func (r *rig) checkNetworkIsReported() {
	sh := r.shell()
	var report struct {
		Clusters []struct{ Network, Problem string }
	}
	r.must(json.Unmarshal([]byte(sh.do("status", "-o", "json")), &report))
	r.equal("the JSON of status", fmt.Sprint(report.Clusters), "[{True }]")
	r.checkHas("status", sh.do("status"), "NETWORK", r.namespace+"/listed")

	sh.awaitFinding("network", "ok", "2 of 2 relays are ready")
	sh.awaitFinding("network", "ok", "has a stand-in for")
	result := sh.try("doctor", r.node, "--probe", "--probe-namespace", r.namespace, "--probe-image", sandbox.BusyboxImage)
	r.checkHas("doctor", result.Stdout, "has a stand-in for "+r.namespace+"/store, "+r.namespace+"/store-empty",
		"ok    probe network   store."+r.namespace+":80 answers through the tunnel",
		"FAIL  probe network   the connection to store-empty."+r.namespace+":80 is reset",
		r.namespace+`/listed may read Secrets in "`+r.namespace+`"`, "kept in the leader's scratch space", "farnode has all that its settings need")
	r.checkHas("doctor's error", result.Stderr, " 1 of ")
	r.Log(result.Stdout)
}

// checkEndpointsPolicy tries, with farnode's own account, what its RBAC rules alone would allow.
func (r *rig) checkEndpointsPolicy(own string) {
	const refusal = "only the EndpointSlices of its own node"
	as := func(stdin string, args ...string) string {
		account := "--as=system:serviceaccount:farnode:farnode-" + r.node
		return r.host.TryKubectl(r, stdin, append(args, "--namespace", r.namespace, "--dry-run=server", account)...).Stderr
	}
	slice := func(name, labels string) string {
		// An older kubectl takes all that starts with a brace for JSON.
		return `---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, metadata: {name: ` + name + `, labels: {` + labels + `}}}`
	}
	const managed = "endpointslice.kubernetes.io/managed-by: farnode.dev, "
	ownLabels := managed + "farnode.dev/node: " + r.node
	create, replace := []string{"create", "--validate=false", "-f", "-"}, []string{"replace", "--validate=false", "-f", "-"}
	r.apply(slice("theirs", ""))

	r.equal("a create of its own", as(slice("new", ownLabels), create...), "")
	r.equal("a delete of its own", as("", "delete", own), "")
	r.checkHas("a create with no labels", as(slice("new", ""), create...), refusal)
	r.checkHas("a create for another node", as(slice("new", managed+"farnode.dev/node: other"), create...), refusal)
	r.checkHas("an update that takes another's", as(slice("theirs", ownLabels), replace...), refusal)
	r.checkHas("an update that gives its own away", as(slice(strings.Split(own, "/")[1], ""), replace...), refusal)
	r.checkHas("a delete of another's", as("", "delete", "endpointslice", "theirs"), refusal)
}
