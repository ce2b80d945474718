package inventory

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// JobPod is a pod that the remote's operator has made for a job, as its shadow shows it.
type JobPod struct {
	Name       string          `json:"name"`
	State      translate.State `json:"state"`
	RemoteNode string          `json:"remoteNode,omitempty"`
	Cause

	shadow *corev1.Pod
}

// jobOfShadow is the zero reference for a shadow that has lost its owner.
func jobOfShadow(shadow *corev1.Pod) metav1.OwnerReference {
	if job := metav1.GetControllerOfNoCopy(shadow); job != nil {
		return *job
	}
	return metav1.OwnerReference{}
}

// attachShadows gives each job its pods. A job counts as waiting while the remote has found no place, or no image, for one of them.
func (w Work) attachShadows() {
	byJob := map[types.UID][]JobPod{}
	for _, shadow := range w.Shadows {
		job := jobOfShadow(shadow).UID
		byJob[job] = append(byJob[job], JobPod{
			Name: shadow.Name, State: stateOfPod(shadow), RemoteNode: shadow.Annotations[marks.RemoteNodeAnnotation],
			Cause: causeOfPod(shadow), shadow: shadow,
		})
	}
	isStuck := func(p JobPod) bool { return p.State == translate.StateWaiting && p.weight >= blocked }
	for at := range w.Workloads {
		job := &w.Workloads[at]
		if job.Pod != nil {
			continue
		}
		job.Pods = byJob[job.UID]
		slices.SortFunc(job.Pods, func(a, b JobPod) int { return cmp.Compare(a.Name, b.Name) })
		if job.State == translate.StateRunning && slices.ContainsFunc(job.Pods, isStuck) {
			job.State = translate.StateWaiting
		}
	}
}

// causeOfPods is that of the job's pod in the worst trouble.
func (w *Workload) causeOfPods() Cause {
	troubled := slices.DeleteFunc(slices.Clone(w.Pods), func(p JobPod) bool { return !p.IsKnown() || p.State == translate.StateSucceeded })
	if len(troubled) == 0 || w.State == translate.StateSucceeded {
		return Cause{}
	}
	worst := slices.MaxFunc(troubled, func(a, b JobPod) int { return cmp.Compare(a.weight, b.weight) })
	which := "pod " + worst.Name
	if len(troubled) > 1 {
		which += fmt.Sprintf(" (one of %d with a reason)", len(troubled))
	}
	return Cause{worst.Reason, joinWords(": ", which, worst.Message), worst.weight}
}

// lacksPods reports whether a job that should have its pods has fewer than it asks for.
func (w *Workload) lacksPods() bool {
	if w.Resource == nil || w.HasEnded() {
		return false
	}
	placed := w.placed(nil)
	demand := requestsOf(placed.Demand)
	return !placed.Suspended && demand.Pods().Value() > int64(len(w.Pods))
}
