package kinds

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Outcome says whether a workload has ended, and how.
type Outcome int

// The outcomes.
const (
	Unfinished Outcome = iota
	Succeeded
	Failed
)

// celCostLimit bounds the work that a status from the remote can cause.
const celCostLimit = 1_000_000

var statusEnv = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(cel.Variable("spec", object), cel.Variable("status", object), cel.OptionalTypes())
})

func compile(expression string) (cel.Program, error) {
	if expression == "" {
		return nil, errors.New(`it is missing; give a CEL condition, or "false" for never`)
	}
	env, err := statusEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%q: %s", expression, issues.Errors()[0].Message)
	}
	if !ast.OutputType().IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("%q is not a condition", expression)
	}
	return env.Program(ast, cel.CostLimit(celCostLimit))
}

// Outcome reads an object's status. An expression that meets a missing field is false.
func (d *Definition) Outcome(object *unstructured.Unstructured) Outcome {
	if d.RecordsLoss() && marks.RecordOf(object).Lost {
		return Failed
	}
	status, _ := object.Object["status"].(map[string]any)
	if len(status) == 0 {
		return Unfinished
	}
	spec, _ := object.Object["spec"].(map[string]any)
	holds := func(program cel.Program) bool {
		result, _, err := program.Eval(map[string]any{"spec": spec, "status": status})
		return err == nil && result.Value() == true
	}
	switch {
	case holds(d.failed):
		return Failed
	case holds(d.succeeded):
		return Succeeded
	default:
		return Unfinished
	}
}

// Cause fills in one of a definition's Statuses.
type Cause struct {
	Reason, Message string
	Created, Now    time.Time
}

// Fill returns a new status from template. What it inserts is not looked at again.
func (c Cause) Fill(template map[string]any) map[string]any {
	return fillMap(template, strings.NewReplacer(
		"${reason}", c.Reason, "${message}", c.Message,
		"${created}", c.Created.UTC().Format(time.RFC3339), "${now}", c.Now.UTC().Format(time.RFC3339)))
}

// Over returns base with the filled template's fields in place of its own.
func (c Cause) Over(base, template map[string]any) map[string]any {
	status := map[string]any{}
	maps.Copy(status, base)
	maps.Copy(status, c.Fill(template))
	return status
}

func fillMap(template map[string]any, words *strings.Replacer) map[string]any {
	filled := make(map[string]any, len(template))
	for key, value := range template {
		filled[key] = fill(value, words)
	}
	return filled
}

func fill(template any, words *strings.Replacer) any {
	switch t := template.(type) {
	case string:
		return words.Replace(t)
	case map[string]any:
		return fillMap(t, words)
	case []any:
		filled := make([]any, len(t))
		for i, value := range t {
			filled[i] = fill(value, words)
		}
		return filled
	default:
		return t
	}
}
