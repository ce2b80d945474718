package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// oldConfig is as the old release read it. It must not follow later changes of the format.
const oldConfig = `outageGrace: 2h
nodeLabels: {example.com/tier: borrowed}
overlays:
- name: stamp
  target: {podSpecs: true}
  patch: {tolerations: [{key: example.com/ml, operator: Exists}]}
`

// untilTold is a script that exits 7, with a message, once the file /tmp/go is there.
const untilTold = "trap 'exit 0' TERM; until [ -e /tmp/go ]; do sleep 0.3; done; printf saved >/dev/termination-log; exit 7"

// upgrade is what the steps of the test share. Each workload is named for what it does during the upgrade.
type upgrade struct {
	options sandbox.FarnodeOptions
	// identities are what identify returned under the old release.
	identities map[string]string
}

func TestAnUpgradeKeepsTheJobsThatAnOldReleaseStarted(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	old, u := box.OldRelease(t), &upgrade{}
	r := playedRig(t, setup{config: oldConfig, before: func(r *rig, options *sandbox.FarnodeOptions) {
		r.hostUser = old.HostAccount(r, r.host, r.namespace, r.node, "tensorflow")
		r.remoteUser = old.RemoteAccount(r, r.remote, r.remoteNamespace)
		options.HostKubeconfig, options.RemoteKubeconfig = r.hostUser.Kubeconfig, r.remoteUser.Kubeconfig
		u.options = *options
		options.Binary = old.Binary
	}})
	r.runSteps(step{"the old release starts them", u.start}, step{"some end or are deleted while no farnode runs", u.interrupt})
	if t.Failed() {
		return
	}
	r.farnode = box.StartFarnode(t, u.options)
	r.runSteps(
		step{"what happened meanwhile is caught up with", u.catchUp},
		step{"what waited starts", u.startWaiting},
		step{"edits, a suspension and a resumption arrive", u.edit},
		step{"the anchor is deleted", u.deleteAnchor},
		step{"nothing was made again, restarted or refused", u.checkAdopted},
		step{"results come back", u.finish},
		step{"nothing is left", u.checkNothingIsLeft},
	)
}

// wideContainer returns the fields of a container that the old release forwarded unasked, and that now need the config's consent.
func wideContainer() string {
	return fmt.Sprintf("ports: [{containerPort: 8000, hostPort: %d}], securityContext: {capabilities: {add: [NET_ADMIN]}}", sandbox.FreePort())
}

func upgradeJob(name string, suspend bool, container string) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: %s}, spec: {runPolicy: {suspend: %t},
  tfReplicaSpecs: {Worker: {replicas: 1, template: {spec: {nodeSelector: {farnode.dev/cluster: $NODE},
    containers: [{name: tensorflow, image: "$BUSYBOX", %s}]}}}}}}`, name, suspend, container)
}

func upgradeSecret(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {KEY: %s}}", name, value)
}

func wholeSecretAsEnv(name string) string { return "envFrom: [{secretRef: {name: " + name + "}}]" }

func (u *upgrade) start(r *rig) {
	r.apply(upgradeSecret("key", "first") + "\n---\n" + serviceManifest("web", "", "app: web"))
	parityPod{
		script: "echo $KEY; " + untilTold, metadata: "labels: {app: web, dropped: later}", main: wholeSecretAsEnv("key") + ", " + wideContainer(),
	}.create(r, "runs")
	r.create("ends", untilTold)
	r.create("deleted", untilStopped)
	parityPod{script: "echo $KEY", main: wholeSecretAsEnv("late")}.create(r, "waits")
	r.apply(strings.Join([]string{
		upgradeJob("runs", false, wholeSecretAsEnv("key")+", "+wideContainer()), upgradeJob("suspended", true, wideContainer()),
		upgradeJob("ends", false, ""), upgradeJob("deleted", false, ""), upgradeJob("waits", false, wholeSecretAsEnv("late")),
	}, "\n---\n"))

	jobs := routingKind{r, sandbox.TFJob}
	for name, state := range map[string]string{"runs": "Running", "suspended": "Suspended", "ends": "Running", "deleted": "Running"} {
		r.playJob(name, state)
		r.awaitJob(name, state)
	}
	jobs.awaitShadowOf(r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: worker,
  ownerReferences: [{apiVersion: kubeflow.org/v1, kind: TFJob, name: runs, uid: %s, controller: true}]},
  spec: {schedulerName: nobody, containers: [{name: main, image: none}]}}`, jobs.awaitForwarded("runs").GetUID()))[0])
	jobs.awaitStatus("waits", `"reason":"MissingReference"`)
	r.awaitPod("waits", func(p *corev1.Pod) bool { return p.Status.Reason == "MissingReference" })
	for _, name := range []string{"runs", "ends", "deleted"} {
		r.awaitPhase(name, corev1.PodRunning)
	}
	awaitCopiedService(r, "web", "web", checkServiceApp)
	u.identities = identify(r)
}

