package placement

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
)

// Match selects objects in the terms of a webhook. An object must meet all of its fields.
type Match struct {
	// Namespaces and Objects select by label. Nil selects all.
	Namespaces, Objects *metav1.LabelSelector
	// Condition is CEL. It cannot hold the first selector, as a webhook's conditions do not see the namespace's labels.
	Condition string
}

// routes is routed as Matches, of which an object must meet one.
func (p *Policy) routes(plugin string) (matches []Match) {
	for _, route := range p.config.RoutesFor(plugin) {
		for _, allowed := range p.admitted() {
			condition := allowed.Condition
			if len(route.Namespaces) > 0 {
				condition = and(inNamespaces(route.Namespaces), condition)
			}
			matches = append(matches, Match{both(route.NamespaceSelector, allowed.Namespaces), route.Selector, condition})
		}
	}
	return matches
}

// admitted is Admits as Matches, of which a namespace must meet one.
func (p *Policy) admitted() (matches []Match) {
	host, onRemote := p.config.Host, p.remoteTakesNamespace()
	if len(host.Namespaces) > 0 {
		matches = append(matches, Match{Condition: and(inNamespaces(host.Namespaces), onRemote)})
	}
	if host.NamespaceSelector != nil || len(host.Namespaces) == 0 {
		matches = append(matches, Match{Namespaces: host.NamespaceSelector, Condition: onRemote})
	}
	return matches
}

// remoteTakesNamespace is the part of Admits that is about remote.namespaces and the remote's system namespaces.
func (p *Policy) remoteTakesNamespace() string {
	switch remote := p.config.Remote; {
	case len(remote.Namespaces) > 0:
		return "request.namespace in " + list(remote.Namespaces...)
	case remote.Namespace != "":
		return "true"
	}
	system := slices.Clone(systemNamespaces)
	if p.RemoteAccount != nil {
		system = append(system, p.RemoteAccount().Namespace)
	}
	return fmt.Sprintf("(!%s || request.namespace in %s)", inNamespaces(system), list(p.config.Host.Namespaces...))
}

// cel is the whole Match as one expression for an admission policy, which does see the namespace's labels.
func (m Match) cel(object string) string {
	return and(slices.Concat([]string{m.Condition}, selectorCEL(m.Objects, object), selectorCEL(m.Namespaces, "dyn(namespaceObject)"))...)
}

func requirements(selector *metav1.LabelSelector) (all []metav1.LabelSelectorRequirement) {
	if selector == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		values := []string{selector.MatchLabels[key]}
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: values})
	}
	return append(all, selector.MatchExpressions...)
}

// both returns the selector for what two select.
func both(a, b *metav1.LabelSelector) *metav1.LabelSelector {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &metav1.LabelSelector{MatchExpressions: append(requirements(a), requirements(b)...)}
}

// selectorCEL returns a test for each requirement.
func selectorCEL(selector *metav1.LabelSelector, object string) (tests []string) {
	for _, r := range requirements(selector) {
		label := fmt.Sprintf("%s.metadata.?labels[?%q]", object, r.Key)
		test := label + ".hasValue()"
		if len(r.Values) > 0 {
			test = and(test, label+".value() in "+list(r.Values...))
		}
		if r.Operator == metav1.LabelSelectorOpNotIn || r.Operator == metav1.LabelSelectorOpDoesNotExist {
			test = "!(" + test + ")"
		}
		tests = append(tests, test)
	}
	return tests
}

// patternToken finds the parts of a pattern: a class, an escaped character, or any other.
var patternToken = regexp.MustCompile(`(?s)\[(?:\\.|[^\]\\])*\]|\\.|.`)

func inNamespaces(patterns config.Patterns) string {
	var alternatives []string
	for _, pattern := range patterns {
		alternatives = append(alternatives, patternToken.ReplaceAllStringFunc(pattern, tokenRegexp))
	}
	return fmt.Sprintf("request.namespace.matches(%q)", "^("+strings.Join(alternatives, "|")+")$")
}

// tokenRegexp tries each character that a namespace's name may have, so none of the pattern's own text reaches the regular expression.
func tokenRegexp(token string) string {
	if token == "*" {
		return ".*"
	}
	var matching string
	for _, character := range "abcdefghijklmnopqrstuvwxyz0123456789-" {
		if matches, _ := path.Match(token, string(character)); matches {
			matching += string(character)
		}
	}
	if len(matching) == 1 {
		return matching
	}
	// No name has an underscore. It keeps the class from being empty.
	return "[_" + matching + "]"
}

func and(tests ...string) string { return "(" + strings.Join(tests, " && ") + ")" }

func list(values ...string) string {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, strconv.Quote(value))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
