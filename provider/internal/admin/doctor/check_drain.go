package doctor

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func checkDrain(_ context.Context, d *Doctor) []Finding {
	bound, err := d.view.bound()
	if err != nil {
		return cannotLook(err)
	}
	return judgeDrain(d.node, bound)
}

// judgeDrain names the jobs that have a running shadow. No eviction stops those.
func judgeDrain(node *corev1.Node, bound []*corev1.Pod) []Finding {
	jobs := sets.New[string]()
	for _, pod := range bound {
		running := marks.IsShadow(pod) && kinds.PodOutcome(pod) == kinds.Unfinished
		if job := metav1.GetControllerOfNoCopy(pod); running && job != nil {
			jobs.Insert(job.Kind + " " + pod.Namespace + "/" + job.Name)
		}
	}
	names := install.FirstFew(sets.List(jobs))
	switch {
	case jobs.Len() == 0:
		return nil
	case node.Spec.Unschedulable:
		return []Finding{warn("jobs still run on the remote, and hold a drain: "+names, "wait for them to end, or suspend or delete them")}
	default:
		return []Finding{ok("a drain would wait for %s", names)}
	}
}