// identify returns the UID of each object that must outlast the upgrade, and the ID of the container that must.
func identify(r *rig) map[string]string {
	r.Helper()
	onRemote := func(object, path string) string {
		return r.remoteKubectl("get", object, "-o", "jsonpath={"+path+"}")
	}
	identities := map[string]string{
		"the shadow":    r.kubectl("get", "pod/worker", "-o", "jsonpath={.metadata.uid}"),
		"the container": onRemote("pod/runs", ".status.containerStatuses[0].containerID"),
	}
	secret := "secret/" + onRemote("pod/runs", ".spec.containers[0].envFrom[0].secretRef.name")
	for _, object := range []string{"pod/runs", "pod/worker", "tfjob/runs", "tfjob/suspended", "service/web", secret} {
		identities[object] = onRemote(object, ".metadata.uid")
	}
	return identities
}

// tellCopy lets the copy of an untilTold pod end. The container may do so before touch is seen to, so the exit code says nothing.
func tellCopy(r *rig, name string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		told := r.remote.TryKubectl(r, "", "exec", "--namespace", r.remoteNamespace, name, "--", "touch", "/tmp/go")
		copied, err := r.remotePod(name)
		if err != nil {
			return err
		}
		return wantThat(copied.Status.Phase == corev1.PodFailed, "the copy of %s is %s: %s", name, copied.Status.Phase, told.Stderr)
	})
}

func awaitToldEnd(r *rig, name string) {
	r.Helper()
	status := r.awaitPhase(name, corev1.PodFailed).Status
	end := status.ContainerStatuses[0].State.Terminated
	r.equal("the end of "+name, []any{status.Reason, end.ExitCode, end.Message}, []any{"", 7, "saved"})
}

func (u *upgrade) interrupt(r *rig) {
	r.equal("the exit code of the old release", r.farnode.Stop(), 0)
	tellCopy(r, "ends")
	r.playJob("ends", "Succeeded")
	// As a TTL would. Only the old release's finalizer holds these results now.
	r.remoteKubectl("delete", "pod/ends", "tfjob/ends", "--wait=false")
	r.kubectl("delete", "pod/deleted", "tfjob/deleted", "--wait=false")
}

func (u *upgrade) catchUp(r *rig) {
	awaitToldEnd(r, "ends")
	r.awaitJob("ends", "Succeeded")
	for _, name := range []string{"ends", "deleted"} {
		awaitGone(r, r.remotePod, name)
		awaitGone(r, r.remoteJob, name)
	}
	awaitGone(r, r.hostPod, "deleted")
}

func (u *upgrade) startWaiting(r *rig) {
	// The old ClusterRole hides the host's NetworkPolicies, so nothing new starts until it has the rules of the changelog's upgrade step.
	r.awaitPod("waits", func(p *corev1.Pod) bool { return p.Status.Reason == "NoNetworkPolicy" })
	r.awaitEvent("runs", "NoNetworkPolicy", "it runs on, but farnode may not read the host's NetworkPolicies")
	r.host.GrantClusterWide(r, r.hostUser, sandbox.Rule("networking.k8s.io", "networkpolicies", "list watch"))
	r.apply(upgradeSecret("late", "arrived"))
	r.awaitPhase("waits", corev1.PodSucceeded)
	parityAwaitOutput(r, "waits", "arrived")
	r.playJob("waits", "Succeeded")
	r.awaitJob("waits", "Succeeded")
}

