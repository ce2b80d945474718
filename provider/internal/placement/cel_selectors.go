package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// RoutedPods selects the new pods that a route sends to the node. A pod that says where it runs is not among them,
// and neither is one that rules virtual nodes out, as farnode's own do.
func (p *Policy) RoutedPods() []Match {
	routable := and(
		`object.spec.?nodeName.orValue("") == ""`,
		fmt.Sprintf(`object.spec.?schedulerName.orValue("") != %q`, marks.ShadowScheduler),
		`!object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && o.kind == "DaemonSet")`,
		p.selectionOf(kinds.PlainPod, "object").isOpen())
	return withCondition(p.routes(config.Pods), routable)
}

// SelectingPods selects the new pods that ask for the node themselves, by name or by its labels, and that no real node can get.
func (p *Policy) SelectingPods() Match {
	return Match{Condition: and(
		fmt.Sprintf(`object.spec.?schedulerName.orValue("") != %q`, marks.ShadowScheduler),
		fmt.Sprintf(`(object.spec.?nodeName.orValue("") == "" ? %s : object.spec.nodeName == %q)`,
			p.selectionOf(kinds.PlainPod, "object").isOnlyVirtual(), p.config.NodeName))}
}

// WantedResources selects the new objects of a kind that Resource calls wanted.
func (p *Policy) WantedResources(d *kinds.Definition) []Match {
	s := p.selectionOf(d, "object")
	matches := append([]Match{{Condition: s.isWanted("false")}}, withCondition(p.routes(d.Plugin), s.isOpen())...)
	return withCondition(matches, "!"+d.QueuedInPartsCEL("object"))
}

// WantsCEL is WantedResources as one expression for an admission policy, about the variable named object.
func (p *Policy) WantsCEL(d *kinds.Definition, object string) string {
	routed := []string{"false"}
	for _, route := range p.routes(d.Plugin) {
		routed = append(routed, route.cel(object))
	}
	return and(p.selectionOf(d, object).isWanted(strings.Join(routed, " || ")), "!"+d.QueuedInPartsCEL(object))
}

// WholeCEL says, of an object that is wanted, that its Choice is not Split.
func (p *Policy) WholeCEL(d *kinds.Definition, object string) string {
	s := p.selectionOf(d, object)
	return s.bind(s.matches())
}

func withCondition(matches []Match, condition string) []Match {
	for i := range matches {
		matches[i].Condition = and(matches[i].Condition, condition)
	}
	return matches
}

// celSelection is selectAll as CEL. Its expressions see the node's labels as "own", the object's nodeSelectors
// as "selectors", and the terms of each required node affinity as "affinities".
type celSelection struct {
	own, selectors, affinities string
	// depth is how deeply the last two lists are nested.
	depth      int
	node, pool string
}

