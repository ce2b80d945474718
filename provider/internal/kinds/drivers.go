package kinds

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// DriverRole returns which of a job's drivers a pod with these labels is, or "" if it is none. A pod that replaces
// another has the same role: it meets the same one of Drivers, with the same values for the keys that this names.
//
// A kind that never ends has no drivers. Nothing would remove the shadows of its old ones.
func (d *Definition) DriverRole(podLabels labels.Set) string {
	if d.IsLongLived() || d.Scheduled {
		return ""
	}
	for i, selector := range d.drivers {
		if !selector.Matches(podLabels) {
			continue
		}
		role := []string{d.Drivers[i]}
		requirements, _ := selector.Requirements()
		for _, requirement := range requirements {
			role = append(role, podLabels[requirement.Key()])
		}
		return strings.Join(role, ";")
	}
	return ""
}

func (d *Definition) compileDrivers() error {
	for i, text := range d.Drivers {
		selector, err := labels.Parse(text)
		if err != nil {
			return fmt.Errorf("drivers[%d]: %q is not a label selector such as role=head: %w", i, text, err)
		}
		if selector.Empty() {
			return fmt.Errorf("drivers[%d] is empty; give a label selector such as role=head", i)
		}
		d.drivers = append(d.drivers, selector)
	}
	return nil
}

// CheckDrivers says whose logs a definition keeps past the operator's clean-up.
func (r *Report) CheckDrivers(d *Definition) {
	switch {
	case d.IsLongLived() || d.Scheduled:
	case len(d.Drivers) == 0:
		r.note("it lists no drivers, so each pod's shadow and log go when the operator deletes that pod")
	default:
		r.note("the shadows of its drivers stay: %s", strings.Join(d.Drivers, " or "))
	}
}
