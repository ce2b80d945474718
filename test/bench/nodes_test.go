//go:build bench

package bench

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

const nodeRounds = 10

// The single node has clusters of its own, so that both sides can take turns.
func TestTwentyNodes(t *testing.T) {
	single, many := playedRig(t, bothKinds...), playedRig(t, bothKinds...)
	alone := single.startFarnode(single.remoteAccount.Kubeconfig)
	many.removePolicies()
	var nodes []*sandbox.Farnode
	for range 20 {
		nodes = append(nodes, many.startRelease())
	}
	for _, f := range nodes {
		many.awaitServing(f)
	}
	many.awaitFence()

	inUse, bystander := nodes[0], nodes[1]
	// An API server reads its policies once a second, and a farnode starts its last watches after five.
	time.Sleep(7 * time.Second)
	for _, k := range bothKinds {
		many.profile(bystander, "bystander-"+k.String(), "profile?seconds=12")
		own, other := inUse.Usage().CPU, bystander.Usage().CPU
		compareHosts("nodes/"+k.String(), many.through(inUse, k), single.through(alone, k))
		t.Logf("CPU of the node in use: %s; of another: %s", inUse.Usage().CPU-own, bystander.Usage().CPU-other)
	}
}

// compareHosts has two routes take turns. Each round is a sample.
func compareHosts(measure string, many, single *route) {
	many.round()
	single.round()
	ofMany, ofSingle := many.admissionMillis(), single.admissionMillis()
	for range nodeRounds {
		many.ratio(measure, many.round(), single.round())
	}
	const trips = nodeRounds * tripsInARound
	many.Logf("for each trip, the host spent %.2f ms on admission policies, against %.2f ms",
		(many.admissionMillis()-ofMany)/trips, (single.admissionMillis()-ofSingle)/trips)
}

// startRelease installs a node with Helm and the chart's defaults. The host can run no pod, so a process takes their place and account.
func (r *rig) startRelease() *sandbox.Farnode {
	node := sandbox.UniqueName(r)
	helm := exec.CommandContext(r.ctx, box.Helm(r), "install", node, box.Chart(), "--kubeconfig", r.host.Kubeconfig, "--namespace", home,
		"--set=existingSecret=none,nodeSelector.nowhere=nowhere")
	helm.Env = append(helm.Environ(), "HOME="+r.TempDir())
	if out, err := helm.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", helm, err, out)
	}
	options := sandbox.FarnodeOptions{
		NodeName: node, HostKubeconfig: r.host.AsPod(r, home, "farnode-"+node, box.Address()).Kubeconfig, RemoteKubeconfig: r.remoteAccount.Kubeconfig,
	}
	if *profilesFlag != "" {
		options.Flags = []string{"--profiling"}
	}
	return box.StartFarnode(r, options)
}

// removePolicies deletes those that were installed, and leaves those that each farnode keeps.
func (r *rig) removePolicies() {
	installed := strings.Fields(r.host.Kubectl(r, "get", "validatingadmissionpolicybindings,validatingadmissionpolicies",
		"--selector=app.kubernetes.io/name=farnode", "-o", "name"))
	r.host.Kubectl(r, append([]string{"patch", "-p", `{"metadata":{"finalizers":null}}`}, installed...)...)
	r.host.Kubectl(r, append([]string{"delete"}, installed...)...)
}

var admissionSeconds = regexp.MustCompile(
	`(?m)^apiserver_admission_controller_admission_duration_seconds_sum\{name="ValidatingAdmissionPolicy".*\} (\S+)$`)

// admissionMillis returns how long the host has evaluated admission policies since it started.
func (r *rig) admissionMillis() (total float64) {
	metrics, err := r.host.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(r.ctx)
	r.must(err)
	for _, match := range admissionSeconds.FindAllSubmatch(metrics, -1) {
		seconds, err := strconv.ParseFloat(string(match[1]), 64)
		r.must(err)
		total += 1000 * seconds
	}
	return total
}
