package translate

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// unheardOf is the name of no pod and no runtime. The answer to a job with it shows whether the remote checks such names.
const unheardOf = "farnode-dry-run-none"

// inquiry is the dry runs about one job's runtime.
type inquiry struct {
	definition *kinds.Definition
	copied     map[string]any
	guessed    []string
	dryRun     func(job map[string]any) error
}

// FindOutline asks the remote, in dry runs of a job's copy, which form of override its CRD has and which pods the runtime has.
// farnode cannot read either, with a Role in one namespace. An error is one of dryRun that may pass with time.
func FindOutline(d *kinds.Definition, host, copied map[string]any, dryRun func(job map[string]any) error) (kinds.Outline, error) {
	guess := d.GuessedOutline(host)
	q := inquiry{d, copied, guess.Pods, dryRun}
	for _, form := range d.Forms(host) {
		answer, err := q.ask(d.WithOnlyOverride(copied, form, unheardOf))
		outline := kinds.Outline{Form: form}
		switch {
		case err != nil:
		case lacksField(answer, d.Pods[form].List()):
			continue
		case d.Runtime.SaysUnknownPod(answer):
			outline.Pods, err = q.byOverrides(form)
		default:
			outline.Pods, err = q.byProbes()
		}
		return outline, err
	}
	// The remote will say of the copy itself which field it lacks.
	return guess, nil
}

// ask returns the remote's refusal of a job, if any. With err, it has given no answer about the runtime.
func (q inquiry) ask(job map[string]any) (refusal, err error) {
	switch err := q.dryRun(job); {
	// An API server looks at the name only after admission.
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil, nil
	case fault.IsDenial(err) && !q.definition.Runtime.SaysMissing(err):
		return err, nil
	default:
		return nil, err
	}
}

func (q inquiry) byOverrides(form int) (found []string, err error) {
	runtime := q.definition.Runtime
	for _, pod := range runtime.Pods {
		refusal, err := q.ask(q.definition.WithOnlyOverride(q.copied, form, pod.Name))
		if err != nil {
			return nil, err
		}
		// Any other refusal says nothing of the pod.
		guessStands := slices.Contains(q.guessed, pod.Name) && !runtime.SaysUnknownPod(refusal)
		if refusal == nil || guessStands {
			found = append(found, pod.Name)
		}
	}
	return found, nil
}

func (q inquiry) byProbes() (found []string, err error) {
	d := q.definition
	if _, err := q.ask(d.WithObjectsNamed(q.copied, unheardOf)); !d.Runtime.SaysMissing(err) {
		// Nothing there checks a job against its runtime, so every probe would pass.
		return q.guessed, err
	}
	for _, pod := range d.Runtime.Pods {
		isThere := slices.Contains(q.guessed, pod.Name)
		if !isThere && pod.Probe != nil {
			if isThere, err = q.probe(pod.Probe); err != nil {
				return nil, err
			}
		}
		if isThere {
			found = append(found, pod.Name)
		}
	}
	return found, nil
}

func (q inquiry) probe(p *kinds.Probe) (bool, error) {
	job, err := p.On(q.copied)
	if err != nil {
		return false, err
	}
	refusal, err := q.ask(job)
	return p.Finds(refusal), err
}

func lacksField(refusal error, path string) bool {
	return refusal != nil && strings.Contains(refusal.Error(), fmt.Sprintf("unknown field %q", path))
}
