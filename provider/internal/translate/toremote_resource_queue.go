package translate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// stripKueueGates takes out the gates that Kueue puts into the templates of a job that it has admitted.
// It lifts them only from the pods of its own cluster.
func stripKueueGates(spec *corev1.PodSpec) {
	spec.SchedulingGates = slices.DeleteFunc(spec.SchedulingGates, isKueueGate)
}

func isKueueGate(gate corev1.PodSchedulingGate) bool {
	return strings.HasPrefix(gate.Name, marks.KueuePrefix)
}

// refuseGates refuses any other gate. With it the pods would wait for ever, and without it they would start before their time.
func (r Rules) refuseGates(d *kinds.Definition, object map[string]any) error {
	for _, part := range wholeSpecs(d, object) {
		spec, err := part.decode()
		if err != nil {
			continue // It gets the job refused when it is translated.
		}
		stripKueueGates(spec)
		for _, gate := range spec.SchedulingGates {
			err := r.refuse("the scheduling gate %q in %s cannot be forwarded: nothing on the host can lift it from the remote's pods; "+
				"suspend the job instead, or have an overlay add a gate that the remote lifts", gate.Name, part.where)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// IsQueued reports whether a job waits in one of Kueue's queues.
func IsQueued(host *unstructured.Unstructured) bool {
	return host.GetLabels()[marks.KueueQueueLabel] != "" && isSuspended(host.Object["spec"])
}

// IsEviction reports whether the change from one Payload to the next is a suspend that also takes back what a queue
// added on admission. Like a plain suspend, it needs no admission and names no Secret.
func IsEviction(d *kinds.Definition, last, next *unstructured.Unstructured) bool {
	suspends := !isSuspended(last.Object["spec"]) && isSuspended(next.Object["spec"])
	return suspends && OnlySwitchesDiffer(d, withoutAdmission(d, last), withoutAdmission(d, next))
}

// withoutAdmission returns a job without the parts of its templates that Kueue adds to.
func withoutAdmission(d *kinds.Definition, job *unstructured.Unstructured) *unstructured.Unstructured {
	job = job.DeepCopy()
	stripPodMetadata(d, job.Object)
	for _, part := range podParts(d, job.Object) {
		// A part that cannot be read is compared as it is.
		_ = part.edit(func(spec *corev1.PodSpec) { spec.NodeSelector, spec.Tolerations, spec.SchedulingGates = nil, nil, nil })
	}
	return job
}
