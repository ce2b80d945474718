package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/placement"
)

func checkStrays(_ context.Context, d *Doctor) []Finding {
	bound, err := d.view.bound()
	if err != nil {
		return cannotLook(err)
	}
	return judgeStrays(d.node, bound)
}

// judgeStrays looks for the host's own pods that a scheduler put on the node while it offered room, as older releases did.
func judgeStrays(node *corev1.Node, bound []*corev1.Pod) (findings []Finding) {
	if !node.Status.Allocatable.Pods().IsZero() {
		findings = append(findings, warn("the node offers the host's scheduler room, so a pod that tolerates every taint can be lost there",
			upgradeFix))
	}
	var names []string
	var first *corev1.Pod
	for _, pod := range bound {
		stuck := pod.Status.Phase == corev1.PodPending && pod.Status.Reason == string(fault.NotForwarded)
		if !stuck || placement.IsPlaceholder(pod) {
			continue
		}
		if names = append(names, nameOf(pod)); first == nil {
			first = pod
		}
	}
	if first != nil {
		findings = append(findings, warn("pods of the host's own are bound to the node, and will never run: "+install.FirstFew(names),
			fmt.Sprintf("delete each, so that its controller makes another: kubectl -n %s delete pod %s", first.Namespace, first.Name)))
	}
	return findings
}
