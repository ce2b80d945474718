package config

import (
	"cmp"
	"fmt"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// NetworkPolicies says how the host's NetworkPolicies follow their pods to the remote.
type NetworkPolicies struct {
	// Ignore lets workloads run on the remote without the host's policies.
	Ignore bool `json:"ignore,omitempty"`
	// Operators are the remote's operators that must reach the pods which they make. Every policy's twin admits them.
	Operators []Operator `json:"operators,omitempty"`
	// SharedCIDRs are private address ranges that mean the same on both clusters.
	SharedCIDRs []string `json:"sharedCIDRs,omitempty"`
}

// Operator selects the pods of an operator on the remote.
type Operator struct {
	Namespace string `json:"namespace"`
	// PodLabels narrow it to some pods of that namespace.
	PodLabels map[string]string `json:"podLabels,omitempty"`
}

func (n NetworkPolicies) check() error {
	var errs []error
	for i, operator := range n.Operators {
		where := fmt.Sprintf("networkPolicies.operators[%d]", i)
		errs = append(errs,
			checkValue(where+".namespace", operator.Namespace, validation.IsDNS1123Label),
			checkSelector(where+".podLabels", &metav1.LabelSelector{MatchLabels: operator.PodLabels}))
	}
	for _, cidr := range n.SharedCIDRs {
		_, err := netip.ParsePrefix(cidr)
		errs = append(errs, require(err == nil, "networkPolicies.sharedCIDRs: %q is not a range such as 10.20.0.0/16", cidr))
	}
	return cmp.Or(errs...)
}
