package inbound

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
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
	for _, key := range slices.Sorted(maps.Keys(service.Spec.Selector)) {
		if !accountsFor(d, job, key, service.Spec.Selector[key]) {
			return fmt.Errorf("only the remote says that a pod of %s %q has the label %s; select by a label of the job's pod template",
				d.Resource.Kind, job.GetName(), key)
		}
	}
	return nil
}

// jobNameLabels are those in which Kubernetes puts the name of a Job that an operator has made.
var jobNameLabels = []string{"job-name", batchv1.JobNameLabel}

// accountsFor reports whether a label is written in the job on the host, or is one that only its operator would set.
func accountsFor(d *kinds.Definition, job *unstructured.Unstructured, key, value string) bool {
	label, labelled := job.GetLabels()[key]
	isOwnLabel := labelled && label == value
	namesJob := slices.Contains(jobNameLabels, key) && strings.HasPrefix(value+"-", job.GetName()+"-")
	// The status is left out, as that comes from the remote too.
	return isOwnLabel || namesJob || isOperatorsKey(d, key) || hasEntry(job.Object["spec"], key, value)
}

// isOperatorsKey goes by the key alone, as in ray.io/node-type, training.kubeflow.org/job-role, dask.org/component and spark-role.
func isOperatorsKey(d *kinds.Definition, key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	inGroup := hasDomain && strings.HasSuffix("."+domain, "."+d.Resource.Group)
	return inGroup || strings.HasPrefix(key, d.Plugin+".") || strings.HasPrefix(key, d.Plugin+"-")
}

// hasEntry reports whether any map inside a JSON value has an entry.
func hasEntry(json any, key, value string) bool {
	var children []any
	switch json := json.(type) {
	case map[string]any:
		if json[key] == value {
			return true
		}
		children = slices.Collect(maps.Values(json))
	case []any:
		children = json
	}
	return slices.ContainsFunc(children, func(child any) bool { return hasEntry(child, key, value) })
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
