package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/test/sandbox"
)

// No container runs here, and the tests play the provisioner and the resizer. real_volumes_test.go has a real provisioner.

const waitingClass = "provisioner: example.com/none, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true"

// playVolume makes a volume of 2Mi that is set aside for a claim. Nothing ever mounts it.
func (r *rig) playVolume(c *sandbox.Cluster, namespace, claim, class string) {
	r.Helper()
	r.applyClusterWide(c, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s-%[2]s}, spec: {storageClassName: %[3]s,
  capacity: {storage: 2Mi}, accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: none},
  claimRef: {namespace: %[1]s, name: %[2]s}}}`, namespace, claim, class))
	// The volume controller looks at a claim again when that changes, and otherwise only every 15 s.
	sandbox.Eventually(r, func() error {
		touch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": "%d"}}}`, time.Now().UnixNano())
		touched, err := c.Client.CoreV1().PersistentVolumeClaims(namespace).Patch(r.Context(), claim, types.MergePatchType, touch, metav1.PatchOptions{})
		if err != nil {
			return err
		}
		return wantThat(touched.Status.Phase == corev1.ClaimBound, "claim %s is %s", claim, touched.Status.Phase)
	})
}

func (r *rig) awaitClaimSize(name, size string) {
	r.Helper()
	parityAwait(r, "claim "+name, "Bound "+size, func() (any, error) {
		claim, err := r.hostClaim(name)
		return fmt.Sprint(claim.Status.Phase, " ", claim.Status.Capacity.Storage()), err
	})
}

