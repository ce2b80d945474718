package kinds

import (
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Probe is a change to a job by whose dry run the remote shows that the runtime has a pod. It is for an operator that
// takes an override of any pod, but checks other fields against the runtime.
type Probe struct {
	Path  Path `json:"path"`
	Value any  `json:"value"`
	// Refusal is a regular expression for a refusal which shows that the pod is there.
	Refusal string `json:"refusal"`
	// Passes says that no refusal shows it too.
	Passes bool `json:"passes"`

	refusal *regexp.Regexp
}

// On returns a job with the change.
func (p *Probe) On(object map[string]any) (map[string]any, error) {
	object = runtime.DeepCopyJSON(object)
	return object, unstructured.SetNestedField(object, p.Value, p.Path.Fields()...)
}

// Finds reads the answer to the dry run.
func (p *Probe) Finds(refusal error) bool {
	if refusal == nil {
		return p.Passes
	}
	return says(p.refusal, refusal)
}

func (p *Probe) compile() (err error) {
	tells := p.Passes || p.Refusal != ""
	if p.Path.Fields() == nil || p.Value == nil || !tells {
		return errors.New("probe needs a path without [] or *, a value, and refusal or passes")
	}
	if p.refusal, err = optionalPattern(p.Refusal); err != nil {
		return fmt.Errorf("probe.refusal: %w", err)
	}
	return nil
}

// WithObjectsNamed returns a job in which each reference to an Object, such as that to its runtime, has one name.
func (d *Definition) WithObjectsNamed(object map[string]any, name string) map[string]any {
	object = runtime.DeepCopyJSON(object)
	for _, ref := range d.References {
		if ref.To != Object {
			continue
		}
		for _, place := range ref.Path.Find(object) {
			place.Set(name)
		}
	}
	return object
}