func (p *Policy) selectionOf(d *kinds.Definition, object string) celSelection {
	selectors, affinities := selectingPaths(d)
	s := celSelection{depth: 1, node: p.config.NodeName, pool: p.config.Pool}
	for _, path := range slices.Concat(selectors, affinities, d.PodFields.NodeSelectorKeys) {
		s.depth = max(s.depth, path.Wildcards())
	}
	var own, ofSelectors, ofAffinities []string
	for _, key := range slices.Sorted(maps.Keys(p.node)) {
		own = append(own, fmt.Sprintf("%q: %q", key, p.node[key]))
	}
	for _, path := range selectors {
		ofSelectors = append(ofSelectors, path.CEL(object, s.depth, "{}"))
	}
	for _, path := range d.PodFields.NodeSelectorKeys {
		ofSelectors = append(ofSelectors, path.TailsCEL(object, s.depth))
	}
	if d != kinds.PlainPod {
		ofSelectors = append(ofSelectors, labelsAsSelectors(object, s.depth))
	}
	for _, path := range affinities {
		terms := path.Below("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
		ofAffinities = append(ofAffinities, terms.CEL(object, s.depth, "[]"))
	}
	s.own = "{" + strings.Join(own, ", ") + "}"
	s.selectors = strings.Join(ofSelectors, " + ")
	s.affinities = strings.Join(append(ofAffinities, "[]"), " + ")
	return s
}

// selectingPaths returns where a kind has a nodeSelector, and where an affinity.
func selectingPaths(d *kinds.Definition) (selectors, affinities []kinds.Path) {
	for _, pod := range d.Pods {
		spec := pod.Spec
		if spec.IsZero() {
			spec = pod.Template.Below("spec")
		}
		selectors = append(selectors, spec.Below("nodeSelector"))
		affinities = append(affinities, spec.Below("affinity"))
	}
	return append(selectors, d.PodFields.NodeSelector...), append(affinities, d.PodFields.Affinity...)
}

// labelsAsSelectors is labelsAsSpecs.
func labelsAsSelectors(object string, depth int) string {
	selectors := fmt.Sprintf("%s.map(k, %[2]s.metadata.?labels[?k].hasValue(), dyn({k: %[2]s.metadata.labels[k]}))",
		list(marks.ClusterLabel, marks.PoolLabel), object)
	return strings.Repeat("[", depth-1) + selectors + strings.Repeat("]", depth-1)
}

// The parts of NodeLabels.Select. They are about a requirement r, a term t, a nodeSelector or a list of terms.
const (
	requirementIsOurs = `r.key.startsWith("` + marks.Prefix + `")`
	asksForLabel      = `r.operator in ["In", "Exists"]`
	requirementIsMet  = `r.key in own && own[r.key] in r.?values.orValue([]) ? ` + asksForLabel + ` : ` +
		`!` + requirementIsOurs + ` || r.operator == "NotIn" || r.operator == (r.key in own ? "Exists" : "DoesNotExist")`
	fieldIsMet = `r.key != "metadata.name" || !(own["` + marks.ClusterLabel + `"] in r.?values.orValue([])) || ` + asksForLabel

	termOptsIn = `t.?matchExpressions.orValue([]).exists(r, ` + requirementIsOurs + ` && ` + asksForLabel + `)`
	termIsMet  = `t.?matchExpressions.orValue([]).all(r, ` + requirementIsMet + `) && t.?matchFields.orValue([]).all(r, ` + fieldIsMet + `)`

	termsOptIn    = `terms.exists(t, ` + termOptsIn + `)`
	allTermsOptIn = `size(terms) > 0 && terms.all(t, ` + termOptsIn + `)`
	termsMatch    = `size(terms) == 0 || [` + termsOptIn + `].all(some, terms.exists(t, ` + termIsMet + ` && ` + termOptsIn + ` == some))`

	selectorOptsIn  = `selector.exists(k, k.startsWith("` + marks.Prefix + `"))`
	selectorMatches = `selector.all(k, !k.startsWith("` + marks.Prefix + `") || own[?k].orValue("") == selector[k])`
)

// isOpen holds for an object that neither asks for a virtual node nor rules this one out, and so is left to the routes.
func (s celSelection) isOpen() string { return s.bind(and(s.matches(), "!"+s.optedIn())) }

// isOnlyVirtual holds for a pod that this node matches and that no real node does. One term that does not opt in lets those in.
func (s celSelection) isOnlyVirtual() string {
	bySelector := s.over("selectors", "exists", "selector", selectorOptsIn)
	byAffinity := s.over("affinities", "exists", "terms", allTermsOptIn)
	return s.bind(and(s.matches(), "("+bySelector+" || "+byAffinity+")"))
}

// isWanted follows the cases of Resource, given CEL for routed.
func (s celSelection) isWanted(routed string) string {
	return s.bind(fmt.Sprintf("%s ? %s || %s : %s", s.matches(), s.optedIn(), routed, s.concernsNode()))
}

func (s celSelection) optedIn() string {
	return "(" + s.over("selectors", "exists", "selector", selectorOptsIn) + " || " + s.over("affinities", "exists", "terms", termsOptIn) + ")"
}

func (s celSelection) matches() string {
	return and(s.over("selectors", "all", "selector", selectorMatches), s.over("affinities", "all", "terms", termsMatch))
}

// concernsNode leaves out a cluster or pool that only an affinity names. Such an object is refused, so it never runs twice.
func (s celSelection) concernsNode() string {
	names := func(label, test string) string {
		return s.over("selectors", "exists", "selector", fmt.Sprintf("%[1]q in selector && selector[%[1]q] %s", label, test))
	}
	namesNode := names(marks.ClusterLabel, fmt.Sprintf("== %q", s.node))
	if s.pool == "" {
		return namesNode
	}
	return namesNode + " || " + and(names(marks.PoolLabel, fmt.Sprintf("== %q", s.pool)), names(marks.PoolLabel, fmt.Sprintf("!= %q", s.pool)))
}

// over applies a macro, such as exists, to the innermost items of a nested list.
func (s celSelection) over(nested, macro, item, test string) string {
	for level := 1; level < s.depth; level++ {
		inner := fmt.Sprint("level", level)
		test, item = fmt.Sprintf("%s.%s(%s, %s)", inner, macro, item, test), inner
	}
	return fmt.Sprintf("%s.%s(%s, %s)", nested, macro, item, test)
}

// bind names the three values by lists of one item, since a webhook's conditions have no variables.
func (s celSelection) bind(test string) string {
	return fmt.Sprintf("[%s].all(own, [%s].all(selectors, [%s].all(affinities, %s)))", s.own, s.selectors, s.affinities, test)
}
