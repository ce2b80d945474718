package translate

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// CheckRemotePolicies says which policy of the remote's own would open what the host's policies close for a workload's pods.
// Policies add up, so no twin can prevent that. d is nil for a pod.
func (r Rules) CheckRemotePolicies(onHost, onRemote []*networkingv1.NetworkPolicy, d *kinds.Definition, host, copied metav1.Object) error {
	for _, pods := range podLabelsOf(d, host, copied) {
		for _, policy := range onHost {
			if selected, _ := r.mayMatch(&policy.Spec.PodSelector, pods); !selected {
				continue
			}
			for _, direction := range directions(policy) {
				if opener := openedBy(onHost, onRemote, direction, pods); opener != "" {
					return r.PolicyFault(policy.Name, fmt.Sprintf("the remote's own policy %q allows these pods %s that it may not, "+
						"and policies add up", opener, direction))
				}
			}
		}
	}
	return nil
}

// openedBy returns the first name of a remote policy with a rule that the host's policies do not plainly allow too, or "".
func openedBy(onHost, onRemote []*networkingv1.NetworkPolicy, direction networkingv1.PolicyType, pods podLabels) string {
	var allowed []allowance
	for _, policy := range onHost {
		if Selects(&policy.Spec.PodSelector, pods.host) {
			allowed = append(allowed, allowances(policy, direction)...)
		}
	}
	allowsMore := func(theirs allowance) bool { return !slices.ContainsFunc(allowed, theirs.isWithin) }
	var openers []string
	for _, policy := range onRemote {
		applies := !marks.IsGenerated(policy.Name) && Selects(&policy.Spec.PodSelector, pods.copied)
		if applies && slices.ContainsFunc(allowances(policy, direction), allowsMore) {
			openers = append(openers, policy.Name)
		}
	}
	if len(openers) == 0 {
		return ""
	}
	return slices.Min(openers)
}

// allowance is a rule of either direction.
type allowance struct {
	peers []policyPeer
	ports []policyPort
}

func allowances(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType) (all []allowance) {
	switch {
	case !slices.Contains(directions(policy), direction):
	case direction == networkingv1.PolicyTypeIngress:
		for _, rule := range policy.Spec.Ingress {
			all = append(all, allowance{rule.From, rule.Ports})
		}
	default:
		for _, rule := range policy.Spec.Egress {
			all = append(all, allowance{rule.To, rule.Ports})
		}
	}
	return all
}

// isWithin compares no peers, since the same selector finds other pods on each cluster.
func (a allowance) isWithin(other allowance) bool {
	isUnlisted := func(port policyPort) bool {
		return !slices.ContainsFunc(other.ports, func(listed policyPort) bool { return equality.Semantic.DeepEqual(port, listed) })
	}
	portsAreListed := len(a.ports) > 0 && !slices.ContainsFunc(a.ports, isUnlisted)
	portsAreAllowed := len(other.ports) == 0 || portsAreListed
	return len(other.peers) == 0 && portsAreAllowed
}
