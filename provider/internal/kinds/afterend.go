package kinds

import (
	"fmt"
	"slices"
	"strings"
)

// AfterEnd says what a job still takes and keeps once it has ended. With the zero value, no edit reaches its copy,
// since an operator may take any write for the order to run the job again.
type AfterEnd struct {
	// Edits are the fields, with all below them, whose edits cannot start the job again, and so still reach its copy.
	Edits []Path `json:"edits"`
	// OnHost are fields whose edits have their effect on the host, and are neither sent nor refused.
	OnHost []Path `json:"onHost"`
	// Because tells the user why no other edit is sent.
	Because string `json:"because"`
	// Remains are the children that may go on making pods.
	Remains []Remnant `json:"remains"`
}

// Remnant is a child that can outlive the end of its job, such as a cluster.
type Remnant struct {
	// Kind is one of those under PodOwners.
	Kind string `json:"kind"`
	// Name is the field of the job that holds the child's name.
	Name Path `json:"name"`
}

// Child names an object that an operator has made for a job.
type Child struct {
	Resource Resource
	Name     string
}

// Sends reports whether an edit at a place reaches the copy of an ended job. The item of a list stands in brackets.
func (a AfterEnd) Sends(place []string) bool { return anyCovers(a.Edits, place) }

// StaysOnHost reports whether an edit at a place needs no copy.
func (a AfterEnd) StaysOnHost(place []string) bool { return anyCovers(a.OnHost, place) }

func anyCovers(paths []Path, place []string) bool {
	leadsTo := func(s step, part string) bool {
		if s.items {
			return strings.HasPrefix(part, "[")
		}
		return s.matches(part)
	}
	return slices.ContainsFunc(paths, func(p Path) bool {
		return len(place) >= len(p.steps) && slices.EqualFunc(p.steps, place[:len(p.steps)], leadsTo)
	})
}

// Remnants returns the children that an ended job may have left. They need not exist.
func (d *Definition) Remnants(job map[string]any) (children []Child) {
	for _, remnant := range d.AfterEnd.Remains {
		for _, place := range remnant.Name.Find(job) {
			if name, _ := place.Value.(string); name != "" {
				children = append(children, Child{d.PodOwners[d.ownerIndex(remnant.Kind)], name})
			}
		}
	}
	return children
}

func (d *Definition) ownerIndex(kind string) int {
	return slices.IndexFunc(d.PodOwners, func(r Resource) bool { return r.Kind == kind })
}

func (a AfterEnd) paths() []Path {
	paths := slices.Concat(a.Edits, a.OnHost)
	for _, remnant := range a.Remains {
		paths = append(paths, remnant.Name)
	}
	return paths
}

func (d *Definition) checkAfterEnd() error {
	for _, path := range slices.Concat(d.AfterEnd.Edits, d.AfterEnd.OnHost) {
		isWithin := func(start string) bool { return strings.HasPrefix(path.text, start) }
		if !slices.ContainsFunc([]string{"spec.", "metadata.labels", "metadata.annotations"}, isWithin) {
			return fmt.Errorf("afterEnd: %q is no path within spec, metadata.labels or metadata.annotations", path)
		}
	}
	for i, remnant := range d.AfterEnd.Remains {
		if d.ownerIndex(remnant.Kind) < 0 || remnant.Name.IsZero() {
			return fmt.Errorf("afterEnd.remains[%d] needs a name, and a kind that podOwners lists", i)
		}
	}
	return nil
}
