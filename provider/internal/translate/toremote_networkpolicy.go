package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

type (
	policyPeer = networkingv1.NetworkPolicyPeer
	policyPort = networkingv1.NetworkPolicyPort
	egressRule = networkingv1.NetworkPolicyEgressRule
)

// Placement says that a host namespace has work in a remote namespace.
type Placement struct{ Host, Remote string }

// PolicyContext is all that the twin of a NetworkPolicy depends on, besides the policy and the Rules.
type PolicyContext struct {
	// Namespace is where on the remote the twin goes.
	Namespace string
	// Work is everywhere that the node has work.
	Work []Placement
	// NamespaceLabels returns those of a host namespace, and whether there is one of that name.
	NamespaceLabels func(name string) (labels.Set, bool)
	// Routes are the ports of the relays in Namespace.
	Routes []RelayRoute
	// HostAPI is nil if those relays have no port for the host's API.
	HostAPI *HostAPIRoute
	// RemotePolicies are those that are in Namespace already.
	RemotePolicies []*networkingv1.NetworkPolicy
}

// twinBuilder works out one twin. Whatever it cannot say in the remote's terms it leaves closed, with a note.
type twinBuilder struct {
	PolicyContext
	rules Rules
	host  *networkingv1.NetworkPolicy
	notes []string
}

// HasTwin is false for a policy that selects its pods by a label which their copies lack.
func HasTwin(policy *networkingv1.NetworkPolicy) bool {
	return hostKeyIn(&policy.Spec.PodSelector) == ""
}

// NetworkPolicy returns the twin of a host policy for which HasTwin is true. It isolates the remote pods of the policy's
// namespace as the policy would on the host, and allows no more.
func (r Rules) NetworkPolicy(host *networkingv1.NetworkPolicy, context PolicyContext) Copy[*networkingv1.NetworkPolicy] {
	b := &twinBuilder{PolicyContext: context, rules: r, host: host}
	name := r.Owner.NetworkPolicyName(types.NamespacedName{Namespace: host.Namespace, Name: host.Name})
	twin := &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: context.Namespace},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *r.In(context.Namespace).copiesOf(&host.Spec.PodSelector, host.Namespace), PolicyTypes: directions(host),
		},
	}
	if b.mayOpen(networkingv1.PolicyTypeIngress) {
		twin.Spec.Ingress = b.ingress()
	}
	if b.mayOpen(networkingv1.PolicyTypeEgress) {
		twin.Spec.Egress = b.egress()
	}
	r.Owner.Stamp(twin, marks.NetworkPolicyKind, marks.SourceOf(host))
	return Copy[*networkingv1.NetworkPolicy]{Object: twin.DeepCopy(), Notes: b.notes}
}

// directions fills in the API server's default, which a policy from a file lacks.
func directions(policy *networkingv1.NetworkPolicy) []networkingv1.PolicyType {
	switch {
	case len(policy.Spec.PolicyTypes) > 0:
		return policy.Spec.PolicyTypes
	case len(policy.Spec.Egress) > 0:
		return []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress}
	default:
		return []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	}
}

// mayOpen reports whether the twin gets rules for a direction. Policies add up, so a tenant's rule would open what the
// remote's owner has closed. A policy of theirs that needs some label closes nothing to a tenant, who can leave the label out.
func (b *twinBuilder) mayOpen(direction networkingv1.PolicyType) bool {
	if !slices.Contains(directions(b.host), direction) {
		return false
	}
	operatorsPod := b.rules.Owner.PodLabels(b.host.Namespace)
	copied := labels.Merge(operatorsPod, b.rules.Owner.Labels(kinds.PodKind))
	var closedBy []string
	for _, policy := range b.RemotePolicies {
		selectsWork := Selects(&policy.Spec.PodSelector, operatorsPod) || Selects(&policy.Spec.PodSelector, copied)
		if selectsWork && !marks.IsGenerated(policy.Name) && slices.Contains(directions(policy), direction) {
			closedBy = append(closedBy, policy.Name)
		}
	}
	if len(closedBy) > 0 {
		b.note("the remote's own policy %q isolates these pods for %s, so the remote's rules decide that in place of these",
			slices.Min(closedBy), direction)
	}
	return len(closedBy) == 0
}

