package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// fencedMember has the account that the fence of the host namespace holds to its node. No pod's token is there to approve a certificate.
func fencedMember(config string) setup {
	return setup{config: "handBackAfter: 1h\n" + config, flags: []string{"--tls-self-signed"}, otherRights: true,
		before: func(r *rig, options *sandbox.FarnodeOptions) {
			r.hostUser = r.host.ServiceAccount(r, r.namespace, "farnode-"+r.node)
			r.host.GrantClusterWide(r, r.hostUser, box.HostRules(r, r.node, "")...)
			options.HostKubeconfig = r.hostUser.Kubeconfig
		}}
}

// outsideFlags tell doctor and leave about a farnode that runs outside the host, with an account of the host namespace.
func (r *rig) outsideFlags() []string {
	return []string{"--namespace", r.namespace, "--remote-namespace", r.remoteNamespace, "--remote-kubeconfig", r.options.RemoteKubeconfig}
}

// awaitPatchAnswer sends a merge patch for a pod as a dry run, until the answer has some words.
func (r *rig) awaitPatchAnswer(user *sandbox.User, pod, patch, words string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		_, err := user.Client.CoreV1().Pods(r.namespace).
			Patch(r.Context(), pod, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return wantThat(strings.Contains(fmt.Sprint(err), words), "%s gets the answer %v to %s, want %q", user.Name, err, patch, words)
	})
}

func recordPatchOf(pod *corev1.Pod, fields string) string {
	return fmt.Sprintf(`{"metadata": {"annotations": {"farnode.dev/record": %q}}}`, fmt.Sprintf(`{"uid":%q,%s}`, pod.UID, fields))
}

func (r *rig) bindOn(c *sandbox.Cluster, namespace, pod, node string) {
	r.Helper()
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Name: node}}
	r.must(c.Client.CoreV1().Pods(namespace).Bind(r.Context(), binding, metav1.CreateOptions{}))
}

func TestAPoolWorksUnderTheShippedPoliciesUntilAMemberLeaves(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	members := newPool(t, fencedMember("nodeLabels: {example.com/site: going}"), fencedMember("nodeLabels: {example.com/site: staying}"))
	going, staying := members[0], members[1]
	going.applyAccountPolicies(going.namespace)
	going.applyShippedPolicy("record")
	tenant := going.host.ServiceAccount(t, going.namespace, "tenant", sandbox.Rule("", "pods", "patch"))
	leave := append([]string{"leave", going.node}, going.outsideFlags()...)
	const label, forged = `{"metadata": {"labels": {"a": "b"}}}`, "only farnode may write"
	// claimAll has the member that is going claim pods that the other could run too. No scheduler places their copies.
	claimAll := func(r *rig, names ...string) {
		r.Helper()
		staying.as(r).cordon()
		for _, name := range names {
			r.create(name, untilStopped, unschedulable, r.inPool)
		}
		for _, name := range names {
			r.awaitCopy(name)
			r.awaitWaiting(name, "Unschedulable", r.node)
		}
		r.kubectl("uncordon", staying.node)
	}

	going.runSteps(
		step{"the policies are in force", func(r *rig) {
			local := r.create("local", "true", unschedulable, func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
			r.awaitPatchAnswer(r.hostUser, "local", recordPatchOf(local, `"node":"`+r.node+`"`), "that it could claim")
			r.awaitPatchAnswer(tenant, "local", recordPatchOf(local, `"node":"`+r.node+`"`), forged)
			r.shell().awaitFinding("pool", "ok", "plan together", r.outsideFlags()...)
		}},
		step{"any member may charge a quota, and none may bind that pod", func(r *rig) {
			// Every farnode of the shared host, those of other tests too, deletes a quota pod that has no owner.
			job, err := r.host.Client.CoreV1().ConfigMaps(r.namespace).
				Create(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "job"}}, metav1.CreateOptions{})
			r.must(err)
			owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: job.Name, UID: job.UID}}
			charge := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "charge", OwnerReferences: owners}, Spec: corev1.PodSpec{
				SchedulerName: "quota.farnode.dev", SchedulingGates: []corev1.PodSchedulingGate{{Name: "farnode.dev/quota"}},
				Containers: []corev1.Container{{Name: "main", Image: "none"}},
			}}
			pods := r.hostUser.Client.CoreV1().Pods(r.namespace)
			_, err = pods.Create(r.Context(), charge, metav1.CreateOptions{})
			r.must(err)
			binding := &corev1.Binding{ObjectMeta: charge.ObjectMeta, Target: corev1.ObjectReference{Name: r.node}}
			r.checkHas("a binding", fmt.Sprint(pods.Bind(r.Context(), binding, metav1.CreateOptions{})), "schedulingGates")
			r.awaitPatchAnswer(r.hostUser, "charge", `{"spec": {"schedulingGates": null}}`, "without a scheduling gate")
			r.must(staying.hostUser.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), "charge", metav1.DeleteOptions{}))
		}},
		step{"members decline a pod that none has claimed, and a user cannot", func(r *rig) {
			pod := r.create("nowhere", "true", r.inPool, alsoSelecting("example.com/site", "neither"))
			r.awaitWaiting("nowhere", "NoMember")
			decline := recordPatchOf(pod, fmt.Sprintf(`"by":{"node":%[1]q},"declines":{%[1]q:{"why":"no"}}`, r.node))
			r.awaitPatchAnswer(r.hostUser, "nowhere", decline, "<nil>")
			r.awaitPatchAnswer(staying.hostUser, "nowhere", decline, forged)
			r.awaitPatchAnswer(tenant, "nowhere", decline, forged)
			r.awaitPatchAnswer(tenant, "nowhere", recordPatchOf(pod, `"declines":{"a":{"why":"no"}}`), forged)
			r.awaitPatchAnswer(r.hostUser, "nowhere", label, "only the record")

			r.create("refused", "true", r.inPool, func(p *corev1.Pod) { p.Spec.HostPID = true })
			r.checkHas("the refusal", r.awaitPhase("refused", corev1.PodFailed).Status.Message, r.node+" says:", staying.node+" says:")
		}},
		step{"a claim is its member's alone", func(r *rig) {
			claimAll(r, "moves")
			pod := r.awaitPod("moves", func(p *corev1.Pod) bool { return strings.Contains(p.Annotations["farnode.dev/record"], `"grace":3600`) })
			release := func(by string) string { return recordPatchOf(pod, `"by":{"node":"`+by+`"},"epoch":1`) }
			r.awaitPatchAnswer(tenant, "moves", release(r.node), forged)
			r.awaitPatchAnswer(staying.hostUser, "moves", release(staying.node), "that it could claim")
			r.awaitPatchAnswer(r.hostUser, "moves", label, "only the record")
		}},
		step{"a pod is bound once its copy has a node", func(r *rig) {
			r.create("runs", untilStopped, r.inPool, alsoSelecting("example.com/site", "going"))
			r.equal("its node", r.awaitPhase("runs", corev1.PodRunning).Spec.NodeName, r.node)
		}},
		step{"leave has what has not started handed back, and lifts its cordon if it refuses", func(r *rig) {
			r.shell().checkRefuses(": Pod "+r.namespace+"/runs; wait", leave...)
			r.equal("the cordon", r.kubectl("get", "node", r.node, "-o", "jsonpath={.spec.unschedulable}"), "")
			r.awaitEvent("moves", "HandedBack", "is cordoned")
		}},
		step{"with farnode dead, leave settles every claim", func(r *rig) {
			claimAll(r, "idle", "stray", "ended", "started")
			r.farnode.Stop()
			r.endCopy("ended", corev1.PodSucceeded, 0)
			r.bindOn(r.remote, r.remoteNamespace, "started", r.remote.Node)
			r.bindOn(r.host, r.namespace, "stray", staying.node)
			sandbox.Eventually(r, func() error {
				copied, err := r.remotePod("started")
				return wantThat(err == nil && copied.Status.Phase == corev1.PodRunning, "the copy does not run yet: %v", err)
			})

			r.shell().checkRefuses(fmt.Sprintf(": Pod %[1]s/runs, Pod %[1]s/started; wait", r.namespace), leave...)
			r.checkHas("leave", r.shell().do(append(leave, "--force")...), "handed back Pod "+r.namespace+"/idle")
			r.awaitPhase("ended", corev1.PodSucceeded)
			r.equal("the reason of the one that had started", r.awaitPhase("started", corev1.PodFailed).Status.Reason, "NodeShutdown")
			for _, name := range []string{"moves", "idle", "stray"} {
				staying.as(r).awaitCopy(name)
			}
			r.awaitOnRemote("pods", "^$")
			r.equal("the other member's copies of those", staying.as(r).podCreations("started")+staying.as(r).podCreations("ended"), 0)
		}},
	)
}

