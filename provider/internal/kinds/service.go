package kinds

import (
	"fmt"
	"slices"
)

// Service is where an object shapes a Service that its operator makes. Every field is optional.
// Unless the config has allow.exposedServices, such a Service stays inside the remote and leads only to the job's own pods.
type Service struct {
	// Spec is a whole ServiceSpec, and Type a Service's type that lies outside any.
	Spec Path `json:"spec"`
	Type Path `json:"type"`
	// JobLabel is the label in which the operator gives each pod its job's name. A selector in Spec must ask for it.
	JobLabel string `json:"jobLabel"`
	// Name replaces the name that the operator would choose.
	Name Path `json:"name"`
	// Metadata are the map entries that become the Service's labels and annotations.
	Metadata []Path `json:"metadata"`
	// IngressSwitch is a boolean that orders an Ingress or a Route. The job works without, so farnode turns it off.
	IngressSwitch Path `json:"ingressSwitch"`
	// Ingress are other fields that order or shape a way in from outside. A job that sets one is refused.
	Ingress []Path `json:"ingress"`
}

func (s Service) paths() []Path {
	return slices.Concat([]Path{s.Spec, s.Type, s.Name, s.IngressSwitch}, s.Metadata, s.Ingress)
}

func (d *Definition) checkServices() error {
	for i, s := range d.Services {
		if s.JobLabel != "" && s.Spec.IsZero() {
			return fmt.Errorf("services[%d].jobLabel needs a spec", i)
		}
		if err := checkEntries(s.Metadata); err != nil {
			return fmt.Errorf("services[%d].metadata: %w", i, err)
		}
	}
	return nil
}

// checkEntries reports a path that does not lead to the entries of a map.
func checkEntries(paths []Path) error {
	for _, path := range paths {
		if path.IsZero() || path.steps[len(path.steps)-1].pattern == nil {
			return fmt.Errorf("%q must lead to the entries of a map, so its last step needs a *", path)
		}
	}
	return nil
}
