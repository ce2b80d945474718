package kinds

import (
	"fmt"
	"slices"
	"strings"
)

// This file is Find as CEL, for the host's admission. Kubernetes 1.30 cannot flatten a list, so each wildcard
// makes a list within a list. The caller gives all its paths the same depth, and can then join their results.

// Below returns the path to a field within each place.
func (p Path) Below(fields ...string) Path {
	for _, field := range fields {
		p = p.then("."+field, step{key: field})
	}
	return p
}

// Wildcards counts the steps that lead to several places. It is the least depth that the path needs.
func (p Path) Wildcards() (count int) {
	for _, s := range p.steps {
		if s.isWildcard() {
			count++
		}
	}
	return count
}

// CEL returns an expression for the values at the path in object. missing stands in for a field that is not set, or is null.
func (p Path) CEL(object string, depth int, missing string) string {
	return celPlaces(object, "", p.steps, depth, func(from, _ string, fields []step) string { return celLookup(from, fields, missing) })
}

// TailsCEL is CEL for a path whose last key ends in *. Each place gives a map of one entry, from its Tail to its value.
func (p Path) TailsCEL(object string, depth int) string {
	pattern := p.steps[len(p.steps)-1].pattern
	if pattern == nil {
		return "[]"
	}
	head := strings.TrimSuffix(pattern.String(), "(.*?)$")
	return celPlaces(object, "", p.steps, depth, func(value, key string, _ []step) string {
		return fmt.Sprintf("{%[1]s.substring(size(%[1]s.find(%[2]q))): string(%[3]s)}", key, head, value)
	})
}

func (s step) isWildcard() bool { return s.items || s.pattern != nil }

// celLeaf makes the expression for one place. It gets the value and the key of the last wildcard, and the steps after that.
type celLeaf func(from, key string, fields []step) string

func celPlaces(from, key string, steps []step, depth int, leaf celLeaf) string {
	at := slices.IndexFunc(steps, step.isWildcard)
	if at < 0 {
		return strings.Repeat("[", depth) + "dyn(" + leaf(from, key, steps) + ")" + strings.Repeat("]", depth)
	}
	each, rest := fmt.Sprint("at", depth), steps[at+1:]
	if steps[at].items {
		return fmt.Sprintf("%s.map(%s, %s)", celLookup(from, steps[:at], "[]"), each, celPlaces(each, "", rest, depth-1, leaf))
	}
	entries := celLookup(from, steps[:at], "{}")
	return fmt.Sprintf("%[1]s.map(%[2]s, %[2]s.matches(%[3]q), %[4]s)",
		entries, each, steps[at].pattern, celPlaces(entries+"["+each+"]", each, rest, depth-1, leaf))
}

func celLookup(from string, fields []step, missing string) string {
	if len(fields) == 0 {
		return from
	}
	for _, field := range fields {
		from += fmt.Sprintf("[?%q]", field.key)
	}
	// The host stores a blank field as null where the CRD has no schema for it.
	return fmt.Sprintf("[dyn(%[1]s.orValue(%[2]s))].map(found, found == null ? dyn(%[2]s) : found)[0]", from, missing)
}
