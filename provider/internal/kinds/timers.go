package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Timer is a time that an object gives its operator. Its expressions are CEL over metadata, spec and status.
// It does not run if either meets a missing field.
type Timer struct {
	// When is the condition under which it runs. Without it, always.
	When string `json:"when"`
	// Seconds gives a whole number, or a list of them of which the least counts.
	Seconds string `json:"seconds"`

	when, seconds *expression
}

// Deadline is a Timer at whose end the operator fails the job. It runs from the job's creation, and anew from each resume.
// Its status is the copy's, and is empty while there is none.
type Deadline struct {
	Timer
	// Reason is the operator's word for that failure. The default is DeadlineExceeded.
	Reason string `json:"reason"`
}

// DeadlineExceeded is the kubelet's word, and that of most operators.
const DeadlineExceeded = "DeadlineExceeded"

// Limit is the deadline that holds for one workload.
type Limit struct {
	Length time.Duration
	Reason string
}

var timerEnv = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(cel.Variable("metadata", object), cel.Variable("spec", object), cel.Variable("status", object), cel.OptionalTypes())
})

var reasonSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)

func (d *Definition) compileTimers() error {
	if len(d.Deadlines) > 0 && d.RecordsLoss() {
		return errors.New("deadlines needs failed and statuses.failed, to say that one has passed")
	}
	for i := range d.Deadlines {
		deadline := &d.Deadlines[i]
		if deadline.Reason = cmp.Or(deadline.Reason, DeadlineExceeded); !reasonSyntax.MatchString(deadline.Reason) {
			return fmt.Errorf("deadlines[%d]: reason is %q; want one word, such as %s", i, deadline.Reason, DeadlineExceeded)
		}
		if err := deadline.compile(); err != nil {
			return fmt.Errorf("deadlines[%d].%w", i, err)
		}
	}
	for i := range d.DeleteAfter {
		if err := d.DeleteAfter[i].compile(); err != nil {
			return fmt.Errorf("deleteAfter[%d].%w", i, err)
		}
	}
	return nil
}

func (t *Timer) compile() error {
	env, err := timerEnv()
	if err != nil {
		return err
	}
	if t.when, err = compileExpression(env, "when", cmp.Or(t.When, "true"), cel.BoolType); err != nil {
		return err
	}
	if t.seconds, err = compileExpression(env, "seconds", t.Seconds, cel.ListType(cel.IntType)); err != nil {
		t.seconds, err = compileExpression(env, "seconds", t.Seconds, cel.IntType)
	}
	return err
}

// length is false for a timer that does not run. The error says that its value is not a time.
func (t *Timer) length(job *unstructured.Unstructured, status map[string]any) (length time.Duration, runs bool, err error) {
	if status == nil {
		status = map[string]any{}
	}
	variables := map[string]any{"metadata": job.Object["metadata"], "spec": job.Object["spec"], "status": status}
	if holds, _, err := t.when.program.Eval(variables); err != nil || holds.Value() != true {
		return 0, false, nil
	}
	value, _, err := t.seconds.program.Eval(variables)
	if err != nil {
		return 0, false, nil
	}
	values, isList := plain(value).([]any)
	if !isList {
		values = []any{plain(value)}
	}
	// This is decades, and keeps a duration from overflowing.
	least := int64(math.MaxInt32)
	for _, item := range values {
		seconds, isWhole := item.(int64)
		if !isWhole {
			return 0, false, fmt.Errorf("seconds gives %v, which is not a whole number", item)
		}
		least = min(least, seconds)
	}
	return time.Duration(max(least, 0)) * time.Second, len(values) > 0 && least >= 0, nil
}

// Deadline returns the shortest that holds for a job whose copy has a status. That is nil if it has no copy.
func (d *Definition) Deadline(job *unstructured.Unstructured, status map[string]any) (limit Limit, has bool) {
	for _, deadline := range d.Deadlines {
		if length, runs, _ := deadline.length(job, status); runs && (!has || length < limit.Length) {
			limit, has = Limit{length, deadline.Reason}, true
		}
	}
	return limit, has
}

// TTL returns how long after its end the operator would delete a job.
func (d *Definition) TTL(job *unstructured.Unstructured) (ttl time.Duration, has bool) {
	status, _ := job.Object["status"].(map[string]any)
	for _, timer := range d.DeleteAfter {
		if length, runs, _ := timer.length(job, status); runs && (!has || length < ttl) {
			ttl, has = length, true
		}
	}
	return ttl, has
}

func (d *Definition) timers() []Timer {
	timers := slices.Clone(d.DeleteAfter)
	for _, deadline := range d.Deadlines {
		timers = append(timers, deadline.Timer)
	}
	return timers
}

// timerPaths returns the fields that the timers read. A misspelt one is no error in CEL: the timer would just never run.
func (d *Definition) timerPaths() (paths []Path) {
	for _, timer := range d.timers() {
		paths = slices.Concat(paths, fieldsRead(timer.When), fieldsRead(timer.Seconds))
	}
	return paths
}

func (r *Report) checkSampleTimers(d *Definition, name string, sample *unstructured.Unstructured) {
	status, _ := sample.Object["status"].(map[string]any)
	for _, timer := range d.timers() {
		if _, _, err := timer.length(sample, status); err != nil {
			r.problem("%s: %q under deadlines or deleteAfter: %v", name, timer.Seconds, err)
		}
	}
	if limit, has := d.Deadline(sample, status); has {
		r.note("%s: it fails as %s after %s", name, limit.Reason, limit.Length)
	}
	if ttl, has := d.TTL(sample); has {
		r.note("%s: it is deleted %s after its end", name, ttl)
	}
}
