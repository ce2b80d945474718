package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/farnode/farnode/test/sandbox"
)

// awaitRows runs farnode status until each pattern matches a part of what it prints, and returns that.
func (r *rig) awaitRows(args []string, patterns ...string) (printed string) {
	r.Helper()
	sh := r.shell()
	sandbox.Eventually(r, func() error {
		printed = sh.do(append([]string{"status"}, args...)...)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(printed) {
				return fmt.Errorf("no row is like %s:\n%s", pattern, printed)
			}
		}
		return nil
	})
	r.Log("\n" + printed)
	return printed
}

// awaitOwnRows is awaitRows for the rig's node and namespace.
func (r *rig) awaitOwnRows(patterns ...string) string {
	r.Helper()
	return r.awaitRows([]string{r.node, "-n", r.namespace}, patterns...)
}

// asTeam returns the flag for a user who has one of Kubernetes' own roles in the rig's namespace, which is also that of its context.
func (r *rig) asTeam(role string) string {
	r.Helper()
	user := r.host.ServiceAccount(r, r.namespace, sandbox.UniqueName(r))
	r.kubectl("create", "rolebinding", sandbox.UniqueName(r), "--clusterrole="+role, "--user="+user.Name)
	// A later binding is in force only once the earlier one is.
	r.host.Grant(r, user, r.namespace, sandbox.Rule("kubeflow.org", "tfjobs", "list"))
	file, err := clientcmd.LoadFromFile(user.Kubeconfig)
	r.must(err)
	file.Contexts[file.CurrentContext].Namespace = r.namespace
	r.must(clientcmd.WriteToFile(*file, user.Kubeconfig))
	return "--kubeconfig=" + user.Kubeconfig
}

func restartingAlways(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyAlways }

const playedRunning = `phase: Running, containerStatuses: [{name: main, ready: true, image: a, imageID: a, restartCount: 0, state: {running: {}}}]`

func TestStatusHidesNoTrouble(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	box.Cluster(t, "host").InstallCRDs(t, sandbox.TFJob, sandbox.RayJob)
	box.Cluster(t, "east").InstallCRDs(t, sandbox.TFJob, sandbox.RayJob)
	r := newRig(t, setup{plugins: "tensorflow,ray"})
	// Each part has a namespace of its own.
	part := func(name string, test func(*rig)) {
		r.run(name, func(r *rig) { test(routingIn(r, sandbox.Namespace(r, r.host))) })
	}

	part("a team sees its own work with view alone", checkStatusOfTeam)
	part("-n filters, and -A does not", func(r *rig) {
		other := routingIn(r, sandbox.Namespace(r, r.host))
		r.create("ours", "true", unschedulable)
		other.create("theirs", "true", unschedulable)
		r.equal("it lists another namespace", strings.Contains(r.awaitOwnRows(`Pod +ours `), "theirs"), false)
		r.awaitRows([]string{r.node, "-A", "-n", r.namespace}, `Pod +ours `, `Pod +theirs `)
		r.shell().checkRefuses("cannot be a namespace", "status", "-n", "a/b")
	})
	part("a crash loop", func(r *rig) {
		r.create("loops", `printf 'bad\033[2Jwords' > /dev/termination-log; exit 3`, restartingAlways)
		r.awaitOwnRows(`TROUBLED`, `Pod +loops +running .*: container main .*exited with code 3 .*restarts: \d+\): bad \[2Jwords`)
	})
	part("a pod that is not ready", func(r *rig) {
		r.create("unready", untilStopped, func(p *corev1.Pod) {
			probe := corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "echo no model; false"}}}
			p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: probe, PeriodSeconds: 5}
		})
		r.awaitOwnRows(`Pod +unready +running .*NotReady: container main .*no model`)
	})
	part("a pod on a dead node of the remote", func(r *rig) {
		r.create("stranded", "true", unschedulable)
		r.awaitCopy("stranded")
		parityPatchCopy(r, "stranded", `status: {conditions: [{type: Ready, status: "False"}], `+playedRunning+`}`, "status")
		r.awaitOwnRows(`Pod +stranded +running .*NodeNotReady: `)
	})
	part("a job has the trouble of its pod", func(r *rig) {
		r.playOperatorPod("trains", `{containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, exit 4]}]}`)
		r.playJob("trains", "Running")
		r.awaitOwnRows(`TFJob +trains +running .*: pod trains: container main .*exited with code 4`, `TFJob/trains +trains +running .*code 4`)
	})
	part("each pod's real node", func(r *rig) {
		r.create("placed", untilStopped)
		r.playOperatorPod("spread", `{containers: [{name: main, image: "$BUSYBOX", command: [sleep, "86400"]}], terminationGracePeriodSeconds: 0}`)
		r.awaitOwnRows(`Pod +placed +running +\w+ +\S+/placed +`+r.remote.Node+` +-`, `TFJob/spread +spread +running +`+r.remote.Node+` +-`)
		r.awaitRows([]string{r.node, "-n", r.namespace, "-o", "yaml"}, `(?s)remoteNode: `+r.remote.Node+`.*remoteNode: `+r.remote.Node)
	})
	part("a refused RayJob, also once its event has gone", func(r *rig) {
		r.apply(routingRayJob("split", "", routingSelected, "farnode.dev/cluster: other"))
		r.awaitEvent("split", "Refused", "")
		r.kubectl("delete", "events", "--all")
		r.awaitOwnRows(`RayJob +split +failed .*Refused: its parts select different clusters`)
	})
	part("a lost job", func(r *rig) {
		r.createJob("lost")
		routingKind{r, sandbox.TFJob}.awaitForwarded("lost")
		r.remoteKubectl("delete", "tfjob", "lost", "--wait=false")
		r.awaitEvent("lost", "Lost", "")
		r.kubectl("delete", "events", "--all")
		r.awaitOwnRows(`TFJob +lost +failed .*Lost: `)
	})
	part("work that no node takes", func(r *rig) {
		r.create("typo", "true", func(p *corev1.Pod) { p.Spec.NodeSelector["farnode.dev/cluster"] += "x" })
		r.awaitOwnRows(`no node takes:\n.*\n.*Pod +typo +waiting .*NoSuchNode: .*` + r.node + `x`)
	})
	part("a refused change", func(r *rig) {
		jobs := routingKind{r, sandbox.TFJob}
		r.createJob("edited")
		r.playJob("edited", "Running")
		r.awaitJob("edited", "Running")
		jobs.change("edited", "/spec/tfReplicaSpecs/Worker/template/spec/hostNetwork", "true")
		r.awaitOwnRows(`TFJob +edited +running .*ChangeRefused: .*hostNetwork`)
	})
	part("a gate, and a deletion that is held", func(r *rig) {
		r.create("gated", "true", func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}} })
		r.create("held", "true", unschedulable, func(p *corev1.Pod) { p.Finalizers = []string{"example.com/hold"} })
		r.awaitCopy("held")
		r.kubectl("delete", "pod", "held", "--wait=false")
		r.awaitOwnRows(`Pod +gated +waiting .*SchedulingGated: .*example.com/queue`, `Pod +held .*Terminating: .*example.com/hold`)
		r.kubectl("patch", "pod", "held", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	})
}

