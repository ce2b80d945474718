package marks

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// NetworkPolicyKind is the kind of the twin that a host NetworkPolicy has on the remote.
const NetworkPolicyKind = "NetworkPolicy"

// NetworkPolicyResource stands for those twins in an anchor. It has no group, since an entry with one is a custom resource.
const NetworkPolicyResource = "networkpolicies"

// NetworkPolicyName names the twin of a host NetworkPolicy.
func (o Owner) NetworkPolicyName(policy types.NamespacedName) string {
	return o.generated(policy.Name, NetworkPolicyKind, policy.Namespace, policy.Name)
}

// PodLabels are on every remote pod that runs for a host namespace, whether it is a copy or an operator made it.
func (o Owner) PodLabels(hostNamespace string) labels.Set {
	return labels.Set{OwnerLabel: o.ID(), HostNamespaceLabel: hostNamespace}
}
