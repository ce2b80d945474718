package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// The remote's real scheduler finds no node for what the first member sends, since its overlay asks for a label that none has.
func TestAPodThatDoesNotStartMovesToAnotherMember(t *testing.T) {
	parallel(t)
	members := newPool(t,
		setup{config: `preference: 1
handBackAfter: 1s
overlays: [{name: no-such-node, target: {plugin: pod}, patch: {spec: {nodeSelector: {example.com/rack: none}}}}]`},
		setup{config: "handBackAfter: 1s"})
	stuck, working := members[0], members[1]

	stuck.runSteps(
		step{"it runs once, on the member that it is bound to", func(r *rig) {
			r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {WORD: moved}}`)
			working.as(r).cordon()
			r.create("moves", "echo $WORD", r.inPool, usingSecret("key"))
			r.awaitWaiting("moves", "Unschedulable", r.node, "didn't match")
			r.kubectl("uncordon", working.node)
			r.equal("its node", r.awaitPhase("moves", corev1.PodSucceeded).Spec.NodeName, working.node)
			parityAwaitOutput(r, "moves", "moved")
			r.awaitEvent("moves", "HandedBack", "(Unschedulable), and "+working.node+" has room")
			r.awaitEvent("moves", "Placed", working.node+" of pool")
			r.awaitOnRemote("pods,secrets", "^$")
			r.equal("the copies", []int{r.podCreations("moves"), working.as(r).podCreations("moves")}, "[1 1]")
		}},
		step{"one that starts nowhere comes to rest, and goes when it is deleted", func(r *rig) {
			r.create("nowhere", "true", r.inPool, alsoSelecting("example.com/disk", "none"))
			// Each member tries it once. The next round is due after ten times handBackAfter.
			hasMovedOnce := func(p *corev1.Pod) bool {
				return strings.Contains(p.Annotations["farnode.dev/record"], `"epoch":1,"copy"`)
			}
			r.awaitPod("nowhere", hasMovedOnce)
			sandbox.Consistently(r, 3*time.Second, func() error {
				pod, err := r.hostPod("nowhere")
				return wantThat(err == nil && hasMovedOnce(pod), "it has moved on: %v, %v", pod.Annotations, err)
			})
			r.deletePods("nowhere")
			awaitGone(r, working.as(r).remotePod, "nowhere")
			awaitGone(r, r.remotePod, "nowhere")
		}},
		step{"one that somebody binds to another member runs there", func(r *rig) {
			working.farnode.Stop()
			pod := r.create("forced", "true", r.inPool)
			r.awaitCopy("forced")
			r.must(r.host.Client.CoreV1().Pods(r.namespace).Bind(r.Context(), &corev1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: working.node},
			}, metav1.CreateOptions{}))
			working.farnode.Restart()
			r.awaitPhase("forced", corev1.PodSucceeded)
			awaitGone(r, r.remotePod, "forced")
			r.equal("the copies that ran", working.as(r).podCreations("forced"), 1)
		}},
	)
}

func TestASuspendedJobRunsWhereItsNewSelectorSays(t *testing.T) {
	parallel(t)
	first := playedRig(t, setup{})
	second := playedRig(t, setup{namespace: first.namespace})
	here, there := routingKind{first, sandbox.TFJob}, routingKind{second, sandbox.TFJob}

	first.playOperatorPod("job", "{schedulerName: nobody, containers: [{name: main, image: none}]}")
	first.playJob("job", "Running")
	first.awaitJob("job", "Running")
	here.change("job", "/spec/runPolicy", `{"suspend": true}`)
	here.await(here.copyOf, "job", "spec.runPolicy.suspend", "true")

	// Kueue readmits a job so, in one write.
	first.kubectl("patch", "tfjob/job", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"runPolicy": {"suspend": false},
  "tfReplicaSpecs": {"Worker": {"template": {"spec": {"nodeSelector": {"farnode.dev/cluster": %q}}}}}}}`, second.node))
	first.awaitEvent("job", "NotForwarded", "until the remote's operator says that it is suspended")
	first.playJob("job", "Suspended")
	first.awaitEvent("job", "CopyStopping", "it moves once its pods")
	there.checkUnsent("job")
	here.await(here.copyOf, "job", "spec.runPolicy.suspend", "true")

	first.must(first.remote.Client.CoreV1().Pods(first.remoteNamespace).Delete(t.Context(), "job", metav1.DeleteOptions{}))
	copied := there.awaitForwarded("job")
	first.equal("whether the new copy is suspended", there.field(copied, "spec.runPolicy.suspend"), "false")
	first.awaitEvent("job", "HandedBack", "its selectors have changed")
	awaitGone(first, first.remoteJob, "job")

	second.playJob("job", "Succeeded")
	second.awaitJob("job", "Succeeded")
	managers := first.kubectl("get", "tfjob/job", "--show-managed-fields", "-o", "jsonpath={.metadata.managedFields[*].manager}")
	first.equal("whether the first node is still named", strings.Contains(managers, first.node), false)
}
