package sandbox

import "github.com/farnode/farnode/test/sandbox/internal/programs"

// proportionalAutoscaler is pinned to the client-go of this module, and optimised, so that it is built from the same cache.
var proportionalAutoscaler = programs.Tool{
	Name: "proportional-autoscaler", Module: "github.com/kubernetes-sigs/cluster-proportional-autoscaler", Optimised: true,
}

// StartProportionalAutoscaler runs the real cluster-proportional-autoscaler for one Deployment, on a cluster of the test's own.
// params is the JSON of its --default-params. It needs root: the program always listens on port 8080, so it runs on the cluster's machine.
func (c *Cluster) StartProportionalAutoscaler(t T, namespace, deployment, params string) {
	t.Helper()
	c.sandbox.NeedNodes(t)
	binary, err := c.sandbox.store.Build(proportionalAutoscaler)
	check(t, err)
	kubeconfig := c.User(t, proportionalAutoscaler.Name, "system:masters").Kubeconfig
	check(t, c.daemon("autoscaler", binary, "--kubeconfig="+kubeconfig, "--namespace="+namespace, "--target=deployment/"+deployment,
		"--configmap="+deployment+"-autoscaler", "--default-params="+params, "--poll-period-seconds=1", "--logtostderr=true"))
	showOnFailure(t, c.path("autoscaler.log"))
}