func claimNamesOf(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

func jobWithClaim(name, selector, claim string) string {
	return `{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: ` + name + `}, spec: {tfReplicaSpecs: {Worker: {template: {spec: {
  nodeSelector: {` + selector + `}, containers: [{name: tensorflow, image: none}],
  volumes: [{name: v, persistentVolumeClaim: {claimName: ` + claim + `}}]}}}}}}`
}

func (r *rig) awaitJobWithTwin(job, claim string) {
	r.Helper()
	parityAwait(r, "the copy of "+job, ".*claimName:"+r.awaitClaimTwin(claim).Name+".*", func() (any, error) {
		copied, err := r.remoteJob(job)
		if err != nil {
			return nil, err
		}
		return copied.Object["spec"], nil
	})
}

func TestAClaimGetsATwinThatOnlyItsDeletionRemoves(t *testing.T) {
	parallel(t)
	r := playedRig(t, withVolumes(t, setup{otherRights: true}))
	class := "storageClassName: " + r.createClass(r.host, "disk", waitingClass)
	own := "storageClassName: " + r.createClass(r.host, "own", "provisioner: farnode.dev/remote, reclaimPolicy: Retain")
	immediate := "storageClassName: " + r.createClass(r.host, "immediate", "provisioner: example.com/none")
	remoteClass := r.createClass(r.remote, "mapped", "provisioner: example.com/none")
	var twin *corev1.PersistentVolumeClaim

	r.runSteps(
		step{"a pod waits for its claim, which gets a twin unless it is mapped", func(r *rig) {
			r.create("first", "true", unschedulable, usingClaims("data", "mapped"))
			r.awaitWaiting("first", "MissingReference", `"data" does not exist on the host`)
			r.createClaim("data", class)
			copied := r.awaitCopy("first")
			twin = r.awaitClaimTwin("data")
			r.equal("the copy's claims", claimNamesOf(copied), []string{twin.Name, "theirs"})
			r.equal("the twin's class and owners", fmt.Sprint(*twin.Spec.StorageClassName, twin.OwnerReferences), remoteClass+"[]")
			r.awaitTwinCondition("data", "TwinReady", "False Pending")
			r.deletePods("first")
		}},
		step{"a job's claims get twins, and so does one that an edit adds", func(r *rig) {
			for _, claim := range []string{"kept", "added"} {
				r.createClaim(claim, own)
				r.apply(jobWithClaim("job", "farnode.dev/cluster: $NODE", claim))
				r.awaitJobWithTwin("job", claim)
			}
			r.equal("an own class leads to the remote's default", r.awaitClaimTwin("kept").Spec.StorageClassName == nil, true)
			r.kubectl("delete", "tfjob", "job")
			awaitGone(r, r.remoteJob, "job")
		}},
	)
	if t.Failed() {
		return
	}
	r.playVolume(r.remote, r.remoteNamespace, twin.Name, remoteClass)
	r.runSteps(
		step{"the host claim shows its twin, and follows a resize", func(r *rig) { r.checkResize(twin.Name, remoteClass) }},
		step{"the host keeps its own pods away", func(r *rig) {
			r.create("local", "true", usingClaims("data"), func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
			if r.host.Node != "" {
				r.awaitEvent("local", "FailedScheduling", "node affinity")
			}
			r.equal("the host's volumes", r.volumesOf(r.host, r.namespace), "added=placeholder data=placeholder kept=placeholder")
			r.deletePods("local")
		}},
		step{"a claim that is the host's is refused", func(r *rig) { r.checkHostClaimsAreRefused(class, immediate) }},
		step{"farnode writes only its own volumes", func(r *rig) { r.checkVolumesPolicy() }},
		step{"a twin that has gone is not made again unasked", func(r *rig) { r.checkLostTwin("added") }},
		step{"a waiting copy does not keep the twin of an earlier claim", func(r *rig) { r.checkGatedCopyIsMadeAgain(own) }},
		step{"a job does not resume with the twin of an earlier claim", func(r *rig) { r.checkResumeIsHeld(class) }},
	)
	if !t.Failed() {
		r.checkTwinsOutliveLeave(twin, class)
	}
}

func (r *rig) checkResize(twin, remoteClass string) {
	r.awaitTwinCondition("data", "TwinReady", "True Bound .*"+twin)
	r.awaitClaimSize("data", "2Mi")
	r.kubectl("patch", "pvc", "data", "-p", `{"spec": {"resources": {"requests": {"storage": "5Mi"}}}}`)
	r.awaitTwinCondition("data", "ControllerResizeError", "True .*must support resize")
	r.remote.Kubectl(r, "patch", "storageclass", remoteClass, "-p", `{"allowVolumeExpansion": true}`)
	parityAwait(r, "the twin's request", "5Mi", func() (any, error) {
		claim, err := r.remoteClaim(twin)
		return claim.Spec.Resources.Requests.Storage(), err
	})
	r.remoteKubectl("patch", "pvc", twin, "--subresource=status", "-p", `{"status": {"capacity": {"storage": "6Mi"}}}`)
	r.awaitClaimSize("data", "6Mi")
	r.awaitTwinCondition("data", "ControllerResizeError", "none")
}

func (r *rig) checkHostClaimsAreRefused(class, immediate string) {
	r.createClaim("bound", class)
	r.playVolume(r.host, r.namespace, "bound", r.namespace+"-disk")
	r.createClaim("immediate", immediate)
	r.createClaim("selector", class+", selector: {matchLabels: {a: b}}")
	r.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: selected, annotations: {volume.kubernetes.io/selected-node: real}},
  spec: {resources: {requests: {storage: 1Mi}}, accessModes: [ReadWriteOnce], ` + class + `}}`)
	r.createClaim("free", class)
	refusals := map[string]string{
		"bound": "the host's volume", "immediate": "on the host at once", "selector": "its selector", "selected": `on node "real"`,
	}
	for claim := range refusals {
		r.create(claim, "true", unschedulable, usingClaims("free", claim))
	}
	for claim, words := range refusals {
		parityAwaitRefusal(r, claim, words)
	}
	free, err := r.hostClaim("free")
	r.must(err)
	r.equal("the volume of a claim that only refused pods name", free.Spec.VolumeName, "")
}

func (r *rig) checkVolumesPolicy() {
	as := func(stdin string, args ...string) string {
		return r.host.TryKubectl(r, stdin, append(args, "--namespace", r.namespace, "--dry-run=server", "--as="+r.hostUser.Name)...).Stderr
	}
	volume := func(source string) string {
		return "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: " + r.node + "}, " +
			"spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], " + source + "}}"
	}
	create := []string{"create", "--validate=false", "-f", "-"}
	placeholder := func(node string) string {
		return volume("csi: {driver: remote.farnode.dev, volumeHandle: " + node + "/a/b}")
	}
	r.checkHas("a real volume", as(volume("hostPath: {path: /none}"), create...), "only the placeholder volumes of its own node")
	r.checkHas("another node's", as(placeholder("other"), create...), "only the placeholder volumes of its own node")
	r.checkHas("one for any claim", as(placeholder(r.node), create...), "only for the one claim")
	r.checkHas("another's volume", as("", "patch", "pvc", "free", "-p", `{"spec": {"volumeName": "other"}}`), "only give its own volume")
	r.checkHas("a resize", as("", "patch", "pvc", "data", "-p", `{"spec": {"resources": {"requests": {"storage": "9Mi"}}}}`), "only give its own")
	r.checkHas("a finalizer", as("", "patch", "pvc", "data", "-p", `{"metadata": {"finalizers": null}}`), "only its own annotation")
	_, err := r.hostUser.Client.CoreV1().PersistentVolumeClaims(r.namespace).Patch(r.Context(), "free", types.MergePatchType,
		[]byte(`{"status": {"phase": "Lost"}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
	r.checkHas("a status", fmt.Sprint(err), "status only of a claim")
}

func (r *rig) checkLostTwin(claim string) {
	lost := r.awaitClaimTwin(claim)
	r.remoteKubectl("delete", "pvc", lost.Name)
	r.awaitTwinCondition(claim, "TwinReady", "False Lost .*has gone")
	r.create("again", "true", unschedulable, usingClaims(claim))
	waiting := r.awaitWaiting("again", "VolumeLost", "makes no empty one")
	awaitGone(r, r.remoteClaim, lost.Name)
	r.awaitSeries(`farnode_volumes{state="Lost"} 1`, `farnode_volumes{state="Bound"} 1`)
	r.checkHas("status", parityWords(r.shell().do("status", r.node)), r.remoteNamespace+"/"+lost.Name+" 1Mi Lost")
	r.shell().awaitFinding("volumes", "FAIL", r.namespace+"/"+claim, "--provision-volumes", "--enabled-plugins=",
		"--remote-namespace", r.remoteNamespace, "--remote-kubeconfig", r.options.RemoteKubeconfig)

	_, wayOut, _ := strings.Cut(waiting.Status.Message, "with: kubectl ")
	r.kubectl(strings.Fields(wayOut)...)
	r.equal("the copy's claims", claimNamesOf(r.awaitCopy("again")), []string{r.awaitClaimTwin(claim).Name})
	r.deletePods("again")
}

// checkGatedCopyIsMadeAgain has the remote refuse the twin of a first claim for now. The pod's copy exists by then.
func (r *rig) checkGatedCopyIsMadeAgain(class string) {
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "create" && e.Object.Resource == "persistentvolumeclaims" {
			e.Answer(http.StatusServiceUnavailable)
		}
	})
	r.createClaim("remade", class)
	r.create("remade", "true", unschedulable, usingClaims("remade"))
	r.awaitWaiting("remade", "RemoteError", "creating persistentvolumeclaims")
	r.kubectl("delete", "pvc", "remade", "--wait=false")
	r.kubectl("patch", "pvc", "remade", "-p", `{"metadata": {"finalizers": null}}`)
	r.awaitWaiting("remade", "MissingReference", "does not exist")
	r.link.Hook(nil)
	r.createClaim("remade", class)
	r.equal("the copy's claims", claimNamesOf(r.awaitCopy("remade")), []string{r.awaitClaimTwin("remade").Name})
	r.deletePods("remade")
}

