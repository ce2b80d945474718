package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// template is the text of a Helm template. It prints YAML itself, since a library would quote the actions in it.
type template struct{ text bytes.Buffer }

func newTemplate() *template {
	t := &template{}
	t.line("{{- /* " + strings.Trim(notice, "# \n") + " */}}")
	return t
}

func (t *template) line(text string) { t.text.WriteString(text + "\n") }

// block puts what body writes between an action, such as an if or a range, and its end.
func (t *template) block(action string, body func()) {
	t.line("{{- " + action + " }}")
	body()
	t.line("{{- end }}")
}

func (t *template) define(name string, body func()) {
	t.line("\n{{- define " + strconv.Quote(name) + " -}}")
	body()
	t.line("{{- end }}")
}

func (t *template) documents(objects ...install.Object) {
	for _, object := range objects {
		t.line("---")
		t.yaml(object)
	}
}

// yaml prints a map or a list.
func (t *template) yaml(value any) { t.nested("", "", untyped(value)) }

// nested starts its first line with first, which may hold the dash of a list, and the others with indent.
func (t *template) nested(first, indent string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if fitsOneLine(value[key]) {
				t.line(first + key + ": " + inline(value[key]))
			} else {
				t.line(first + key + ":")
				t.nested(indent+"  ", indent+"  ", value[key])
			}
			first = indent
		}
	case []any:
		for _, item := range value {
			write := func() { t.nested(indent+"- ", indent+"  ", item) }
			if loop := loopOver(item); loop != "" {
				t.block(loop, write)
			} else {
				write()
			}
		}
	default:
		t.line(first + inline(value))
	}
}

// fitsOneLine is true of a scalar, an empty map and a list of scalars.
func fitsOneLine(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !fitsOneLine(item) })
	}
	return true
}

// loopOver returns the action that repeats an item of a list, if one of the item's own fields calls for one.
func loopOver(item any) string {
	fields, _ := item.(map[string]any)
	for _, field := range fields {
		for placeholder, loop := range loops {
			if fitsOneLine(field) && strings.Contains(fmt.Sprint(field), placeholder) {
				return loop
			}
		}
	}
	return ""
}

// inline returns a value in YAML's flow style, with actions for its placeholders.
func inline(value any) string {
	var items []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, key+": "+inline(value[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range value {
			items = append(items, inline(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		if expression, isPlaceholder := expressions[value]; isPlaceholder {
			return "{{ " + expression + " | quote }}"
		}
		return substitute(strconv.Quote(value))
	case nil:
		return "null"
	}
	text := fmt.Sprint(value)
	if expression, isPlaceholder := expressions[text]; isPlaceholder {
		return "{{ " + expression + " | int }}"
	}
	return text
}

// substitute replaces the placeholders within a longer text.
func substitute(text string) string {
	for placeholder, expression := range expressions {
		text = strings.ReplaceAll(text, placeholder, "{{ "+expression+" }}")
	}
	return text
}

// untyped returns a value as its JSON has it. It takes only the generator's own values, which always encode.
func untyped(value any) (fields any) {
	data, err := json.Marshal(value)
	utilruntime.Must(err)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	utilruntime.Must(decoder.Decode(&fields))
	return fields
}
