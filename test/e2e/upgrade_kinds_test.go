package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// The installation had every plugin on, and its own definition of RayCluster. Its roles know none of the kinds that came since.
func TestNewBuiltInKindsHarmNoInstallationWithOldRoles(t *testing.T) {
	parallel(t)
	definition, err := os.ReadFile(filepath.Join("../..", releasedRayCluster))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		for _, c := range []*sandbox.Cluster{r.host, r.remote} {
			c.InstallCRDs(t, sandbox.TFJob, sandbox.RayCluster, sandbox.PaddleJob)
		}
		options.Flags = []string{"--remote-namespace", r.remoteNamespace, "--plugin-dir", mountedDir(t, "raycluster.yaml", string(definition))}
		routingWithWebhook(r, options)
		grantOnlyTheOldKinds(r, options)
	}})
	tensorflow, paddle := routingKind{r, sandbox.TFJob}, routingKind{r, sandbox.PaddleJob}

	r.apply(paddle.trainingJob("new-kind", ""))
	r.apply(tensorflow.trainingJob("old-kind", ""))
	r.apply(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: own-kind, labels: {` + routingSelected + `}},
  spec: {headGroupSpec: {template: {spec: {schedulerName: nobody, containers: [{name: head, image: none}]}}}}}`)
	r.create("plain", "true", unschedulable)
	tensorflow.awaitForwarded("old-kind")
	routingKind{r, sandbox.RayCluster}.awaitForwarded("own-kind")
	r.awaitCopy("plain")

	routingAwaitAdmission(r, r.host, r.namespace, sandbox.TFJob.Resource, tensorflow.trainingJob("probe", ""), "multikueue")
	admitted := r.host.Apply(r, r.namespace, r.expand(paddle.trainingJob("for-the-host", "")))[0]
	r.equal("managedBy of a kind that farnode may not watch", paddle.field(admitted, "spec.runPolicy.managedBy"), "null")

	routingAwaitLog(r, "takes the place of the built-in")
	routingAwaitLog(r, `cannot list resource \"paddlejobs`)
	log := r.farnode.Log()
	r.equal("false alarms about the host's operators", regexp.MustCompile(`a second time.*forbidden`).FindString(log), "")
	// A busy machine can cost farnode its lease, and each term says it once.
	if lines := strings.Count(log, `cannot list resource \"paddlejobs`); lines > strings.Count(log, "leading") {
		t.Errorf("the log has %d lines about the missing rule for one kind", lines)
	}

	// This is the user who must do without, so it is the one that doctor reviews.
	r.host.GrantClusterWide(r, r.hostUser, sandbox.Rule("apps", "deployments", "get list"))
	flags := append([]string{"--kubeconfig", r.hostUser.Kubeconfig, "--remote-kubeconfig", r.options.RemoteKubeconfig}, r.options.Flags...)
	lacking := r.shell().awaitFinding("host rights", "FAIL", "paddle", flags...)
	r.checkHas("the fix", lacking.YAML, "paddlejobs", "xgboostjobs", "rayservices")

	r.host.GrantClusterWide(r, r.hostUser, box.HostRules(r, r.node, "enabledPlugins: [paddle]")...)
	r.awaitEvent("new-kind", "RemoteForbidden", "paddlejobs")
}

func grantOnlyTheOldKinds(r *rig, options *sandbox.FarnodeOptions) {
	const plugins = "[dask, jobset, mpi, pytorch, ray, spark, tensorflow, raycluster]"
	r.hostUser = r.host.ServiceAccount(r, r.namespace, sandbox.UniqueName(r))
	// That release had no rule for a kind that was off.
	isForAKindThatIsOff := func(rule rbacv1.PolicyRule) bool {
		isNew := regexp.MustCompile(`jobs$|^rayservices|^leaderworkersets|^scheduledspark`).MatchString(rule.Resources[0])
		return isNew && slices.Equal(rule.Verbs, []string{"list", "watch"})
	}
	hostRules := box.HostRules(r, r.node, fmt.Sprintf("enabledPlugins: %s\nwebhook: {enabled: true}", plugins))
	r.host.GrantClusterWide(r, r.hostUser, slices.DeleteFunc(hostRules, isForAKindThatIsOff)...)
	var rules []rbacv1.PolicyRule
	for _, rule := range box.RemoteRules(r) {
		if isOld := rule.APIGroups[0] != "kubeflow.org" || rule.Resources[0] == "tfjobs"; isOld {
			rules = append(rules, rule)
		}
	}
	r.remoteUser = r.remote.ServiceAccount(r, r.remoteNamespace, "old", rules...)
	options.HostKubeconfig, options.RemoteKubeconfig = r.hostUser.Kubeconfig, r.remoteUser.Kubeconfig
}
