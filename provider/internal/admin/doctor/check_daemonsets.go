package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
)

// A daemon is a DaemonSet's pod for the node.
type daemon struct {
	pod *corev1.Pod
	// set is read only if the pod is not Ready, and is nil if that fails.
	set *appsv1.DaemonSet
}

func checkDaemonSets(ctx context.Context, d *Doctor) []Finding {
	bound, err := d.view.bound()
	if err != nil {
		return cannotLook(err)
	}
	// While farnode is down, nobody binds such a pod.
	unbound, err := d.view.unbound()
	if err != nil {
		return cannotLook(err)
	}
	daemons := map[string]daemon{}
	for _, pod := range slices.Concat(bound, unbound) {
		if placement.DaemonNode(pod) != d.Owner.Node || pod.DeletionTimestamp != nil {
			continue
		}
		found, name := daemon{pod: pod}, metav1.GetControllerOfNoCopy(pod).Name
		if !kinds.IsPodReady(pod) {
			if set, err := d.Host.Core.AppsV1().DaemonSets(pod.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
				found.set = set
			}
		}
		daemons[pod.Namespace+"/"+name] = found
	}
	return judgeDaemonSets(daemons)
}

// judgeDaemonSets takes the daemons by the names of their DaemonSets.
func judgeDaemonSets(daemons map[string]daemon) (findings []Finding) {
	var idle, forwarded []string
	for _, name := range slices.Sorted(maps.Keys(daemons)) {
		switch d := daemons[name]; {
		case !kinds.IsPodReady(d.pod) && d.rolls():
			findings = append(findings, d.holdsUp(name))
		case placement.IsPlaceholder(d.pod):
			idle = append(idle, name)
		default:
			forwarded = append(forwarded, name)
		}
	}
	if len(idle) > 0 {
		findings = append(findings, ok("with a pod on the node that runs nothing, and holds up no rollout: %s", install.FirstFew(idle)))
	}
	if len(forwarded) > 0 {
		findings = append(findings, ok("with a pod on the remote, as their nodeSelector asks: %s", install.FirstFew(forwarded)))
	}
	return findings
}

func (d daemon) rolls() bool {
	return d.set == nil || d.set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
}

func (d daemon) holdsUp(name string) Finding {
	effect := "and would use up one of maxUnavailable in its next rollout"
	if d.set != nil && d.set.Status.UpdatedNumberScheduled < d.set.Status.DesiredNumberScheduled {
		effect = fmt.Sprintf("and holds up its rollout, which has updated %d of %d nodes",
			d.set.Status.UpdatedNumberScheduled, d.set.Status.DesiredNumberScheduled)
	}
	fix := "farnode marks it Ready while it runs; mend the other failures, or " + upgradeFix
	if !placement.IsPlaceholder(d.pod) {
		fix = fmt.Sprintf("it is meant for the remote; see why it does not start: kubectl -n %s describe pod %s", d.pod.Namespace, d.pod.Name)
	}
	return warn(fmt.Sprintf("the pod of %s for this node is not Ready, %s", name, effect), fix)
}
