package rbac

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

// HostAPI holds for the configs that let some pods talk to the host's API server.
var HostAPI = Condition{Set: []Key{"network.hostAPI"}}

// HostAccount returns the rule on the host for one entry of network.hostAPI.
func HostAccount(account config.HostAccount) Rule {
	return rule("", "serviceaccounts/token", "create", "Send on the requests of a listed account's pods, as that account").
		named(account.ServiceAccount).in(account.Namespace)
}

// hostAPIKeyRule has no create, not even by name: Kubernetes would fill a new Secret of the right type with the token of
// any account in the namespace, such as another node's. The type of a Secret that exists cannot change.
func hostAPIKeyRule(node string) Rule {
	return rule("", "secrets", "get update", "Keep the key of the proxy to the host's API").named(marks.HostAPISecret(node))
}

func apiServerEndpointsRule() Rule {
	return rule(discoveryv1.GroupName, "endpointslices", "list watch", "Tell whether a NetworkPolicy allows the host's API server").
		in(metav1.NamespaceDefault).optional()
}
