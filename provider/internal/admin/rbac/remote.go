package rbac

import (
	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// Remote returns all that farnode needs on the remote.
func Remote(c *config.Config, definitions []*kinds.Definition) (all []Right) {
	for _, namespace := range c.Remote.Scopes() {
		for _, r := range inEachScope(definitions) {
			all = append(all, r.in(namespace))
		}
	}
	// A Role in each namespace must stay enough, so these go only with a ClusterRole.
	if c.Remote.Scopes()[0] != "" {
		return all
	}
	if c.Remote.ReadNodes {
		all = append(all, right("", "nodes", "list watch", "Add up the capacity").optional())
	}
	if c.Remote.CreateNamespaces {
		all = append(all, right("", "namespaces", "create", "Make missing namespaces"))
	}
	return all
}

func inEachScope(definitions []*kinds.Definition) []Right {
	all := []Right{
		right("", "pods", "get list watch create patch delete", "Run copies, and follow the pods of operators"),
		right("", "secrets configmaps services", "get list watch create update delete", "Keep copies of what workloads name, and the anchor"),
		right("", "events resourcequotas", "list watch", "Mirror events, and show the quota as capacity"),
		right("", "pods/log", "get", "`kubectl logs`"),
		right("", "pods/exec pods/attach pods/portforward", "get create", "`kubectl exec`, `cp`, `attach` and `port-forward`").optional(),
		right("", "pods/ephemeralcontainers", "patch", "`kubectl debug`").optional(),
		right("", "pods/resize", "patch", "Resizing in place").optional(),
		right("metrics.k8s.io", "pods", "list", "`kubectl top`").optional(),
	}
	for _, d := range definitions {
		all = append(all, right(d.Resource.Group, d.Resource.Plural, "get list watch create update patch delete", "Run copies of jobs").of(d.Plugin))
		for _, owner := range d.PodOwners {
			all = append(all, right(owner.Group, owner.Plural, "get", "Find the job that a pod belongs to, for its shadow").of(d.Plugin))
		}
	}
	return all
}