func TestAPoolTakesWorkAsItComesUnderOldPoliciesAndDoctorSaysSo(t *testing.T) {
	parallel(t)
	old, namespace := box.OldRelease(t), sandbox.Namespace(t, box.Cluster(t, "host"))
	var members []*rig
	for range 2 {
		members = append(members, playedRig(t, setup{
			namespace: namespace, config: "networkPolicies: {ignore: true}", flags: []string{"--pool", namespace}, otherRights: true,
			before: func(r *rig, options *sandbox.FarnodeOptions) {
				r.hostUser = old.HostAccount(r, r.host, namespace, r.node, "tensorflow")
				options.HostKubeconfig = r.hostUser.Kubeconfig
			},
		}))
	}
	checkWorkRuns := func(r *rig, name string) {
		r.Helper()
		r.create(name, "true", unschedulable, r.inPool)
		node := r.awaitPod(name, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" }).Spec.NodeName
		r.apply(gpuJob(name, "farnode.dev/pool: "+namespace, 1, ""))
		for _, member := range members {
			if member.node == node {
				member.as(r).awaitCopy(name)
				member.as(r).playPodEnd(name, corev1.PodSucceeded)
			}
		}
		sandbox.Eventually(r, func() error {
			first, second := members[0].tryPlayJob(name, "Succeeded", ""), members[1].tryPlayJob(name, "Succeeded", "")
			return wantThat((first == nil) != (second == nil), "the job has not exactly one copy: %v, %v", first, second)
		})
		r.awaitPhase(name, corev1.PodSucceeded)
		r.awaitJob(name, "Succeeded")
	}
	members[0].runSteps(
		step{"with the old role", func(r *rig) {
			r.shell().awaitFinding("pool", "warn", "no room is published by", r.outsideFlags()...)
			r.shell().awaitFinding("capacity", "warn", "two jobs can deadlock", r.outsideFlags()...)
			checkWorkRuns(r, "first")
		}},
		step{"with the new role and the old fence", func(r *rig) {
			for _, member := range members {
				r.host.GrantClusterWide(r, member.hostUser, box.HostRules(r, member.node, "")...)
			}
			for _, member := range members {
				member.as(r).awaitPublished("its room", func(text string) bool { return text != "" })
			}
			fix := r.shell().awaitFinding("pool", "warn", "farnode-fence-"+r.node, r.outsideFlags()...).Fix
			r.checkHas("the fix", fix, members[0].node, members[1].node)
			checkWorkRuns(r, "second")
		}},
	)
}