func (u *upgrade) edit(r *rig) {
	// To drop a label, the new release must read what the old one noted as sent.
	parityPatch(r, "runs", "metadata: {labels: {dropped: null, added: now}}")
	parityAwaitCopy(r, "runs", "[ now]", func(p *corev1.Pod) any { return []string{p.Labels["dropped"], p.Labels["added"]} })

	jobs := routingKind{r, sandbox.TFJob}
	jobs.change("runs", "/spec/tfReplicaSpecs/Worker/replicas", "2")
	jobs.await(jobs.copyOf, "runs", "spec.tfReplicaSpecs.Worker.replicas", "^2$")
	jobs.change("runs", "/spec/runPolicy/suspend", "true")
	jobs.await(jobs.copyOf, "runs", "spec.runPolicy.suspend", "true")
	jobs.change("suspended", "/spec/runPolicy/suspend", "false")
	jobs.await(jobs.copyOf, "suspended", "spec.runPolicy.suspend", "false")

	r.apply(upgradeSecret("key", "second") + "\n---\n" + serviceManifest("web", "", "app: web, added: now"))
	awaitCopiedService(r, "web", "now", func(s *corev1.Service) any { return s.Spec.Selector["added"] })
	name := r.awaitCopy("runs").Spec.Containers[0].EnvFrom[0].SecretRef.Name
	parityAwait(r, "the copy of the Secret", "second", func() (any, error) {
		secret, err := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return string(secret.Data["KEY"]), nil
	})
}

// deleteAnchor shows that a pod is safe from the garbage collector, though the old release gave it no other owner.
func (u *upgrade) deleteAnchor(r *rig) {
	parityAwaitCopy(r, "runs", "2", func(p *corev1.Pod) any { return len(p.OwnerReferences) })
	old := metav1.GetControllerOf(r.awaitCopy("runs"))
	r.remoteKubectl("delete", "configmap", old.Name)
	parityAwaitCopy(r, "runs", "true", func(p *corev1.Pod) any {
		now := metav1.GetControllerOf(p)
		return now != nil && now.UID != old.UID
	})
}

func (u *upgrade) checkAdopted(r *rig) {
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		r.must(err)
		stale := []string{node.Labels[corev1.LabelOSStable], node.Labels["beta.kubernetes.io/os"], node.Labels[corev1.LabelHostname]}
		return wantThat(strings.Join(stale, "") == "" && node.Status.Allocatable.Pods().IsZero(), "the Node still draws the host's pods: %v", node)
	})
	now := identify(r)
	for _, object := range slices.Sorted(maps.Keys(u.identities)) {
		r.equal("the identity of "+object, now[object], u.identities[object])
	}
	// A pod and a job have each of these names, but for the last.
	for name, want := range map[string]int{"runs": 2, "ends": 2, "deleted": 2, "waits": 2, "suspended": 1} {
		r.equal("the copies named "+name, r.creations(name), want)
	}
	r.equal("whether the running copy is being deleted", r.awaitCopy("runs").DeletionTimestamp != nil, false)
	r.awaitPod("runs", isPodReady)
	parityAwaitOutput(r, "runs", "first")
	events, err := r.host.Client.CoreV1().Events(r.namespace).List(r.Context(), metav1.ListOptions{})
	r.must(err)
	for _, event := range events.Items {
		if slices.Contains([]string{"Refused", "ChangeRefused", "Lost"}, event.Reason) {
			r.Errorf("%s %s has the event %s: %s", event.InvolvedObject.Kind, event.InvolvedObject.Name, event.Reason, event.Message)
		}
	}
}

func (u *upgrade) finish(r *rig) {
	tellCopy(r, "runs")
	awaitToldEnd(r, "runs")
	for name, state := range map[string]string{"runs": "Succeeded", "suspended": "Failed"} {
		r.playJob(name, state)
		r.awaitJob(name, state)
	}
}

func (u *upgrade) checkNothingIsLeft(r *rig) {
	r.kubectl("delete", "pod/runs", "pod/ends", "pod/waits", "service/web", "--wait=false")
	r.kubectl("delete", "tfjobs", "--all", "--wait=false")
	sandbox.Eventually(r, func() error {
		left := r.kubectl("get", "pods,tfjobs", "-o", "name") + r.remoteKubectl("get", "pods,tfjobs,secrets,services", "-o", "name")
		return wantThat(left == "", "these are left:\n%s", left)
	})
}
