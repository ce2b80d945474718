package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

const (
	bothDirections = "inbound: true, hostServices: [{namespace: $NAMESPACE, name: web}]"
	withPullSecret = "imagePullSecrets: [registry]"
	// Nothing listens on that port of a node's own loopback.
	absentImage = "127.0.0.1:1/absent:1"
)

// The steps build on each other. The quota has room for two relays and two tasks.
func TestRelaysAreKeptUnderPodSecurityAndAFullQuota(t *testing.T) {
	parallel(t)
	r := newNetworkRig(t, setup{network: bothDirections, relay: withPullSecret, before: func(r *rig, o *sandbox.FarnodeOptions) {
		o.Config = strings.Replace(o.Config, sandbox.RelayImage, absentImage, 1)
		r.remote.Kubectl(r, "label", "namespace", r.remoteNamespace, "pod-security.kubernetes.io/enforce=restricted")
		routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("probe", ""), "violates PodSecurity")
		r.remote.Apply(r, r.remoteNamespace, `{apiVersion: v1, kind: Secret, metadata: {name: registry},
  type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{"auths": {}}'}}`)
		r.setRemoteQuota("pods: 4")
	}})
	server := r.startWebOnHost()
	r.apply(peerService("client", "client"))
	client := peer{cluster: r.remote, namespace: r.remoteNamespace, name: "client"}
	// replace has a task wait for room while disturb makes relays go, and returns their successors.
	replace := func(r *rig, task string, disturb func(old []corev1.Pod) (going []corev1.Pod)) []corev1.Pod {
		r.Helper()
		r.awaitQuotaRecounted(task)
		r.createPeer(task, nil, unschedulable)
		r.awaitEvent(task, "QuotaFull", "pods")
		relays := r.awaitRelays(2, disturb(r.awaitRelays(2))...)
		r.awaitAnswer(client, "server", "get", "web")
		r.awaitAnswer(server, "client", "get", "client")
		r.checkNoRelayWasMadeAfter(task)
		r.kubectl("delete", "pod", task)
		return relays
	}

	r.runSteps(
		step{"while their image cannot be pulled, a pod waits and says why", (*rig).checkAPodWaitsForARelay},
		step{"once it can, that pod's first request succeeds", func(r *rig) {
			r.reconfigure(r.networkConfig(bothDirections, withPullSecret))
			r.checkFirstRequests("client", "server")
			r.awaitCondition("NetworkReady", corev1.ConditionTrue)
		}},
		step{"they have requests, limits, pull secrets and no token", (*rig).checkRelaySpec},
		step{"their room comes off what the node offers, and tasks fill the rest", func(r *rig) {
			r.createPeer("filler", nil, unschedulable)
			r.awaitCopy("filler")
			r.awaitOffer("pods=2/4")
		}},
		step{"a deleted one is replaced, before a task takes its room", func(r *rig) {
			replace(r, "after-deletion", func(old []corev1.Pod) []corev1.Pod {
				r.must(r.remote.Client.CoreV1().Pods(r.remoteNamespace).Delete(r.Context(), old[0].Name, metav1.DeleteOptions{}))
				return old[:1]
			})
		}},
		step{"so is an evicted one", func(r *rig) {
			replace(r, "after-eviction", func(old []corev1.Pod) []corev1.Pod {
				r.playEviction(old[0])
				return old[:1]
			})
		}},
		step{"so are those that are out of date", func(r *rig) {
			for _, relay := range replace(r, "after-update", func(old []corev1.Pod) []corev1.Pod {
				r.reconfigure(r.networkConfig(bothDirections, "limits: {memory: 300Mi}"))
				return old
			}) {
				r.equal("the new limit", relay.Spec.Containers[0].Resources.Limits.Memory(), "300Mi")
			}
		}},
		step{"a relay and a stand-in that lose their labels are mended", func(r *rig) {
			old := r.awaitRelays(2)[0]
			standIn := strings.TrimSpace(r.remoteKubectl("get", "services", "-l", "farnode.dev/kind=hostservice", "-o", "name"))
			r.remoteKubectl("patch", "pod/"+old.Name, standIn, "--type=merge", "-p", `{"metadata": {"labels": null}}`)
			r.awaitRelays(2, old)
			r.awaitAnswer(client, "server", "get", "web")
		}},
		step{"so are a relay with another image and a stand-in that is exposed", func(r *rig) {
			old := r.awaitRelays(2)[0]
			r.remoteKubectl("set", "image", "pod/"+old.Name, "relay="+absentImage)
			r.remoteKubectl("patch", "service/"+r.awaitStandIn("web").Name, "-p", `{"spec": {"type": "NodePort"}}`)
			r.awaitRelays(2, old)
			parityAwait(r, "the stand-in's type", "ClusterIP", func() (any, error) { return r.awaitStandIn("web").Spec.Type, nil })
			r.awaitAnswer(client, "server", "get", "web")
		}},
		step{"all goes when the config drops the network, and the tasks stay", (*rig).checkTheNetworkIsDropped},
	)
}

