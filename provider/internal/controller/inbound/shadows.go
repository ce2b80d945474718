package inbound

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// checkShadowLabels keeps the remote from drawing the traffic of a Service that was not meant for the job, such as a
// database's. A shadow takes its labels from the remote, so each label that the Service selects must be one that the job accounts for.
func checkShadowLabels(service *corev1.Service, d *kinds.Definition, job *unstructured.Unstructured) error {
	if key := d.ForeignLabel(job, service.Spec.Selector); key != "" {
		return fmt.Errorf("only the remote says that a pod of %s %q has the label %s; select by a label of the job's pod template",
			d.Resource.Kind, job.GetName(), key)
	}
	return nil
}

// checkShadow is checkShadowLabels for a host pod. Any other pod has its labels from the host.
func (c *Controller) checkShadow(service *corev1.Service, pod *corev1.Pod) error {
	if !marks.IsShadow(pod) {
		return nil
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		for _, jobs := range c.options.Jobs {
			if job := jobs.Cache.Get(types.NamespacedName{Namespace: pod.Namespace, Name: owner.Name}); job != nil && job.GetUID() == owner.UID {
				return checkShadowLabels(service, jobs.Definition, job)
			}
		}
	}
	return fmt.Errorf("the job of pod %q has gone", pod.Name)
}
