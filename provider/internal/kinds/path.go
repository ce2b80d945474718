package kinds

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Path leads to places in an object: a.b is a field, a[] each item of a list, a.* each value of
// a map, and a["x.*"] each entry whose key matches, where * stands for any text.
type Path struct {
	text  string
	steps []step
	// only, if set, leaves out the values that do not match.
	only *regexp.Regexp
}

type step struct {
	key     string
	pattern *regexp.Regexp
	items   bool
}

var stepSyntax = regexp.MustCompile(`^(?:\.([\w*-]+)|\["([^"]+)"\]|\[\])`)

// ParsePath reads a path.
func ParsePath(text string) (Path, error) {
	path := Path{text: text}
	for rest := "." + text; rest != ""; {
		found := stepSyntax.FindStringSubmatch(rest)
		if found == nil {
			return Path{}, errors.New(`not a path such as spec.groups[].template, spec.roles.* or spec.conf["a.b.*"]`)
		}
		rest = rest[len(found[0]):]
		next := step{key: found[1] + found[2], items: found[0] == "[]"}
		if strings.Contains(next.key, "*") {
			next.pattern = regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(next.key), `\*`, "(.*?)") + "$")
		}
		path.steps = append(path.steps, next)
	}
	return path, nil
}

// UnmarshalJSON reads a path from a string.
func (p *Path) UnmarshalJSON(data []byte) error {
	var text string
	err := json.Unmarshal(data, &text)
	if err == nil {
		*p, err = ParsePath(text)
	}
	return err
}

// String returns the path as it was written.
func (p Path) String() string { return p.text }

// IsZero reports whether the path was left out.
func (p Path) IsZero() bool { return p.text == "" }

// Fields returns the field names of a path that leads to one place only, or else nil.
func (p Path) Fields() []string {
	var fields []string
	for _, s := range p.steps {
		if s.items || s.pattern != nil {
			return nil
		}
		fields = append(fields, s.key)
	}
	return fields
}

// leadsThrough reports whether the path goes through exactly these fields, whichever items of lists it takes.
func (p Path) leadsThrough(fields []string) bool {
	steps := slices.DeleteFunc(slices.Clone(p.steps), func(s step) bool { return s.items })
	return !p.IsZero() && slices.EqualFunc(steps, fields, step.matches)
}

func (s step) matches(field string) bool {
	if s.pattern != nil {
		return s.pattern.MatchString(field)
	}
	return s.key == field
}

// Place is one value that a path leads to.
type Place struct {
	// Where is the path with its wildcards filled in, for messages.
	Where string
	Value any
	// Parent and Key hold the value, unless it is an item of a list.
	Parent map[string]any
	Key    string
	// Tail is the text that the last * of the last step matched.
	Tail string

	item *any
}

// Set replaces the value.
func (p Place) Set(value any) {
	if p.item != nil {
		*p.item = value
		return
	}
	p.Parent[p.Key] = value
}

// IsAt reports whether two places are the same entry of the same map, whichever paths led to them.
func (p Place) IsAt(other Place) bool {
	return p.Parent != nil && p.Key == other.Key && reflect.ValueOf(p.Parent).Pointer() == reflect.ValueOf(other.Parent).Pointer()
}

// Find returns the places that hold a value, in a stable order.
func (p Path) Find(object map[string]any) []Place {
	if p.IsZero() {
		return nil
	}
	places := []Place{{Value: object}}
	for _, s := range p.steps {
		var next []Place
		for _, place := range places {
			next = append(next, s.from(place)...)
		}
		places = slices.DeleteFunc(next, func(p Place) bool { return p.Value == nil })
	}
	if p.only == nil {
		return places
	}
	return slices.DeleteFunc(places, func(place Place) bool { return !p.only.MatchString(fmt.Sprint(place.Value)) })
}

func (s step) from(parent Place) []Place {
	var places []Place
	if s.items {
		list, _ := parent.Value.([]any)
		for i := range list {
			places = append(places, Place{Where: fmt.Sprintf("%s[%d]", parent.Where, i), Value: list[i], item: &list[i]})
		}
		return places
	}
	fields, _ := parent.Value.(map[string]any)
	entry := func(key, tail string) Place {
		where := strings.TrimPrefix(parent.Where+"."+key, ".")
		return Place{Where: where, Value: fields[key], Parent: fields, Key: key, Tail: tail}
	}
	if s.pattern == nil {
		return []Place{entry(s.key, "")}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if found := s.pattern.FindStringSubmatch(key); found != nil {
			places = append(places, entry(key, found[len(found)-1]))
		}
	}
	return places
}
