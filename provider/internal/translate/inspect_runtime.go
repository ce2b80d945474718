package translate

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// unheardOfPod is a name that no runtime has. A remote that takes an override of it checks none, and so cannot be asked.
const unheardOfPod = "farnode-no-such-pod"

// FindOutline asks the remote, in dry runs of a job's copy, which form of override its CRD has and which pods the runtime has.
// farnode cannot read either, with a Role in one namespace. An error is one of dryRun that may pass with time.
func FindOutline(d *kinds.Definition, host, copied map[string]any, dryRun func(job map[string]any) error) (kinds.Outline, error) {
	expected := d.ExpectedOutline(host)
	for _, form := range d.Forms(host) {
		ask := func(name string) error { return dryRun(d.WithOnlyOverride(copied, form, name)) }
		switch err := ask(unheardOfPod); {
		case lacksField(err, d.Pods[form].List()):
			continue
		case d.Runtime.SaysUnknownPod(err):
			pods, err := findPods(d.Runtime, expected.Pods, ask)
			return kinds.Outline{Form: form, Pods: pods}, err
		case mayPass(d.Runtime, err):
			return expected, err
		default:
			return kinds.Outline{Form: form, Pods: expected.Pods}, nil
		}
	}
	// The remote will say of the copy itself which field it lacks.
	return expected, nil
}

func findPods(runtime *kinds.Runtime, expected []string, ask func(name string) error) (found []string, err error) {
	for _, pod := range runtime.Pods {
		switch err := ask(pod.Name); {
		case runtime.SaysUnknownPod(err):
		case mayPass(runtime, err):
			return nil, err
		case isAdmitted(err), slices.Contains(expected, pod.Name):
			found = append(found, pod.Name)
		}
	}
	return found, nil
}

func lacksField(err error, path string) bool {
	return err != nil && strings.Contains(err.Error(), fmt.Sprintf("unknown field %q", path))
}

// isAdmitted relies on an API server's looking at the name only after admission.
func isAdmitted(err error) bool { return err == nil || apierrors.IsAlreadyExists(err) }

func mayPass(runtime *kinds.Runtime, err error) bool {
	isDenial := fault.IsDenial(err) && !runtime.SaysMissing(err)
	return !isAdmitted(err) && !isDenial
}
