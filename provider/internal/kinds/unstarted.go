package kinds

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

// A job that gets its selector from Kueue's flavour is the host operator's while it waits in its queue, and that
// operator writes its status. The job may still go to the remote if two things prove that it has never started:
//
//  1. It has been suspended from its creation until now. No status shows that, since operators wipe theirs as they suspend.
//     But the generation counts the writes to the spec, and the managed fields say whose they were.
//  2. The operator has started nothing since. The admission policies see to that, and the definition's
//     Unstarted covers a job that was admitted while they were not in force. A status can lag behind the pods,
//     so farnode also looks for those. A policy cannot, and so is told of any by marks.StartedOnHostAnnotation.

// firstAdmission is CEL over a job's managed fields, named writes, and its generation. Kueue edits a spec only to suspend or
// resume it, so if the job is not suspended and Kueue made the only edit, it was suspended before. An operator makes
// one more edit if it writes the spec back with empty fields, as KubeRay does when it adds its finalizer.
const firstAdmission = `[writes.filter(w, w.?fieldsV1[?"f:spec"].hasValue()).map(w, w.?manager.orValue(""))].all(editors, ` +
	`"` + marks.KueueManager + `" in editors && (generation == 2 || generation == 3 && size(editors) == 3 && ` +
	`writes.exists(w, w.?subresource.orValue("") == "status" && w.?manager.orValue("") in editors)))`

// NeverStartedCEL is NeverStarted for an admission policy, about the variable named job.
func (d *Definition) NeverStartedCEL(job string) string {
	if d.Unstarted == "" {
		return "false"
	}
	// Lists of one item give names to values. The line break ends a comment in Unstarted.
	proof := fmt.Sprintf("[%[1]s.metadata.?managedFields.orValue([])].all(writes, [%[1]s.metadata.?generation.orValue(0)].all(generation, %[2]s)) && "+
		"[%[1]s.?spec.orValue({})].all(spec, [%[1]s.?status.orValue({})].all(status, %[3]s\n))", job, firstAdmission, d.Unstarted)
	return NoHostPodsCEL(job) + " && " + proof
}

// NoHostPodsCEL says that farnode has found no pod that the host's operator made for the variable named job.
func NoHostPodsCEL(job string) string {
	return fmt.Sprintf(`%[1]s.metadata.?annotations[?%[2]q].orValue("none") != %[1]s.metadata.?uid.orValue("")`, job, marks.StartedOnHostAnnotation)
}

// NeverStarted reports whether Kueue has admitted a job for the first time, and no operator on the host has started it.
// It evaluates the text that the admission policies hold, so that farnode takes only what they keep from the operator.
func (d *Definition) NeverStarted(job *unstructured.Unstructured) bool {
	if d.neverStarted == nil {
		return false
	}
	result, _, err := d.neverStarted.Eval(map[string]any{"job": job.Object})
	return err == nil && result.Value() == true
}

func (d *Definition) compileUnstarted() error {
	if d.Unstarted == "" {
		return nil
	}
	alone, err := compile(d.Unstarted)
	if err != nil {
		return fmt.Errorf("unstarted: %w", err)
	}
	// To an admission policy, a missing field is an error and not false.
	if _, _, err := alone.Eval(map[string]any{"spec": map[string]any{}, "status": map[string]any{}}); err != nil {
		return fmt.Errorf("unstarted must allow for missing fields, as with has() or .?: %w", err)
	}
	env, err := jobEnv()
	if err != nil {
		return err
	}
	ast, issues := env.Compile(d.NeverStartedCEL("job"))
	if issues.Err() != nil {
		return fmt.Errorf("unstarted: %w", issues.Err())
	}
	d.neverStarted, err = env.Program(ast, cel.CostLimit(celCostLimit))
	return err
}

var jobEnv = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.Variable("job", cel.DynType), cel.OptionalTypes()) })
