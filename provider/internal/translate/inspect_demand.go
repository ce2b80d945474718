package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// PodSet is some equal pods that an operator makes for a job.
type PodSet struct {
	// Name says where the job describes them.
	Name  string
	Count int64
	// Spec has the resources that each will have once the API server has filled in the requests that only have a limit.
	Spec corev1.PodSpec
}

// PodSets returns the pods that a job needs room for when it runs, whether or not it is suspended now. No set is empty.
// Of a job whose pods cannot be worked out it returns what is known, and translation refuses that job.
func PodSets(d *kinds.Definition, object map[string]any) (sets []PodSet) {
	for _, group := range slices.Concat(largestStages(stagesOf(PodGroups(d, object)))...) {
		if group.Count > 0 {
			sets = append(sets, PodSet{Name: group.Where, Count: group.Count, Spec: group.Spec})
		}
	}
	return sets
}

// PodGroups returns every sort of pod that a job describes, even one that it has none of. Their specs are like those of PodSets.
func PodGroups(d *kinds.Definition, object map[string]any) []kinds.PodGroup {
	groups, _ := d.PodGroups(object)
	lowerToScale(groups, &unstructured.Unstructured{Object: object})
	for i := range groups {
		eachContainer(&groups[i].Spec, requestLimits)
		requestPodLimits(&groups[i].Spec)
	}
	return groups
}

// refuseUncounted keeps a job from running on less room and quota than it takes.
func refuseUncounted(d *kinds.Definition, object map[string]any) error {
	if _, err := d.PodGroups(object); err != nil {
		return fault.Refuse("%v", err)
	}
	return nil
}

// requestPodLimits makes a limit of the whole pod its request, unless the pod or a container has one.
func requestPodLimits(spec *corev1.PodSpec) {
	if spec.Resources == nil {
		return
	}
	requests := resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	for name, limit := range spec.Resources.Limits {
		if _, requested := requests[name]; !requested {
			if spec.Resources.Requests == nil {
				spec.Resources.Requests = corev1.ResourceList{}
			}
			spec.Resources.Requests[name] = limit
		}
	}
}

func requestLimits(c *corev1.Container) {
	for name, limit := range c.Resources.Limits {
		if _, requested := c.Resources.Requests[name]; !requested {
			if c.Resources.Requests == nil {
				c.Resources.Requests = corev1.ResourceList{}
			}
			c.Resources.Requests[name] = limit
		}
	}
}

// PriorityClasses returns those of the host that a job names.
func PriorityClasses(d *kinds.Definition, object map[string]any) (names []string) {
	for _, spec := range PodSpecs(d, object) {
		if spec.PriorityClassName != "" {
			names = append(names, spec.PriorityClassName)
		}
	}
	for _, ref := range d.References {
		if ref.To != kinds.PriorityClass {
			continue
		}
		for _, place := range ref.Path.Find(object) {
			if name, _ := place.Value.(string); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
