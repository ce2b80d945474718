package pool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// match says whether a member has the labels that a workload asks for. A higher one is better.
type match int

const (
	mismatched match = iota
	unknown
	matched
)

// selection is a match, with the requirement that decided it.
type selection struct {
	match
	asked corev1.NodeSelectorRequirement
}

func worse(a, b selection) selection {
	if b.match < a.match {
		return b
	}
	return a
}

// selects judges the nodeSelector and the required node affinity of each spec.
func (p Pool) selects(m Member, specs []*corev1.PodSpec) selection {
	result := selection{match: matched}
	for _, spec := range specs {
		for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
			asked := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}}
			result = worse(result, selection{p.meets(m, asked), asked})
		}
		if terms := translate.TermsForRemotes(spec); len(terms) > 0 {
			result = worse(result, p.meetsAny(m, terms))
		}
	}
	return result
}

func (p Pool) meetsAny(m Member, terms []corev1.NodeSelectorTerm) (best selection) {
	for i, term := range terms {
		if met := p.meetsTerm(m, term); i == 0 || met.match > best.match {
			best = met
		}
	}
	return best
}

func (p Pool) meetsTerm(m Member, term corev1.NodeSelectorTerm) selection {
	result := selection{match: matched}
	for _, asked := range term.MatchExpressions {
		result = worse(result, selection{p.meets(m, asked), asked})
	}
	for _, asked := range term.MatchFields {
		// The only field is the node's name.
		asked.Key = corev1.LabelHostname
		result = worse(result, selection{p.meets(m, asked), asked})
	}
	return result
}

// meets goes by the virtual node's own label, and by the values that the remote's nodes have.
func (p Pool) meets(m Member, asked corev1.NodeSelectorRequirement) match {
	own, hasOwn := m.Labels[asked.Key]
	onMachines := m.Machines.Labels[asked.Key]
	allows := func(value string) bool { return allowsValue(asked, value) }
	wantsAbsence := asked.Operator == corev1.NodeSelectorOpNotIn || asked.Operator == corev1.NodeSelectorOpDoesNotExist
	namesOwn := hasOwn && slices.Contains(asked.Values, own)
	if marks.IsNodeLabel(asked.Key) && !marks.Ours(asked.Key) && !namesOwn {
		// Every virtual node has such a label, which says nothing of the remote's nodes. It can still name another member.
		hasOwn = asked.Key == corev1.LabelHostname && slices.ContainsFunc(asked.Values, p.hasMember)
	}
	switch {
	case hasOwn && allows(own):
		return matched
	case hasOwn && wantsAbsence:
		return mismatched
	case slices.ContainsFunc(onMachines, allows):
		return matched
	case wantsAbsence && len(onMachines) > 0:
		// Some of the nodes may lack the key.
		return unknown
	case wantsAbsence:
		return matched
	case hasOwn || len(onMachines) > 0 || marks.Ours(asked.Key):
		return mismatched
	default:
		return unknown
	}
}

func (p Pool) hasMember(name string) bool {
	_, found := p.Member(name)
	return found
}

func allowsValue(asked corev1.NodeSelectorRequirement, value string) bool {
	switch asked.Operator {
	case corev1.NodeSelectorOpIn:
		return slices.Contains(asked.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !slices.Contains(asked.Values, value)
	case corev1.NodeSelectorOpExists:
		return true
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if len(asked.Values) != 1 {
			return false
		}
		has, hasErr := strconv.ParseInt(value, 10, 64)
		bound, boundErr := strconv.ParseInt(asked.Values[0], 10, 64)
		isBeyond := has != bound && (has > bound) == (asked.Operator == corev1.NodeSelectorOpGt)
		return hasErr == nil && boundErr == nil && isBeyond
	default:
		return false
	}
}

// affinity adds up the weights of the preferred terms that a member is known to meet.
func (p Pool) affinity(m Member, specs []*corev1.PodSpec) (score int) {
	for _, spec := range specs {
		if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
			continue
		}
		for _, preferred := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			if p.meetsTerm(m, preferred.Preference).match == matched {
				score += int(preferred.Weight)
			}
		}
	}
	return score
}

func describeRequirement(r corev1.NodeSelectorRequirement) string {
	switch {
	case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
		return r.Key + "=" + r.Values[0]
	case len(r.Values) == 0:
		return fmt.Sprint(r.Key, " ", r.Operator)
	default:
		return fmt.Sprint(r.Key, " ", r.Operator, " ", r.Values)
	}
}

// mayGrowLabels reports whether a member may get a node with labels that none of its nodes has now, as from a group
// that is scaled to zero. That is worth trying only if its config says that it can grow, and no member has them.
func (p Pool) mayGrowLabels(m Member, w Workload) bool {
	isStated := func(l Limit) bool { return l.Origin == placement.FromConfig }
	if !m.Machines.InCloud || !slices.ContainsFunc(m.Room[""], isStated) {
		return false
	}
	m.Machines.Labels = nil
	hasThem := func(other Member) bool { return p.selects(other, w.Specs).match == matched }
	return p.selects(m, w.Specs).match != mismatched && !slices.ContainsFunc(p.Members, hasThem)
}