func (r *rig) checkResumeIsHeld(class string) {
	r.createClaim("paused", class)
	r.apply(strings.Replace(jobWithClaim("paused", "farnode.dev/cluster: $NODE", "paused"), "spec: {", "spec: {runPolicy: {suspend: true}, ", 1))
	r.awaitJobWithTwin("paused", "paused")
	earlier := r.awaitClaimTwin("paused")
	r.kubectl("delete", "pvc", "paused")
	awaitGone(r, r.remoteClaim, earlier.Name)
	r.createClaim("paused", class)
	r.kubectl("patch", "tfjob", "paused", "--type=merge", "-p", `{"spec": {"runPolicy": {"suspend": false}}}`)
	r.awaitEvent("paused", "VolumeElsewhere", "has been made again")
	r.checkHas("the copy", r.remoteKubectl("get", "tfjobs", "-o", "jsonpath={.items[*].spec.runPolicy.suspend}"), "true")
	r.kubectl("delete", "tfjob", "paused")
}

// checkTwinsOutliveLeave is no step, since a farnode ends with the test that started it.
func (r *rig) checkTwinsOutliveLeave(twin *corev1.PersistentVolumeClaim, class string) {
	kept := r.awaitClaimTwin("kept")
	keptClaim, err := r.hostClaim("kept")
	r.must(err)
	r.farnode.Stop()
	printed := r.shell().do("leave", r.node, "--remote-namespace", r.remoteNamespace, "--remote-kubeconfig", r.options.RemoteKubeconfig)
	r.checkHas("leave", printed, "kept the claim "+r.remoteNamespace+"/"+twin.Name+" (6Mi), the twin of the host's claim "+r.namespace+"/data")
	// Nothing holds a claim while no farnode runs.
	r.kubectl("delete", "pvc", "kept")

	r.farnode.Restart()
	r.create("rejoined", "true", unschedulable, usingClaims("data"))
	r.equal("the copy's claims", claimNamesOf(r.awaitCopy("rejoined")), []string{twin.Name})
	r.equal("the twin", r.awaitClaimTwin("data").UID, twin.UID)
	r.deletePods("rejoined")

	r.farnode.Stop()
	r.kubectl("delete", "pvc", "data")
	r.createClaim("data", class)
	r.create("new", "true", unschedulable, usingClaims("data"))
	r.farnode.Restart()
	r.awaitCopy("new")
	r.equal("a new claim has the twin of the old", r.awaitClaimTwin("data").Name == twin.Name, false)
	awaitGone(r, r.remoteClaim, twin.Name)
	parityAwait(r, "the host's volumes", "added=placeholder (bound=disk )?data=placeholder kept=placeholder remade=placeholder", func() (any, error) {
		return r.volumesOf(r.host, r.namespace), nil
	})
	retained, err := r.remoteClaim(kept.Name)
	r.must(err)
	r.equal("the twin of a class that retains is being deleted", retained.DeletionTimestamp != nil, false)
	r.checkRetainedTwinIsPassedOn(retained.Name, keptClaim.Spec)
}

