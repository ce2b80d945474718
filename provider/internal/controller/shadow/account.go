package shadow

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// nameAccount gives a new shadow its job's service account, if that talks to the host's API.
func (c *Controller) nameAccount(shadow, original *corev1.Pod, job *unstructured.Unstructured) {
	for _, jobs := range c.options.Jobs {
		if d := jobs.Definition(); d.Resource.GVK() == job.GroupVersionKind() {
			c.options.Rules().NameAccount(shadow, original, d, job)
		}
	}
}
