package translate

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

func TestEachChangeOfAPodCanGoAlone(t *testing.T) {
	r, host := eastRules(), podWith(t, "{containers: [{name: a, image: old}, {name: b, image: old}]}")
	host.Labels, host.Annotations = map[string]string{"gone": "1"}, map[string]string{"changed": "1"}
	copied := must(r.Pod(host)).Object
	host.Labels, host.Annotations = map[string]string{"new": "1"}, map[string]string{"changed": "2", "new": "1"}
	host.Spec.Containers[0].Image, host.Spec.Containers[1].Image, host.Spec.Containers[1].Resources = "new", "new", zeroResources()
	host.Spec.ActiveDeadlineSeconds, host.Spec.Tolerations = new(int64(5)), []corev1.Toleration{{Key: "k"}}
	parts := r.UnsentParts(host, copied)
	checkSame(t, "the parts", fmt.Sprint(parts), `[label "gone" label "new" annotation "changed" annotation "new" `+
		`image of container "a" image of container "b" resources of container "b" activeDeadlineSeconds tolerations]`)
	for _, part := range parts {
		checkSame(t, "alone", r.UnsentParts(r.WithOnlyPart(host, copied, part), copied), []Part{part})
	}
}

func TestAHeldChangeShowsWhereAKubeletWouldShowIt(t *testing.T) {
	host := podWith(t, "{containers: [{name: a}], ephemeralContainers: [{name: debug, image: tools}]}")
	show := func(words string, held ...Part) {
		var changes []HeldChange
		for _, part := range held {
			changes = append(changes, HeldChange{part, fault.Wait(fault.RemoteError, "%s", words)})
		}
		next := eastRules().Mirrored(host, &corev1.Pod{})
		ShowHeldChanges(next, host, changes, time.Now())
		host = next
	}
	show("first", EphemeralPart("debug"), Part{fieldResources, "a"})
	checkSame(t, "the container", *EphemeralStatus(host, "debug").State.Waiting,
		corev1.ContainerStateWaiting{Reason: "RemoteError", Message: `a change did not reach the remote (ephemeral container "debug"): first`})
	checkSame(t, "the resize", condition(&host.Status, corev1.PodResizePending).Reason, corev1.PodReasonDeferred)

	before := host
	show("other words", EphemeralPart("debug"), Part{fieldResources, "a"})
	checkSame(t, "whether other words leave the status alone", SamePodStatus(before, host), true)
	show("")
	checkSame(t, "what is left: PodScheduled", len(host.Status.Conditions)+len(host.Status.EphemeralContainerStatuses), 1)
}