func checkStatusOfTeam(r *rig) {
	team := r.asTeam("view")
	r.create("keyless", "true", mountingSecret("absent"))
	r.create("local", "true", unschedulable, func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
	r.createJob("ours")
	r.playJob("ours", "Running")
	for _, args := range [][]string{{team}, {team, r.node}, {team, "-n", r.namespace}} {
		printed := r.awaitRows(args, `Pod +keyless +waiting +\w+ +`+r.node+` .*MissingReference: .*"absent"`, `TFJob +ours +running`,
			`YOU MAY NOT READ`, `\nnodes +- `, `\n[^\n]*pods[^\n]* +`+r.namespace+` `)
		r.equal("it shows a sum or a local pod", strings.Contains(printed, "USED") || strings.Contains(printed, " local "), false)
	}
	r.checkHas("JSON", r.shell().do("status", team, "-o", "json"), `"resource": "rayjobs.ray.io"`, `"reason": "MissingReference"`)
	r.shell().checkRefuses("name a namespace of yours with -n", "status", team, "-A")
	r.shell().checkRefuses(`in the namespace "kube-system"`, "status", team, "-n", "kube-system")

	name := sandbox.UniqueName(r)
	r.host.Kubectl(r, "create", "clusterrole", name, "--verb=list", "--resource=nodes")
	r.host.Kubectl(r, "create", "clusterrolebinding", name, "--clusterrole="+name, "--group=system:serviceaccounts:"+r.namespace)
	r.awaitRows([]string{team, r.node}, r.node+` +True +True +- +\?/\? +\?/\? +- +\? +\? `, `Pod +keyless +waiting`)
	var report struct{ Clusters []map[string]json.RawMessage }
	r.must(json.Unmarshal([]byte(r.shell().do("status", team, r.node, "-o", "json")), &report))
	r.equal("the sums in JSON", string(report.Clusters[0]["used"])+string(report.Clusters[0]["running"]), "")
}

func TestStatusTellsWhatIsUsedFullAndStale(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{config: "capacity: {" + gpuResource + ": 4}\n"})
	for _, name := range []string{"runs", "waits"} {
		r.create(name, "true", unschedulable, func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpuResource: resource.MustParse("2")}
		})
		r.awaitCopy(name)
	}
	parityPatchCopy(r, "runs", "status: {"+playedRunning+"}", "status")
	r.awaitPhase("runs", corev1.PodRunning)

	r.runNow("a pod that waits is not used", func(r *rig) {
		r.awaitOwnRows(gpuResource + `=2/0 +` + gpuResource + `=2,pods=1 +1 +1 `)
	})
	r.runNow("a full quota on pods, and on anything else", func(r *rig) {
		r.remoteKubectl("create", "quota", "small", "--hard=pods=2,count/resourcequotas=1,services.loadbalancers=0")
		r.awaitOwnRows(`pods=1/0 .*quota is full: count/resourcequotas 1 of 1 in \S+/small, pods 2 of 2 in \S+/small\n`)
	})
	r.runNow("a state is stale while the link is down", func(r *rig) {
		r.link.Refuse()
		r.awaitCondition("RemoteReachable", corev1.ConditionFalse)
		r.awaitOwnRows(`Pod +runs +running\? .*Stale: .*cannot reach its remote`)
	})
}
