package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const flytePluginsBlock = `
tasks:
  max-plugin-phase-versions: 100000
  task-plugins:
    enabled-plugins: [container, sidecar, K8S-ARRAY, " PyTorch ", Spark, spark]
    default-for-task-types: {container: container, spark: spark}
`

// withoutGroups is a setup's before. It gives farnode accounts that have no right in these API groups.
func withoutGroups(r *rig, options *sandbox.FarnodeOptions, groups ...string) {
	narrowed := func(all []rbacv1.PolicyRule) (rules []rbacv1.PolicyRule) {
		for _, rule := range all {
			rule.APIGroups = slices.DeleteFunc(rule.APIGroups, func(g string) bool { return slices.Contains(groups, g) })
			if len(rule.APIGroups) > 0 {
				rules = append(rules, rule)
			}
		}
		return rules
	}
	r.hostUser = r.host.ServiceAccount(r, r.namespace, "narrow")
	r.host.GrantClusterWide(r, r.hostUser, narrowed(box.HostRules(r, r.node, ""))...)
	r.remoteUser = r.remote.ServiceAccount(r, r.remoteNamespace, "narrow", narrowed(box.RemoteRules(r))...)
	options.HostKubeconfig, options.RemoteKubeconfig = r.hostUser.Kubeconfig, r.remoteUser.Kubeconfig
}

func TestOnlyEnabledKindsAreAskedForAndEachWaitsForItsOwnRights(t *testing.T) {
	parallel(t)
	const sparkGroup = "sparkoperator.k8s.io"
	r := newRig(t, setup{config: flytePluginsBlock, before: func(r *rig, options *sandbox.FarnodeOptions) {
		r.host.InstallCRDs(t, sandbox.RayJob, sandbox.SparkApplication, sandbox.PyTorchJob)
		r.remote.InstallCRDs(t, sandbox.SparkApplication, sandbox.PyTorchJob)
		options.Flags = []string{"--remote-namespace", r.remoteNamespace}
		withoutGroups(r, options, "ray.io", "kubernetes.dask.org", sparkGroup)
	}})
	ray, spark, pytorch := routingKind{r, sandbox.RayJob}, routingKind{r, sandbox.SparkApplication}, routingKind{r, sandbox.PyTorchJob}
	routingAwaitLog(r, "pytorch,spark")
	routingAwaitLog(r, "not farnode's: container, k8s-array, sidecar")
	routingAwaitLog(r, "may not watch the kind on the host")

	r.checkHas("the condition", r.awaitCondition("KindsWatched", corev1.ConditionFalse).Message, "sparkapplications")

	r.apply(routingRayJob("disabled", routingSelected, "", ""))
	r.apply(routingSparkJob("waits", routingSelected, ""))
	r.apply(pytorch.trainingJob("goes", ""))
	pytorch.awaitForwarded("goes")

	const read, write = "get list watch", "create update patch delete"
	awaitReason := func(reason, text string) {
		t.Helper()
		spark.awaitStatus("waits", reason+`: .*`+text+`.*"state":""`)
		r.awaitEvent("waits", reason, text)
	}
	r.host.GrantClusterWide(t, r.hostUser, sandbox.Rule(sparkGroup, "sparkapplications", read),
		sandbox.Rule(sparkGroup, "sparkapplications/status", "update"))
	awaitReason("RemoteForbidden", "forbids watching sparkapplications")
	r.remote.Grant(t, r.remoteUser, r.remoteNamespace, sandbox.Rule(sparkGroup, "sparkapplications", read))
	awaitReason("HostError", "cannot patch")
	r.host.GrantClusterWide(t, r.hostUser, sandbox.Rule(sparkGroup, "sparkapplications", "patch"))
	awaitReason("RemoteForbidden", "forbids creating sparkapplications")
	r.remote.Grant(t, r.remoteUser, r.remoteNamespace, sandbox.Rule(sparkGroup, "sparkapplications", write))
	spark.awaitForwarded("waits")
	r.awaitNoCondition("KindsWatched")

	ray.checkUntouched("disabled")
	requestsFor := func(c *sandbox.Cluster, user *sandbox.User, paths ...string) []sandbox.AuditEvent {
		return c.Audit(t, func(e sandbox.AuditEvent) bool {
			return e.User == user.Name && slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(e.URI, path) })
		})
	}
	r.equal("requests on the host for kinds that are off, and that it may not watch",
		requestsFor(r.host, r.hostUser, "/ray.io", "/kubernetes.dask.org"), "[]")
	r.equal("requests on the remote for kinds that are off",
		requestsFor(r.remote, r.remoteUser, "/ray.io", "/kubernetes.dask.org", "/tfjobs", "/mpijobs"), "[]")
}

func TestAMisspeltPluginStopsFarnodeWithTheRightName(t *testing.T) {
	parallel(t)
	for _, flag := range []string{"--enabled-plugins", "--default-for"} {
		farnode := box.StartFarnode(t, sandbox.FarnodeOptions{RemoteKubeconfig: "unread", Flags: []string{flag, " Ray, pytroch"}})
		if code, log := farnode.Wait(), farnode.Log(); code == 0 ||
			!strings.Contains(log, `unknown plugin "pytroch"; did you mean "pytorch"`) {
			t.Errorf("%s: farnode exited with %d and said: %s", flag, code, log)
		}
	}
}
