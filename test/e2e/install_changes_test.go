package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

// The first of these is in force at once, and the second needs a restart.
const (
	reloadedSetting = "rewrites: {images: [{from: sandbox.local, to: mirror.example}]}\n"
	restartSetting  = "profiling: true\n"
)

func (r *rig) writeFile(text string) string {
	r.Helper()
	file := filepath.Join(r.TempDir(), "file.yaml")
	r.must(os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (r joinedRig) get(kind, path string) string {
	r.Helper()
	return r.atHome("get", kind, "farnode-"+r.node, "-o", "jsonpath="+path)
}

func (r joinedRig) storedConfig() string { return r.get("configmap", `{.data.config\.yaml}`) }

// rejoin does not wait for the pods.
func (r joinedRig) rejoin(args ...string) string {
	r.Helper()
	return r.shell().do(append([]string{"join", r.node, "--timeout=0"}, args...)...)
}

// No pod runs on this host. Each subtest has a node of its own.
func TestAChangeOfAnInstallationRestartsAndDropsNoMoreThanItMust(t *testing.T) {
	parallel(t)
	base := &rig{T: t, host: box.ControlPlane(t, "host"), remote: box.Cluster(t, "east"), namespace: "default"}
	joined := func(name string, test func(joinedRig), args ...string) {
		base.runNow(name, func(sub *rig) { test(sub.joinWith(box.FarnodeBinary(sub), sandbox.UniqueName(t), args...)) })
	}
	joined("join replaces the pods only for a setting that needs it", joinedRig.checkOnlyRestartSettingsRoll)
	base.runNow("so does the chart", (*rig).checkTheChartRollsOnlyForRestartSettings)
	base.runNow("kustomize leaves that to farnode", (*rig).checkKustomizeDoesNotRoll)
	joined("a dry run shows the difference", joinedRig.checkDryRunShowsTheDifference)
	joined("what was changed by hand stays or is named", joinedRig.checkChangesByHand)
	joined("a new config keeps what flags set and names what goes", joinedRig.checkANewConfig)
	joined("plugins and certificates are mounted and stay", joinedRig.checkMounts)
	joined("leave saves the config", joinedRig.checkLeaveSaves, "--replicas=3")
	base.runNow("an old release's installation keeps its settings", func(r *rig) {
		r.joinWith(box.OldRelease(r).Binary, sandbox.UniqueName(t)).checkUpgradeKeepsSettings()
	})
}

// joinWith installs a node, and does not wait for its pods.
func (r *rig) joinWith(binary, node string, args ...string) joinedRig {
	r.node, r.remoteNamespace = node, sandbox.Namespace(r.T, r.remote)
	r.shell(binary).do(append([]string{"join", node, "--timeout=0", "--remote-context=east", "--remote-namespace", r.remoteNamespace,
		"--remote-server=https://east.example.com", "--enabled-plugins=ray", "--pool=gpu"}, args...)...)
	return joinedRig{r, "farnode"}
}

func (r joinedRig) checkUpgradeKeepsSettings() {
	r.atHome("set", "resources", "deployment", "farnode-"+r.node, "--requests=memory=1Gi")
	config := r.storedConfig()
	r.checkHas("the dry run", r.rejoin("--dry-run"), "Rights on the host:\n", "pods: they are replaced")
	r.equal("join takes the old release's fields for a person's", strings.Contains(r.rejoin(), "overwrites"), false)
	r.equal("the config", r.storedConfig(), config)
	r.equal("the memory", r.get("deployment", "{..containers[0].resources.requests.memory}"), "1Gi")
	r.checkHas("the dry run afterwards", r.rejoin("--dry-run"), "Other objects on the host: no change", "pods: they keep running")
}

func (r joinedRig) checkOnlyRestartSettingsRoll() {
	pods := func(config string) string {
		r.rejoin("--enabled-plugins=ray", "--config", r.writeFile(configHeader+config))
		return r.get("deployment", "{.spec.template}")
	}
	before := pods("")
	r.equal("the pods after a rewrite", pods(reloadedSetting), before)
	r.equal("the pods stay for a setting that needs a restart", pods(restartSetting) == before, false)
}

func (r *rig) checkTheChartRollsOnlyForRestartSettings() {
	chart, err := filepath.Abs("../../manifests/helm/farnode")
	r.must(err)
	pods := func(config string) string {
		return r.shell(box.Helm(r)).do("template", "east", chart, "--set=existingSecret=a", "--show-only=templates/deployment.yaml",
			"--values", r.writeFile("config:\n  pool: a\n  "+config))
	}
	before := pods("")
	r.equal("the pods after a rewrite", pods(reloadedSetting), before)
	r.equal("the pods stay for a setting that needs a restart", pods(restartSetting) == before, false)
}

// kustomizeExample returns the directory of the node east in a copy of the example.
func (r *rig) kustomizeExample() string {
	dir := r.TempDir()
	r.must(os.CopyFS(dir, os.DirFS("../../manifests/kustomize")))
	return filepath.Join(dir, "example", "east")
}

func (r *rig) checkKustomizeDoesNotRoll() {
	overlay := r.kustomizeExample()
	pods := func(config string) map[string]any {
		r.must(os.WriteFile(filepath.Join(overlay, "config.yaml"), []byte(configHeader+config), 0o600))
		return r.objectsIn(r.host.Kubectl(r, "kustomize", overlay))["Deployment farnode/farnode-east"]
	}
	r.equal("the pods after a rewrite", pods(reloadedSetting), pods(""))
	r.checkHas("the manifests", r.host.Kubectl(r, "kustomize", overlay), "--exit-for-restart")
}

func (r joinedRig) checkDryRunShowsTheDifference() {
	state := func() string {
		versions := []string{"-o", "jsonpath={range .items[*]}{.metadata.name} {.metadata.generation} {.data} {.rules}{end}", "-l", "farnode.dev/node=" + r.node}
		return r.atHome(append([]string{"get", "deployments,configmaps,secrets,clusterroles"}, versions...)...) +
			r.remote.Kubectl(r, append([]string{"get", "roles,secrets,serviceaccounts", "--all-namespaces"}, versions...)...)
	}
	before := state()
	unchanged := r.rejoin("--dry-run")
	r.equal("parts with no change", strings.Count(unchanged, ": no change\n"), 4)
	r.checkHas("the dry run", unchanged, "pods: they keep running")

	printed := r.rejoin("--dry-run", "--enabled-plugins=spark", "--remote-server=https://other.example.com")
	r.Log(printed)
	order := `(?s)^Rights on the remote:.*\+ [a-z, ]+ sparkapplications.*- [a-z, ]+ rayjobs.ray.io` +
		`.*Rights on the host:.*\+ update sparkapplications.sparkoperator.k8s.io/status` +
		`.*Other objects on the host:.*Secret farnode/\S+ changes; its values are not shown.*\+ +- spark.*pods: they are replaced`
	r.equal("the dry run has the rights and then the rest", regexp.MustCompile(order).MatchString(printed), true)
	for _, unwanted := range []string{"eyJ", r.get("secret", "{.data.kubeconfig}")[:16], "managedFields", "resourceVersion:", "dnsPolicy"} {
		r.equal("the dry run shows "+unwanted, strings.Contains(printed, unwanted), false)
	}
	r.checkHas("the dry run of a move", r.rejoin("--dry-run", "--remote-namespace", r.remoteNamespace+"-2"),
		"Namespace "+r.remoteNamespace+"-2 is new", "Role "+r.remoteNamespace+"/remote-farnode-"+r.node+" goes", "gets a new token")
	r.equal("the clusters are as they were", state() == before, true)
	r.checkHas("what a redirected dry run says", r.shell().try("join", r.node, "--dry-run").Stderr, "--dry-run=all")
	r.checkHas("the manifests", r.rejoin("--dry-run=all"), "kind: Deployment")
}

func (r joinedRig) checkChangesByHand() {
	name := "farnode-" + r.node
	r.atHome("set", "resources", "deployment", name, "--requests=memory=1Gi", "--limits=memory=2Gi")
	r.atHome("scale", "deployment", name, "--replicas=3")
	r.atHome("patch", "deployment", name, "--type=json", "-p", `[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--log-level=debug"}]`)
	r.remoteKubectl("patch", "role", "remote-"+name, "--type=json", "-p",
		`[{"op": "add", "path": "/rules/-", "value": {"apiGroups": ["example.com"], "resources": ["ovens"], "verbs": ["get"]}}]`)
	pods := func() string { return r.get("deployment", "{.spec.replicas} {..containers[0].resources}") }

	printed := r.rejoin()
	r.equal("the pods", pods(), `3 {"limits":{"memory":"2Gi"},"requests":{"cpu":"100m","memory":"1Gi"}}`)
	r.checkHas("join", printed, ".args (set by kubectl-patch)", "- --log-level=debug", "- get ovens.example.com")

	r.checkHas("the dry run", r.rejoin("--limits=memory=", "--dry-run"), "memory: 2Gi", "they are replaced")
	printed = r.rejoin("--requests=cpu=1", "--limits=memory=")
	r.equal("the pods after the flags", pods(), `3 {"requests":{"cpu":"1","memory":"1Gi"}}`)
	r.checkHas("join", printed, "resources.limits memory goes")
}

func (r joinedRig) checkANewConfig() {
	printed := r.rejoin("--config", r.writeFile(configHeader+reloadedSetting))
	r.checkHas("the config", r.storedConfig(), "pool: gpu", "- ray", "mirror.example")
	r.checkHas("join", printed, "kept pool, enabledPlugins")
	r.checkHas("join", r.rejoin("--config", r.writeFile(configHeader)), `rewrites.images goes; it was [{"from":"sandbox.local","to":"mirror.example"}]`)
}

func (r joinedRig) checkMounts() {
	values := r.writeFile(`{extraContainers: [{name: billing, image: billing, readinessProbe: {tcpSocket: {port: 9000}},
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}],
  extraVolumes: [{name: certs, secret: {secretName: certs}}, {name: modules, configMap: {name: modules}}],
  extraVolumeMounts: [{name: certs, mountPath: /certs}, {name: modules, mountPath: /modules}]}`)
	sidecar := mountedDir(r.T, "billing.yaml", "{apiVersion: farnode.dev/v1alpha1, kind: RuntimePlugin, plugin: billing, grpc: 'localhost:9000'}")
	r.rejoin("--pod-values", values, "--plugin-dir=/modules", "--plugin-dir", sidecar, "--enabled-plugins=ray,billing,module",
		"--config", r.writeFile(configHeader+"kubeletAPI: {certFile: /certs/tls.crt, keyFile: /certs/tls.key}"))
	installed := func() string { return r.get("deployment", "{.spec.template}") + r.get("configmap", "{.data}") }
	before := installed()
	r.checkHas("the installation", before, `"mountPath":"/certs"`, `"name":"billing"`, "- /modules", "plugins.billing.yaml", "/certs/tls.key")
	r.rejoin()
	r.equal("the installation after another join", installed(), before)
	r.rejoin("--pod-values", values)
	r.equal("the installation after the same values", installed(), before)
	r.shell().checkRefuses("have no volume there", "join", r.node, "--plugin-dir", sidecar, "--enabled-plugins=ray",
		"--pod-values", r.writeFile("extraVolumeMounts: []"))
}

func (r joinedRig) checkLeaveSaves() {
	r.rejoin("--plugin-dir", ovenPlugin(r.T, r.node+".example.com"))
	r.atHome("set", "resources", "deployment", "farnode-"+r.node, "--requests=memory=1Gi")
	installed := func() string {
		return r.get("configmap", "{.data}") + r.get("deployment", "{.spec.replicas} {.spec.template.spec}")
	}
	before, taken := installed(), filepath.Join(box.Dir(), "farnode-"+r.node)
	r.must(os.WriteFile(taken, []byte("mine"), 0o600))

	printed := r.shell().do("leave", r.node, "--force")
	back := regexp.MustCompile(`to come back: farnode (.*)`).FindStringSubmatch(printed)
	if back == nil {
		r.Fatalf("leave saves nothing:\n%s", printed)
	}
	r.checkHas("leave", printed, "saved the node's config in farnode-"+r.node+"-2/config.yaml")
	mine, err := os.ReadFile(taken)
	r.must(err)
	r.equal("the file that had the name", string(mine), "mine")
	r.shell().do(append(strings.Fields(back[1]), "--timeout=0")...)
	r.equal("the installation that came back", installed(), before)
}
