package kinds

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

var demandEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("spec", cel.DynType), cel.Variable("group", cel.DynType), cel.Variable("key", cel.StringType),
		cel.OptionalTypes(), ext.Math(), ext.Strings(), ext.TwoVarComprehensions(),
		cel.Function("jvmMiB", cel.Overload("jvmMiB_string_string", []*cel.Type{cel.StringType, cel.StringType}, cel.IntType,
			cel.BinaryBinding(func(size, unit ref.Val) ref.Val {
				mebibytes, err := jvmMiB(fmt.Sprint(size.Value()), fmt.Sprint(unit.Value()))
				if err != nil {
					return types.WrapErr(err)
				}
				return types.Int(mebibytes)
			}))))
})

var jvmSize = regexp.MustCompile(`^(\d+(?:\.\d+)?)(b|[kmgtp]i?b?)?$`)

// jvmMiB reads a size such as 512m or 2g, in which each unit is 1024 of the one before. A bare number is in bareUnit.
func jvmMiB(size, bareUnit string) (int64, error) {
	text := strings.ToLower(strings.TrimSpace(size))
	if strings.Trim(text, "0123456789") == "" {
		text += bareUnit
	}
	found := jvmSize.FindStringSubmatch(text)
	if found == nil || found[2] == "" {
		return 0, fmt.Errorf("%q is not a size such as 512m or 2g", size)
	}
	number, err := strconv.ParseFloat(found[1], 64)
	bytes := math.Ldexp(number, 10*strings.IndexByte("bkmgtp", found[2][0]))
	if err != nil || bytes >= math.MaxInt64 {
		return 0, fmt.Errorf("the size %q is too large", size)
	}
	return int64(bytes) >> 20, nil
}

// expression is one of a Demand.
type expression struct {
	field   string
	program cel.Program
}

func compileExpression(env *cel.Env, field, text string, result *cel.Type) (*expression, error) {
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s: the expression is missing", field)
	}
	ast, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%s: %q: %s", field, text, issues.Errors()[0].Message)
	}
	got := ast.OutputType()
	if eitherIsOpen := got.Kind() == types.DynKind || result.Kind() == types.DynKind; !eitherIsOpen && got.Kind() != result.Kind() {
		return nil, fmt.Errorf("%s: %q gives %s, not %s", field, text, got, result)
	}
	program, err := env.Program(ast, cel.CostLimit(celCostLimit), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, fmt.Errorf("%s: %q: %w", field, text, err)
	}
	return &expression{field, program}, nil
}

// scope holds the values of an expression's variables.
type scope map[string]any

// declare adds variables. CEL calls a function in a scope when it first needs the value, and keeps the result.
func (s scope) declare(variables []Variable) {
	for _, variable := range variables {
		s[variable.Name] = func() ref.Val {
			value, _, err := variable.compiled.program.Eval(map[string]any(s))
			if err != nil {
				return types.NewErr("%s: %v", variable.Name, err)
			}
			return value
		}
	}
}

// evaluate decodes an expression's value over what into holds, as if it were JSON. Without an expression, into stays as it is.
func evaluate[T any](e *expression, s scope, into *T) error {
	if e == nil {
		return nil
	}
	value, _, err := e.program.Eval(map[string]any(s))
	var data []byte
	if err == nil {
		data, err = json.Marshal(plain(value))
	}
	if err == nil {
		err = utiljson.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.field, err)
	}
	return nil
}

// plain turns a value of CEL into one that JSON can hold.
func plain(value ref.Val) any {
	switch v := value.(type) {
	case traits.Mapper:
		fields := map[string]any{}
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			fields[fmt.Sprint(key.Value())] = plain(v.Get(key))
		}
		return fields
	case traits.Lister:
		list := []any{}
		for items := v.Iterator(); items.HasNext() == types.True; {
			list = append(list, plain(items.Next()))
		}
		return list
	case types.Null:
		return nil
	default:
		return value.Value()
	}
}

// withoutNulls copies a value less its blank fields, so that an expression needs to allow only for missing ones.
func withoutNulls(value any) any {
	switch v := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, field := range v {
			if field != nil {
				fields[key] = withoutNulls(field)
			}
		}
		return fields
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = withoutNulls(item)
		}
		return list
	default:
		return value
	}
}
