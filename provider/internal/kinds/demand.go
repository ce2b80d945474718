package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/cel-go/cel"
)

// Demand says how many pods an operator makes of a template, and what it adds to them. Its strings are CEL over:
//
//   - spec, the object's;
//   - group, the value at the last [] or * of the template's path, or what holds the template if the path has neither;
//   - key, the name of the field that holds group, or "" for an item of a list.
type Demand struct {
	// Variables name values for the expressions after them.
	Variables []Variable `json:"variables"`
	// Count is the number of pods. Without it there is one.
	Count string `json:"count"`
	// Resources each give requests and limits for the main container, which replace those of the same name.
	Resources []string `json:"resources"`
	// Adds each give a part of a pod spec. Its containers join the template's, and its other fields replace the template's.
	Adds []string `json:"adds"`
	// Name is what After calls this group.
	Name string `json:"name"`
	// After lists the names of the groups that must end before this one starts.
	After string `json:"after"`

	count, name, after *expression
	resources, adds    []*expression
}

// Variable is a named CEL expression. It is evaluated only if it is used.
type Variable struct {
	Name       string `json:"name"`
	Expression string `json:"expression"`

	compiled *expression
}

var variableName = regexp.MustCompile(`^[a-zA-Z]\w*$`)

func (d *Definition) compileDemands() error {
	for i, pod := range d.Pods {
		if pod.Demand == nil {
			continue
		}
		if err := pod.Demand.compile(); err != nil {
			return fmt.Errorf("pods[%d].demand.%w", i, err)
		}
	}
	return nil
}

func (d *Demand) compile() error {
	if (d.Name == "") != (d.After == "") {
		return errors.New("name and after need each other")
	}
	env, err := d.compileVariables()
	if err != nil {
		return err
	}
	optional := func(field, text string, result *cel.Type) (compiled *expression) {
		if text != "" && err == nil {
			compiled, err = compileExpression(env, field, text, result)
		}
		return compiled
	}
	d.count = optional("count", d.Count, cel.IntType)
	d.name = optional("name", d.Name, cel.StringType)
	d.after = optional("after", d.After, cel.ListType(cel.StringType))
	if err == nil {
		d.resources, err = compileMaps(env, "resources", d.Resources)
	}
	if err == nil {
		d.adds, err = compileMaps(env, "adds", d.Adds)
	}
	return err
}

// compileVariables returns the environment that has them all.
func (d *Demand) compileVariables() (*cel.Env, error) {
	env, err := demandEnv()
	if err != nil {
		return nil, err
	}
	taken := []string{"spec", "status", "group", "key"}
	for i, variable := range d.Variables {
		field := fmt.Sprintf("variables[%d]", i)
		if !variableName.MatchString(variable.Name) || slices.Contains(taken, variable.Name) {
			return nil, fmt.Errorf("%s: the name is %q; want a word that is none of %v", field, variable.Name, taken)
		}
		taken = append(taken, variable.Name)
		if d.Variables[i].compiled, err = compileExpression(env, field, variable.Expression, cel.DynType); err != nil {
			return nil, err
		}
		if env, err = env.Extend(cel.Variable(variable.Name, cel.DynType)); err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
	}
	return env, nil
}

func compileMaps(env *cel.Env, field string, texts []string) (all []*expression, err error) {
	for i, text := range texts {
		compiled, err := compileExpression(env, fmt.Sprintf("%s[%d]", field, i), text, cel.MapType(cel.StringType, cel.DynType))
		if err != nil {
			return nil, err
		}
		all = append(all, compiled)
	}
	return all, nil
}

// expressions returns the text of each.
func (d *Demand) expressions() []string {
	if d == nil {
		return nil
	}
	texts := slices.Concat([]string{d.Count, d.Name, d.After}, d.Resources, d.Adds)
	for _, variable := range d.Variables {
		texts = append(texts, variable.Expression)
	}
	return texts
}
