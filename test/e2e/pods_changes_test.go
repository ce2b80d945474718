package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// withoutMarks leaves out farnode's own labels or annotations.
func withoutMarks(entries map[string]string) (kept []string) {
	for key, value := range entries {
		if !strings.HasPrefix(key, "farnode.dev/") {
			kept = append(kept, key+"="+value)
		}
	}
	slices.Sort(kept)
	return kept
}

func deadlineOf(pod *corev1.Pod) int64 {
	return *cmp.Or(pod.Spec.ActiveDeadlineSeconds, new(int64))
}

func tolerationsOf(pod *corev1.Pod) (kept []string) {
	for _, t := range pod.Spec.Tolerations {
		kept = append(kept, fmt.Sprint(t.Key[strings.LastIndex(t.Key, "/")+1:], "=", *t.TolerationSeconds))
	}
	slices.Sort(kept)
	return kept
}

// tolerationPatch returns the patch that adds a toleration to a pod, or changes its seconds.
func tolerationPatch(r *rig, get func(string) (*corev1.Pod, error), name, key string, seconds int) string {
	pod, err := get(name)
	r.must(err)
	const format = "{key: %s, operator: Exists, effect: NoExecute, tolerationSeconds: %d}, "
	list := fmt.Sprintf(format, key, seconds)
	for _, t := range pod.Spec.Tolerations {
		if t.Key != key {
			list += fmt.Sprintf(format, t.Key, *t.TolerationSeconds)
		}
	}
	return "spec: {tolerations: [" + list + "]}"
}

