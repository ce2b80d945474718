package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

// NodeLabels are the labels that the virtual node has and the remote's nodes do not.
type NodeLabels labels.Set

// LabelsOf returns the virtual node's own labels.
func LabelsOf(c *config.Config) NodeLabels {
	own := NodeLabels{marks.ClusterLabel: c.NodeName, marks.TypeLabel: marks.TypeValue, corev1.LabelHostname: c.NodeName}
	maps.Copy(own, c.NodeLabels)
	if c.Pool != "" {
		own[marks.PoolLabel] = c.Pool
	}
	return own
}

// Selection is what a pod spec's selectors say about one virtual node.
type Selection struct {
	// OptedIn says that the spec asks for some farnode.dev label.
	OptedIn bool
	// Matches says that the node meets all that the spec asks of virtual nodes.
	Matches bool
	// Cluster and Pool are set where the spec allows one value only.
	Cluster, Pool string
}

// Select reads the spec's nodeSelector and required node affinity.
func (n NodeLabels) Select(spec *corev1.PodSpec) Selection {
	s := Selection{Matches: true, Cluster: pinned(spec, marks.ClusterLabel), Pool: pinned(spec, marks.PoolLabel)}
	for key, value := range spec.NodeSelector {
		s.OptedIn = s.OptedIn || marks.Ours(key)
		s.Matches = s.Matches && (!marks.Ours(key) || n[key] == value)
	}
	if terms := requiredTerms(spec); len(terms) > 0 {
		s.OptedIn = s.OptedIn || slices.ContainsFunc(terms, optsIn)
		s.Matches = s.Matches && len(n.remoteTerms(terms)) > 0
	}
	return s
}

// ToleratesNode reports whether the spec tolerates the virtual node's taint by its key.
func ToleratesNode(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == marks.ProviderTaint && (t.Operator == corev1.TolerationOpExists || t.Value == marks.ProviderValue)
	})
}

func requiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func optsIn(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		return marks.Ours(r.Key) && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists)
	})
}

func pinned(spec *corev1.PodSpec, key string) string {
	if value, ok := spec.NodeSelector[key]; ok {
		return value
	}
	var only string
	for _, term := range requiredTerms(spec) {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == key && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1
		})
		if i < 0 || only != "" && only != term.MatchExpressions[i].Values[0] {
			return ""
		}
		only = term.MatchExpressions[i].Values[0]
	}
	return only
}

// owns reports whether a requirement is about the virtual node, and not about the remote's nodes.
func (n NodeLabels) owns(key string, values ...string) bool {
	value, has := n[key]
	return marks.Ours(key) || has && slices.Contains(values, value)
}

func (n NodeLabels) meets(r corev1.NodeSelectorRequirement) bool {
	value, has := n[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	default:
		return has && r.Operator == corev1.NodeSelectorOpExists || !has && r.Operator == corev1.NodeSelectorOpDoesNotExist
	}
}

// remainder returns what a term asks of the remote's nodes, and whether the virtual node meets the rest.
func (n NodeLabels) remainder(term corev1.NodeSelectorTerm) (rest corev1.NodeSelectorTerm, met bool) {
	met = true
	others := func(own NodeLabels, all []corev1.NodeSelectorRequirement) (kept []corev1.NodeSelectorRequirement) {
		for _, r := range all {
			if own.owns(r.Key, r.Values...) {
				met = met && own.meets(r)
			} else {
				kept = append(kept, r)
			}
		}
		return kept
	}
	rest.MatchExpressions = others(n, term.MatchExpressions)
	rest.MatchFields = others(NodeLabels{metav1.ObjectNameField: n[marks.ClusterLabel]}, term.MatchFields)
	return rest, met
}

// remoteTerms returns the remainders of the terms that lead to this node. Where some terms opt in,
// the others are alternatives on the host.
func (n NodeLabels) remoteTerms(terms []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
	someOptIn := slices.ContainsFunc(terms, optsIn)
	var kept []corev1.NodeSelectorTerm
	for _, term := range terms {
		if rest, met := n.remainder(term); met && optsIn(term) == someOptIn {
			kept = append(kept, rest)
		}
	}
	return kept
}

func isEmptyTerm(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

// strip takes out of spec all that is about virtual nodes.
func (n NodeLabels) strip(spec *corev1.PodSpec) {
	if spec.NodeName == n[marks.ClusterLabel] {
		spec.NodeName = ""
	}
	maps.DeleteFunc(spec.NodeSelector, func(key, value string) bool { return n.owns(key, value) })
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, isNodeToleration)
	spec.TopologySpreadConstraints = slices.DeleteFunc(spec.TopologySpreadConstraints,
		func(c corev1.TopologySpreadConstraint) bool { return marks.Ours(c.TopologyKey) })
	a := spec.Affinity
	if a == nil {
		return
	}
	if a.NodeAffinity != nil {
		a.NodeAffinity = n.remoteAffinity(requiredTerms(spec), a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a.PodAffinity != nil {
		stripPodTerms(a.PodAffinity)
	}
	if a.PodAntiAffinity != nil {
		stripPodTerms((*corev1.PodAffinity)(a.PodAntiAffinity))
	}
	if *a == (corev1.Affinity{}) {
		spec.Affinity = nil
	}
}

func isNodeToleration(t corev1.Toleration) bool {
	return t.Key == marks.ProviderTaint || marks.Ours(t.Key)
}

func (n NodeLabels) remoteAffinity(required []corev1.NodeSelectorTerm, preferred []corev1.PreferredSchedulingTerm) *corev1.NodeAffinity {
	var affinity corev1.NodeAffinity
	// Terms are alternatives, so one with nothing left in it allows every node.
	if terms := n.remoteTerms(required); len(terms) > 0 && !slices.ContainsFunc(terms, isEmptyTerm) {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	for _, p := range preferred {
		if rest, met := n.remainder(p.Preference); met && !isEmptyTerm(rest) {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
				corev1.PreferredSchedulingTerm{Weight: p.Weight, Preference: rest})
		}
	}
	if affinity.Size() == 0 {
		return nil
	}
	return &affinity
}

func stripPodTerms(a *corev1.PodAffinity) {
	a.RequiredDuringSchedulingIgnoredDuringExecution = slices.DeleteFunc(a.RequiredDuringSchedulingIgnoredDuringExecution,
		func(t corev1.PodAffinityTerm) bool { return marks.Ours(t.TopologyKey) })
	a.PreferredDuringSchedulingIgnoredDuringExecution = slices.DeleteFunc(a.PreferredDuringSchedulingIgnoredDuringExecution,
		func(t corev1.WeightedPodAffinityTerm) bool { return marks.Ours(t.PodAffinityTerm.TopologyKey) })
}
