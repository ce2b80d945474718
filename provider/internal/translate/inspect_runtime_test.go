package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestDryRunsTellWhichPodsARuntimeHas(t *testing.T) {
	d := builtinKind("trainjob")
	denied := func(why string) error {
		return apierrors.NewForbidden(schema.GroupResource{}, "j", errors.New("admission webhook denied the request: "+why))
	}
	// remote takes one form, and answers so if the runtime has the pod.
	remote := func(form int, answer error, pods ...string) func(map[string]any) error {
		return func(job map[string]any) error {
			switch asked := d.OutlineOf(job); {
			case asked.Form != form:
				return apierrors.NewBadRequest(fmt.Sprintf("strict decoding error: unknown field %q", d.Pods[asked.Form].List()))
			case pods != nil && !slices.Contains(pods, asked.Pods[0]):
				return denied("must not have targetJob that doesn't exist in the runtime job template")
			default:
				return answer
			}
		}
	}
	// newest answers as Trainer 2.3 does for a runtime with a dataset initializer.
	newest := func(isForMPI bool, ofInitializer error) func(map[string]any) error {
		return func(job map[string]any) error {
			switch text := fmt.Sprint(job["spec"]); {
			case strings.Contains(text, "runtimeRef:map[name:"+unheardOf):
				return denied("it must be created before the TrainJob is created")
			case strings.Contains(text, "model:"):
				return denied("must have model-initializer job when trainJob is configured with input modelConfig")
			case strings.Contains(text, "dataset:"):
				return ofInitializer
			case strings.Contains(text, "OMPI_") && isForMPI:
				return denied("must not have reserved envs")
			default:
				return nil
			}
		}
	}
	noMount := denied("must have volumeMount with name - initializer in container dataset-initializer of the dataset-initializer job")
	outline := func(form int, pods ...string) *kinds.Outline { return &kinds.Outline{Form: form, Pods: pods} }
	for name, c := range map[string]struct {
		dryRun func(map[string]any) error
		want   *kinds.Outline
	}{
		"probes that pass":            {newest(false, nil), outline(0, "dataset-initializer", "node")},
		"probes that are refused":     {newest(true, noMount), outline(0, "dataset-initializer", "launcher", "node")},
		"an outage during the probes": {newest(true, errors.New("connection refused")), nil},
		"a runtime for MPI":           {remote(0, nil, "node", "launcher"), outline(0, "launcher", "node")},
		"the oldest CRD":              {remote(2, nil, "model-initializer"), outline(2, "model-initializer")},
		"no pod that is known":        {remote(0, nil, "own"), outline(0)},
		"a name that is taken":        {remote(0, apierrors.NewAlreadyExists(schema.GroupResource{}, "j"), "launcher"), outline(0, "launcher")},
		"no webhook":                  {remote(1, nil), outline(1, "node")},
		"a policy that denies probes": {remote(0, denied("no"), "node", "launcher"), outline(0, "node")},
		"no form that is known":       {remote(3, nil), outline(0, "node")},
		"a missing runtime":           {remote(0, denied("it must be created before the TrainJob is created")), nil},
		"an outage halfway":           {remote(0, errors.New("connection refused"), "node"), nil},
	} {
		copied := must(forwardTrainJob(t, trainerRules(t), "runtimeRef: {name: torch}", nil)).Object
		got, err := FindOutline(d, jobWith(t, "{}"), copied.Object, c.dryRun)
		if (err != nil) != (c.want == nil) {
			t.Errorf("%s: got %v and the error %v", name, got, err)
		} else if err == nil {
			checkSame(t, name, got, *c.want)
		}
	}
}
