package translate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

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
		if marks.Ours(key) {
			s.OptedIn = true
			s.Matches = s.Matches && n[key] == value
		}
	}
	if terms := RequiredTerms(spec); len(terms) > 0 {
		s.OptedIn = s.OptedIn || slices.ContainsFunc(terms, optsIn)
		s.Matches = s.Matches && len(n.remoteTerms(terms)) > 0
	}
	return s
}

// UnmetKeys returns those of farnode's labels by which a spec rules the node out. A key may come more than once.
func (n NodeLabels) UnmetKeys(spec *corev1.PodSpec) (keys []string) {
	for key, value := range spec.NodeSelector {
		if marks.Ours(key) && n[key] != value {
			keys = append(keys, key)
		}
	}
	if len(n.remoteTerms(RequiredTerms(spec))) > 0 {
		return keys
	}
	for _, term := range TermsForRemotes(spec) {
		for _, r := range term.MatchExpressions {
			if marks.Ours(r.Key) && !n.meets(r) {
				keys = append(keys, r.Key)
			}
		}
	}
	return keys
}

// ToleratesNode reports whether the spec tolerates the virtual node's taint by its key, with any effect.
// A toleration of every taint does not count: it is no request to leave the host.
func ToleratesNode(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		taint := corev1.Taint{Key: marks.ProviderTaint, Value: marks.ProviderValue, Effect: t.Effect}
		return t.Key == taint.Key && t.ToleratesTaint(klog.Background(), &taint, false)
	})
}

// RequiredTerms returns the terms of a spec's required node affinity.
func RequiredTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.NodeSelectorTerms
	}
	return nil
}

func optsIn(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		asksForLabel := r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists
		return marks.Ours(r.Key) && asksForLabel
	})
}

// pinned returns the one value that a spec allows for a label, or "" if it allows several.
func pinned(spec *corev1.PodSpec, key string) string {
	if value, ok := spec.NodeSelector[key]; ok {
		return value
	}
	var only string
	for _, term := range RequiredTerms(spec) {
		i := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			allowsOne := r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1
			return r.Key == key && allowsOne
		})
		if i < 0 {
			return ""
		}
		value := term.MatchExpressions[i].Values[0]
		if only != "" && only != value {
			return ""
		}
		only = value
	}
	return only
}

// owns reports whether a requirement is about the virtual node, and not about the remote's nodes.
func (n NodeLabels) owns(key string, values ...string) bool {
	value, has := n[key]
	namesOwnValue := has && slices.Contains(values, value)
	return marks.Ours(key) || namesOwnValue
}

func (n NodeLabels) meets(r corev1.NodeSelectorRequirement) bool {
	value, has := n[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return has
	case corev1.NodeSelectorOpDoesNotExist:
		return !has
	default:
		return false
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

// remoteTerms returns the remainders of the terms that lead to this node.
func (n NodeLabels) remoteTerms(terms []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
	var kept []corev1.NodeSelectorTerm
	for _, term := range termsForRemotes(terms) {
		if rest, met := n.remainder(term); met {
			kept = append(kept, rest)
		}
	}
	return kept
}

// TermsForRemotes returns the terms of a spec's required node affinity that can lead to a virtual node.
func TermsForRemotes(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	return termsForRemotes(RequiredTerms(spec))
}

// Where some terms opt in, the others are alternatives on the host.
func termsForRemotes(terms []corev1.NodeSelectorTerm) []corev1.NodeSelectorTerm {
	if !slices.ContainsFunc(terms, optsIn) {
		return terms
	}
	return slices.DeleteFunc(slices.Clone(terms), func(term corev1.NodeSelectorTerm) bool { return !optsIn(term) })
}

// SelectsOnlyVirtualNodes reports whether a spec rules out every real node. One term that does not opt in lets those in.
func SelectsOnlyVirtualNodes(spec *corev1.PodSpec) bool {
	for key := range spec.NodeSelector {
		if marks.Ours(key) {
			return true
		}
	}
	terms := RequiredTerms(spec)
	return len(terms) > 0 && !slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return !optsIn(term) })
}
