package kinds

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
)

// podExpressions returns the CEL that a definition hands on when it is embedded.
func (d *Definition) podExpressions() (texts []*string) {
	var demands []*Demand
	for _, pod := range d.Pods {
		if pod.Implied != nil {
			texts = append(texts, &pod.Implied.When)
		}
		demands = append(demands, pod.Demand)
	}
	if d.HasRuntime() {
		for i, pod := range d.Runtime.Pods {
			texts, demands = append(texts, &d.Runtime.Pods[i].When, &d.Runtime.Pods[i].SureWhen), append(demands, pod.Demand)
		}
	}
	for _, demand := range demands {
		if demand == nil {
			continue
		}
		texts = append(texts, &demand.Count, &demand.Name, &demand.After)
		for i := range demand.Variables {
			texts = append(texts, &demand.Variables[i].Expression)
		}
		for _, list := range [][]string{demand.Resources, demand.Adds} {
			for i := range list {
				texts = append(texts, &list[i])
			}
		}
	}
	return texts
}

// withSpecAt returns an expression that reads the value at a path wherever it read the variable spec.
func withSpecAt(path Path, expression string) (string, error) {
	if expression == "" {
		return "", nil
	}
	// Without macros, each name in the tree is one in the text.
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.ClearMacros())
	if err != nil {
		return "", err
	}
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return "", fmt.Errorf("%q: %s", expression, issues.Errors()[0].Message)
	}
	var ends []int
	celast.PreOrderVisit(parsed.NativeRep().Expr(), celast.NewExprVisitor(func(e celast.Expr) {
		if at, found := parsed.NativeRep().SourceInfo().GetOffsetRange(e.ID()); found && e.AsIdent() == "spec" {
			ends = append(ends, int(at.Start)+len("spec"))
		}
	}))
	slices.Sort(ends)
	text := []rune(expression)
	for _, end := range slices.Backward(ends) {
		text = slices.Insert(text, end, []rune(selectors(env, path.Fields()[1:]))...)
	}
	return string(text), nil
}

// selectors returns the CEL that leads through fields. It uses a dot where CEL allows one, since CheckCRD follows only those.
func selectors(env *cel.Env, fields []string) (text string) {
	for _, field := range fields {
		if _, issues := env.Parse("spec." + field); issues.Err() == nil && variableName.MatchString(field) {
			text += "." + field
		} else {
			text += fmt.Sprintf("[%q]", field)
		}
	}
	return text
}