// checkRetainedTwinIsPassedOn does what the docs say. The new claim has a name that is mapped, which its twin must win over.
func (r *rig) checkRetainedTwinIsPassedOn(twin string, was corev1.PersistentVolumeClaimSpec) {
	r.kubectl("patch", "pv", was.VolumeName, "-p",
		`{"spec": {"claimRef": {"namespace": "`+r.namespace+`", "name": "mapped", "uid": null, "resourceVersion": null}}}`)
	r.createClaim("mapped", "storageClassName: "+*was.StorageClassName+", volumeName: "+was.VolumeName)
	r.awaitTwinCondition("mapped", "TwinReady", "False Pending .*"+twin)
	r.create("heir", "true", unschedulable, usingClaims("mapped"))
	r.equal("the copy's claims", claimNamesOf(r.awaitCopy("heir")), []string{twin})
}

func TestAPoolsWorkGoesToTheMemberThatHasItsData(t *testing.T) {
	parallel(t)
	member := withVolumes(t, setup{plugins: "tensorflow", flags: []string{"--hand-back-after=1s"}})
	members := newPool(t, member, member)
	r := members[0]
	class := "storageClassName: " + r.createClass(r.host, "disk", waitingClass)
	r.createClaim("shared", class+", accessModes: [ReadWriteMany]")
	pods := []string{"a", "b", "c", "d"}
	for _, name := range pods {
		r.createClaim(name, class)
	}
	for _, name := range pods {
		r.create(name, "true", unschedulable, r.inPool, usingClaims(name, "shared"))
	}
	var holder, other *rig
	sandbox.Eventually(t, func() error {
		claim, err := r.hostClaim("shared")
		if holder, other = members[0], members[1]; strings.Contains(claim.Spec.VolumeName, other.node) {
			holder, other = other, holder
		}
		return cmp.Or(err, wantThat(claim.Spec.VolumeName != "", "no member has taken the shared claim"))
	})
	copies := map[string]types.UID{}
	for _, name := range pods {
		copies[name] = holder.awaitCopy(name).UID
		holder.awaitClaimTwin(name)
	}
	other.awaitOnRemote("persistentvolumeclaims,pods", "")

	r.apply(jobWithClaim("job", "farnode.dev/pool: "+r.namespace, "a"))
	holder.awaitJobWithTwin("job", "a")
	r.createClaim("theirs", class)
	other.create("theirs", "true", unschedulable, usingClaims("theirs"))
	other.awaitCopy("theirs")
	other.create("wrong", "true", unschedulable, usingClaims("shared"))
	r.create("split", "true", unschedulable, r.inPool, usingClaims("shared", "theirs"))
	r.awaitWaiting("wrong", "VolumeElsewhere", fmt.Sprintf(`"shared" has its data on remote %q`, holder.node))
	r.awaitWaiting("split", "NoMember", `"shared" has its data on`, `"theirs" has its data on`)
	// The other member has room, and no copy finds a node.
	sandbox.Consistently(t, 1500*time.Millisecond, func() error {
		for name, uid := range copies {
			if copied, err := holder.remotePod(name); err != nil || copied.UID != uid {
				return cmp.Or(err, fmt.Errorf("%s has been handed back", name))
			}
		}
		return nil
	})

	holder.cordon()
	r.awaitWaiting("a", "NoMember", other.node+" says:", "has its data on")
	// A pod that could also run on a real node is bound at once, and so must not be by the wrong member.
	r.create("either", "true", unschedulable, usingClaims("shared"), r.inPoolOrOnHost)
	r.awaitEvent("either", "VolumeElsewhere", holder.node)
	r.kubectl("uncordon", holder.node)
	holder.awaitCopy("either")
	sandbox.Eventually(t, func() error { return wantThat(holder.awaitCopy("a").UID != copies["a"], "a still has its first copy") })
	other.awaitOnRemote("persistentvolumeclaims", `theirs-fn\w+`)
	r.checkPodsBoundAtOnceLandTogether(class)
}

func (r *rig) inPoolOrOnHost(p *corev1.Pod) {
	p.Spec.NodeSelector = nil
	r.must(yaml.Unmarshal([]byte(`{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: farnode.dev/pool, operator: In, values: [`+r.namespace+`]}]},
  {matchExpressions: [{key: farnode.dev/cluster, operator: DoesNotExist}]}]}}}`), &p.Spec.Affinity))
}

// checkPodsBoundAtOnceLandTogether has both members free to bind each pod.
func (r *rig) checkPodsBoundAtOnceLandTogether(class string) {
	r.createClaim("common", class+", accessModes: [ReadWriteMany]")
	pods := []string{"p", "q", "r", "s", "t", "u"}
	for _, name := range pods {
		r.create(name, "true", unschedulable, usingClaims("common"), r.inPoolOrOnHost)
	}
	for _, name := range pods {
		pod := r.awaitPod(name, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" })
		claim, err := r.hostClaim("common")
		r.must(err)
		r.equal("the claim's volume once "+name+" is bound", claim.Spec.VolumeName, "farnode-"+pod.Spec.NodeName+"-"+string(claim.UID))
	}
}
