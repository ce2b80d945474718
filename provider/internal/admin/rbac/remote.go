package rbac

import (
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Remote returns all that farnode needs on the remote.
func Remote(c *config.Config, definitions []*kinds.Definition) []Rule {
	all := inEach(c.Remote.Scopes(), namespacedRules(c, definitions))
	// A Role in each namespace must stay enough, so these go only with a ClusterRole.
	if c.Remote.Scopes()[0] != "" {
		return all
	}
	if c.Remote.ReadNodes {
		all = append(all, rule("", "nodes", "list watch", "Add up the capacity").optional())
	}
	if c.Remote.CreateNamespaces {
		all = append(all, rule("", "namespaces", "create", "Make missing namespaces"))
	}
	return all
}

func namespacedRules(c *config.Config, definitions []*kinds.Definition) []Rule {
	portForward := rule("", "pods/portforward", "get create", "`kubectl port-forward`, and the tunnels to the relays")
	portForward.Optional = !c.Network.Enabled()
	all := []Rule{
		rule("", "pods", "get list watch create patch delete", "Run copies, and follow the pods of operators"),
		rule("", "secrets configmaps services", "get list watch create update delete", "Keep copies of what workloads name, and the anchor"),
		rule("", "events resourcequotas", "list watch", "Mirror events, and show the quota as capacity"),
		// It stays with networkPolicies.ignore, so that farnode can remove the twins that it has made.
		rule(networkingv1.GroupName, "networkpolicies", "list watch create update delete", "Work that a host NetworkPolicy selects").optional(),
		rule(policyv1.GroupName, "poddisruptionbudgets", "get list watch create update delete", "Have the host's budgets hold in a drain").optional(),
		rule("", "namespaces", "get watch", "Notice that the namespace is being deleted, in time to lift farnode's finalizers").optional(),
		rule("", "pods/log", "get", "`kubectl logs`"),
		rule("", "pods/exec pods/attach", "get create", "`kubectl exec`, `cp` and `attach`").optional(),
		portForward,
		rule("", "pods/ephemeralcontainers", "patch", "`kubectl debug`").optional(),
		rule("", "pods/resize", "patch", "Resizing in place").optional(),
		rule("metrics.k8s.io", "pods", "list", "`kubectl top`").optional(),
	}
	if c.Volumes.Provision {
		all = append(all, remoteVolumeRule())
	} else if len(c.Mappings.Claims) > 0 {
		all = append(all, rule("", "persistentvolumeclaims", "get", "The check of `mappings.claims` by `farnode doctor`").optional())
	}
	for _, d := range definitions {
		jobs := rule(d.Resource.Group, d.Resource.Plural, "get list watch create update patch delete", "Run copies of jobs")
		all = append(all, jobs.forPlugin(d.Plugin))
		for _, owner := range d.PodOwners {
			all = append(all, rule(owner.Group, owner.Plural, "get", "Find the job that a pod belongs to, for its shadow").forPlugin(d.Plugin))
		}
	}
	return all
}
