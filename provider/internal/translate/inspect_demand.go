package translate

import (
	corev1 "k8s.io/api/core/v1"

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

// PodSets returns the pods that a job has when it runs, whether or not it is suspended now.
func PodSets(d *kinds.Definition, object map[string]any) (sets []PodSet) {
	for _, part := range wholeSpecs(d, object) {
		if spec, err := part.decode(); err == nil {
			eachContainer(spec, requestLimits)
			sets = append(sets, PodSet{Name: part.where, Count: 1, Spec: *spec})
		}
	}
	return sets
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