func (b *twinBuilder) ingress() (rules []networkingv1.NetworkPolicyIngressRule) {
	for i, rule := range b.host.Spec.Ingress {
		// A rule that has lost all its peers would admit everybody.
		if from := b.peers(fmt.Sprintf("ingress[%d].from", i), rule.From); len(from) > 0 || len(rule.From) == 0 {
			rules = append(rules, networkingv1.NetworkPolicyIngressRule{From: from, Ports: rule.Ports})
		}
	}
	var operators []policyPeer
	for _, operator := range b.rules.Config.NetworkPolicies.Operators {
		// A tenant can give its pods the operator's labels, but cannot take farnode's off them.
		notForwarded := metav1.LabelSelectorRequirement{Key: marks.OwnerLabel, Operator: metav1.LabelSelectorOpDoesNotExist}
		pods := &metav1.LabelSelector{MatchLabels: operator.PodLabels, MatchExpressions: []metav1.LabelSelectorRequirement{notForwarded}}
		operators = append(operators, policyPeer{NamespaceSelector: namespaceNamed(operator.Namespace), PodSelector: pods})
	}
	if len(operators) > 0 {
		rules = append(rules, networkingv1.NetworkPolicyIngressRule{From: operators})
	}
	return rules
}

func (b *twinBuilder) peers(list string, peers []policyPeer) (translated []policyPeer) {
	for i, peer := range peers {
		where := fmt.Sprintf("%s[%d]", list, i)
		if peer.IPBlock != nil {
			translated = append(translated, b.addresses(where, peer.IPBlock)...)
		} else {
			translated = append(translated, b.pods(where, peer)...)
		}
	}
	return translated
}

// pods returns the remote pods that stand for those of a peer. A remote namespace is never taken for the host's of the same name.
func (b *twinBuilder) pods(where string, peer policyPeer) (translated []policyPeer) {
	if key := hostKeyIn(peer.PodSelector); key != "" {
		b.note("%s is left out, as it selects by the label %s, which stays on the host", where, key)
		return nil
	}
	hostsIn := map[string][]string{}
	for _, work := range append(slices.Clip(b.Work), Placement{Host: b.host.Namespace, Remote: b.Namespace}) {
		if b.coversNamespace(peer, work.Host) {
			hostsIn[work.Remote] = append(hostsIn[work.Remote], work.Host)
		}
	}
	for _, remote := range slices.Sorted(maps.Keys(hostsIn)) {
		copies := policyPeer{PodSelector: b.rules.In(remote).copiesOf(peer.PodSelector, hostsIn[remote]...)}
		if remote != b.Namespace {
			copies.NamespaceSelector = namespaceNamed(remote)
		}
		translated = append(translated, copies)
	}
	if peer.NamespaceSelector != nil {
		b.note("%s stands only for the pods that this node runs for those namespaces, and for none of the remote's own", where)
	}
	return translated
}

func (b *twinBuilder) coversNamespace(peer policyPeer, namespace string) bool {
	if peer.NamespaceSelector == nil {
		return namespace == b.host.Namespace
	}
	set, exists := b.NamespaceLabels(namespace)
	return exists && Selects(peer.NamespaceSelector, set)
}

// copiesOf narrows a selector, which may be nil, to the pods that this node runs for some host namespaces.
func (r Rules) copiesOf(selector *metav1.LabelSelector, hostNamespaces ...string) *metav1.LabelSelector {
	narrowed := r.forCopiedLabels(selector)
	narrowed.MatchLabels = labels.Merge(narrowed.MatchLabels, labels.Set{marks.OwnerLabel: r.Owner.ID()})
	narrowed.MatchExpressions = append(narrowed.MatchExpressions, metav1.LabelSelectorRequirement{
		Key: marks.HostNamespaceLabel, Operator: metav1.LabelSelectorOpIn, Values: slices.Compact(slices.Sorted(slices.Values(hostNamespaces))),
	})
	return narrowed
}

// forCopiedLabels returns a new selector that asks the same of the labels as copies have them.
func (r Rules) forCopiedLabels(selector *metav1.LabelSelector) *metav1.LabelSelector {
	translated := cmp.Or(selector.DeepCopy(), &metav1.LabelSelector{})
	r.matchCopiedLabels(translated)
	return translated
}

func (b *twinBuilder) note(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

func namespaceNamed(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: name}}
}

// Selects is true for a nil selector, as in a NetworkPolicy's peer. An API server stores none that cannot be parsed.
func Selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// requirementsOf returns none for a nil selector.
func requirementsOf(selector *metav1.LabelSelector) labels.Requirements {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil
	}
	requirements, _ := parsed.Requirements()
	return requirements
}

// hostKeyIn returns the first key of a selector that stays on the host, or "".
func hostKeyIn(selector *metav1.LabelSelector) string {
	for _, requirement := range requirementsOf(selector) {
		if isHostKey(requirement.Key()) {
			return requirement.Key()
		}
	}
	return ""
}