// awaitQuotaRecounted has the remote count its full quota afresh. Its controller counts from a cache when a pod goes,
// and misses one that is admitted in that moment, as a relay's successor is. The quota then lets in one pod too many.
func (r *rig) awaitQuotaRecounted(occasion string) {
	r.Helper()
	// A change of its limits is what makes the controller count.
	limit := "count/" + occasion + ".example.com"
	r.setRemoteQuota("pods: 4, " + limit + ": 1")
	parityAwait(r, "the pods that the quota counts", "4 1", func() (any, error) {
		quota, err := r.remote.Client.CoreV1().ResourceQuotas(r.remoteNamespace).Get(r.Context(), "share", metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return fmt.Sprint(quota.Status.Used.Pods(), quota.Status.Hard.Name(corev1.ResourceName(limit), "")), nil
	})
}

// checkNoRelayWasMadeAfter fails if a task that waited for room got its copy while a relay was still to be made.
func (r *rig) checkNoRelayWasMadeAfter(task string) {
	r.Helper()
	var made []string
	for _, e := range r.remote.Audit(r, sandbox.By(r.remoteUser)) {
		if e.Verb == "create" && e.Code == http.StatusCreated && e.Object.Resource == "pods" {
			made = append(made, e.Object.Name)
		}
	}
	if at := slices.Index(made, task); at >= 0 && at < len(made)-1 {
		r.Errorf("the task went before a relay: %v", made)
	}
}

func (r *rig) checkAPodWaitsForARelay() {
	r.createPeer("client", []string{"web"})
	pod := r.awaitPod("client", func(p *corev1.Pod) bool {
		return strings.Contains(podCondition(p, corev1.PodScheduled).Message, "cannot pull its image "+absentImage)
	})
	scheduled := podCondition(pod, corev1.PodScheduled)
	r.equal("the waiting pod", []any{pod.Status.Phase, scheduled.Status, scheduled.Reason}, "[Pending False RelayNotReady]")
	r.awaitEvent("client", "RelayNotReady", "cannot pull its image")
	r.equal("the node's reason", r.awaitCondition("NetworkReady", corev1.ConditionFalse).Reason, "RelayNotReady")
	r.equal("copies", r.creations("client"), 0)
}

func (r *rig) checkRelaySpec() {
	for _, relay := range r.awaitRelays(2) {
		requests, limits := relay.Spec.Containers[0].Resources.Requests, relay.Spec.Containers[0].Resources.Limits
		r.equal("requests and limits", []any{requests.Cpu(), requests.Memory(), limits.Cpu(), limits.Memory()}, "[1m 64Mi 1 512Mi]")
		r.equal("pull secrets", relay.Spec.ImagePullSecrets, "[{registry}]")
		r.equal("volumes, of which a token would be one", relay.Spec.Volumes, "[]")
		// The tunnel's port is on loopback, so that it takes pods/portforward to reach it.
		client := peer{cluster: r.remote, namespace: r.remoteNamespace, name: "client"}
		r.must(r.failsWith(client, ".*connection refused", "hold", "tunnel", relay.Status.PodIP+":19998"))
	}
}

// playEviction marks a pod as a kubelet does when its node runs short. The real kubelet may undo that, so it is said until the pod goes.
func (r *rig) playEviction(pod corev1.Pod) {
	r.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "status": {"phase": "Failed", "reason": "Evicted"}}`, pod.UID)
	sandbox.Eventually(r, func() error {
		patched, err := r.remote.Client.CoreV1().Pods(pod.Namespace).
			Patch(r.Context(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsConflict(err) {
			return nil
		}
		if err != nil {
			return err
		}
		return wantThat(patched.DeletionTimestamp != nil, "the evicted relay is still there")
	})
}

func (r *rig) checkTheNetworkIsDropped() {
	running := r.awaitCopy("client")
	r.awaitEndpoints("client", "client=true")
	r.reconfigure("")

	r.awaitRelays(0)
	parityAwait(r, "the stand-ins", `\[\]`, func() (any, error) { return r.standIns() })
	r.awaitEndpoints("client", "")
	sandbox.Eventually(r, func() error {
		node, err := r.hostNode()
		if err != nil {
			return err
		}
		return wantThat(!strings.Contains(node.Status.String(), "NetworkReady"), "the node still has the condition NetworkReady")
	})
	r.createPeer("extra", nil, unschedulable)
	r.equal("a new copy's alias for the host's Service", aliasOf(r.awaitCopy("extra"), "web"), "")
	r.equal("the running copy", r.awaitCopy("client").UID, running.UID)
	r.awaitPhase("client", corev1.PodRunning)
}
