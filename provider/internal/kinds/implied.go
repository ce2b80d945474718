package kinds

import (
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/merge"
)

// Implied is the pod that an operator makes by itself when an object leaves a template out.
// farnode writes it out, so that this pod is translated like any other.
type Implied struct {
	// When is a CEL condition over spec. Without one, the operator always makes the pod.
	When string `json:"when"`
	// Spec is the operator's own pod spec, less the image of its first container.
	Spec map[string]any `json:"spec"`
	// ImageFrom leads to that image. The first place counts.
	ImageFrom Path `json:"imageFrom"`

	when cel.Program
}

// Image returns the image of the pod that the operator would make for an object, or "" if it would make none.
func (i *Implied) Image(object map[string]any) string {
	places := i.ImageFrom.Find(object)
	if len(places) == 0 || !i.isMade(object) {
		return ""
	}
	image, _ := places[0].Value.(string)
	return image
}

func (i *Implied) isMade(object map[string]any) bool {
	return i.when == nil || specMeets(i.when, object)
}

// UnwrittenPods returns the templates that an object leaves to its operator, and that cannot be written out for lack of an image.
func (d *Definition) UnwrittenPods(object map[string]any) (templates []Path) {
	for _, pod := range d.Pods {
		isLeftOut := pod.Implied != nil && len(pod.Template.Find(object)) == 0
		if isLeftOut && pod.Implied.isMade(object) && pod.Implied.Image(object) == "" {
			templates = append(templates, pod.Template)
		}
	}
	return templates
}

func (d *Definition) compileImplied() error {
	for i, pod := range d.Pods {
		if pod.Implied == nil {
			continue
		}
		if pod.Template.Fields() == nil || pod.Container != "" {
			return fmt.Errorf("pods[%d].implied needs a template without [] or *, and cannot go with container", i)
		}
		if err := pod.Implied.compile(); err != nil {
			return fmt.Errorf("pods[%d].implied: %w", i, err)
		}
	}
	return nil
}

func (i *Implied) compile() error {
	spec, err := merge.Strictly[corev1.PodSpec](i.Spec)
	switch {
	case err != nil:
		return fmt.Errorf("spec: %w", err)
	case len(spec.Containers) == 0 || spec.Containers[0].Image != "":
		return errors.New("spec needs a first container that has no image")
	case i.ImageFrom.IsZero():
		return errors.New("imageFrom is missing")
	case i.When != "":
		i.when, err = compile(i.When)
	}
	return err
}