func TestLaterChangesToAPodReachItsCopy(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	var holding atomic.Bool
	var held atomic.Int32
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "patch" && e.Object.Name == "generations" && holding.Load() {
			held.Add(1)
			e.Answer(http.StatusInternalServerError)
		}
	})

	r.run("labels and annotations, beside the remote's own", func(r *rig) {
		parityPod{
			spec: parityIdle, metadata: "labels: {gone: a, changed: a, kept: a}, annotations: {gone: a, changed: a}",
		}.create(r, "marked")
		r.awaitCopy("marked")
		parityPatchCopy(r, "marked", "metadata: {labels: {theirs: r, kept: r}, annotations: {theirs: r}}")
		parityPatch(r, "marked", "metadata: {labels: {gone: null, changed: b, added: b}, annotations: {gone: null, changed: b, added: b}}")
		parityAwaitCopy(r, "marked", "[[added=b changed=b kept=r theirs=r] [added=b changed=b theirs=r]]", func(p *corev1.Pod) any {
			return [][]string{withoutMarks(p.Labels), withoutMarks(p.Annotations)}
		})
	})
	r.run("images, the deadline and tolerations", func(r *rig) {
		parityPod{
			spec: parityIdle + "initContainers: [{name: init, image: first}], containers: [{name: other, image: first}]",
		}.create(r, "edited")
		r.awaitCopy("edited")
		parityPatch(r, "edited",
			"spec: {activeDeadlineSeconds: 900, initContainers: [{name: init, image: second}], "+
				"containers: [{name: main}, {name: other, image: third}]}")
		parityAwaitCopy(r, "edited", "[900 second "+sandbox.BusyboxImage+" third]", func(p *corev1.Pod) any {
			return []any{deadlineOf(p), p.Spec.InitContainers[0].Image, p.Spec.Containers[0].Image, p.Spec.Containers[1].Image}
		})
		for _, seconds := range []int{60, 90} {
			parityPatch(r, "edited", tolerationPatch(r, r.hostPod, "edited", "spot", seconds))
			parityAwaitCopy(r, "edited", fmt.Sprintf("[not-ready=300 spot=%d unreachable=300]", seconds),
				func(p *corev1.Pod) any { return tolerationsOf(p) })
		}
	})
	r.run("a change that the remote refuses is reported, and holds up no other", func(r *rig) {
		parityPod{spec: parityIdle}.create(r, "refused")
		r.awaitCopy("refused")
		// A deadline can only get shorter.
		parityPatchCopy(r, "refused", "spec: {activeDeadlineSeconds: 600}")
		parityPatch(r, "refused", "spec: {activeDeadlineSeconds: 900}")
		r.awaitEvent("refused", "ChangeRefused", "spec.activeDeadlineSeconds")
		parityPatch(r, "refused", "metadata: {labels: {later: b}}, spec: {containers: [{name: main, image: second}]}")
		parityAwaitCopy(r, "refused", "[600 b second]", func(p *corev1.Pod) any {
			return []any{*p.Spec.ActiveDeadlineSeconds, p.Labels["later"], p.Spec.Containers[0].Image}
		})
		parityPatch(r, "refused", "spec: {ephemeralContainers: [{name: debug, image: none, securityContext: {privileged: true}}]}",
			"ephemeralcontainers")
		r.awaitEvent("refused", "ChangeRefused", "allow.privileged")
		parityCheckQuiet(r, "refused")
		r.equal("the copy's ephemeral containers", len(r.awaitCopy("refused").Spec.EphemeralContainers), 0)
	})
	r.run("a resize lets a pod start that was too large", func(r *rig) {
		box.NeedNodes(r)
		parityPod{script: parityServe, main: `resources: {requests: {cpu: "4000"}}`}.create(r, "resized")
		r.awaitPod("resized", func(p *corev1.Pod) bool {
			return p.Spec.NodeName != "" &&
				strings.Contains(podCondition(p, corev1.PodScheduled).Message, "0/1 nodes are available: 1 Insufficient cpu")
		})
		resized := parityPatch(r, "resized", "spec: {containers: [{name: main, resources: {requests: {cpu: 2m}}}]}", "resize")
		status := r.awaitPod("resized", isPodReady).Status
		r.equal("allocated CPU", status.ContainerStatuses[0].AllocatedResources.Cpu(), "2m")
		r.equal("observedGeneration", status.ObservedGeneration, resized.Generation)
	})
	r.run("observedGeneration is the host's, and only once the copy has that change", func(r *rig) {
		box.NeedNodes(r)
		r.create("generations", untilStopped)
		before := r.awaitPod("generations", isPodReady).Generation
		holding.Store(true)
		changed := parityPatch(r, "generations", "spec: {activeDeadlineSeconds: 9000}")
		sandbox.Eventually(r, func() error { return wantThat(held.Load() > 0, "farnode has not tried to send the change") })

		// The copy runs ahead through changes of the remote's own, and its kubelet reports on them.
		var ahead int64
		for seconds := range 4 {
			ahead = parityPatchCopy(r, "generations", tolerationPatch(r, r.remotePod, "generations", "theirs", seconds)).Generation
		}
		parityAwaitCopy(r, "generations", fmt.Sprint(ahead), func(p *corev1.Pod) any { return p.Status.ObservedGeneration })
		sandbox.Consistently(r, time.Second, func() error {
			pod, err := r.hostPod("generations")
			r.must(err)
			return wantThat(pod.Status.ObservedGeneration == before,
				"observedGeneration went from %d to %d", before, pod.Status.ObservedGeneration)
		})
		holding.Store(false)
		r.awaitPod("generations", func(p *corev1.Pod) bool {
			return p.Status.ObservedGeneration == changed.Generation &&
				podCondition(p, corev1.PodReady).ObservedGeneration == changed.Generation
		})
		r.equal("the copy's deadline", deadlineOf(r.awaitCopy("generations")), 9000)
	})
}

func TestWhatChangesWhileFarnodeIsDownArrivesAfterIt(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})
	for _, name := range []string{"changed", "deleted", "unneeded"} {
		r.apply(secretManifest(name, "", "word: old"))
		podUsing(name).with("labels: {app: "+name+"}").create(r, name)
		r.apply(serviceManifest(name, "", "app: "+name))
		r.awaitCopy(name)
	}
	awaitCopiedServices(r, "changed", "deleted", "unneeded")

	r.farnode.Kill()
	parityPatch(r, "changed", "metadata: {labels: {round: b}}")
	r.apply(secretManifest("changed", "", "word: new"))
	r.kubectl("delete", "secret/deleted", "service/deleted", "service/unneeded", "pod/unneeded", "--force")
	r.farnode.Restart()

	parityAwaitCopy(r, "changed", "b", func(p *corev1.Pod) any { return p.Labels["round"] })
	awaitCopiedSecret(r, "deleted", absentObject)
	awaitCopiedSecret(r, "unneeded", absentObject)
	awaitCopiedSecret(r, "changed", "Opaque word=new")
	awaitCopiedServices(r, "changed")
}
