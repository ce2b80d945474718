package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// These need no node: with --timeout=0 join does not wait for its pods.
func TestJoinAgainChangesOnlyWhatIsAskedAndSafe(t *testing.T) {
	parallel(t)
	r := &rig{T: t, host: box.ControlPlane(t, "host"), remote: box.Cluster(t, "east"), node: sandbox.UniqueName(t), namespace: "default"}
	r.remoteNamespace = sandbox.UniqueName(t)
	sh, group := r.shell(), r.node+".example.com"
	join := func(args ...string) []string { return append([]string{"join", r.node, "--timeout=0"}, args...) }
	first := join("--remote-context", "east", "--remote-namespace", r.remoteNamespace, "--remote-server", "https://east.example.com")
	get := func(kind, path string) string {
		return r.host.Kubectl(t, "get", "--namespace=farnode", kind, "farnode-"+r.node, "-o", "jsonpath="+path)
	}
	config := func() string { return get("configmap", `{.data.config\.yaml}`) }

	sh.checkRefuses("give --remote-context", join()...)
	sh.checkRefuses(`did you mean "east"`, join("--remote-context", "eats")...)
	sh.checkRefuses("cannot reach; give theirs with --remote-server",
		join("--remote-kubeconfig", r.remote.Link(t).As(r.remote.Admin(t)).Kubeconfig)...)
	r.equal("what the refusals made", r.kubectl("get", "namespace", "farnode", "--ignore-not-found"), "")

	r.remote.Apply(t, "", ovenCRD(group, "v1", "heat: {type: integer}"))
	sh.do(append(first, "--plugin-dir", ovenPlugin(t, group), "--enabled-plugins=oven",
		"--pool=gpu", "--replicas=3", "--image=example.com/own:mine", "--install-crds")...)
	before := config()
	r.checkHas("the config", before, "pool: gpu", "namespace: "+r.remoteNamespace)

	r.runNow("what is not given stays", func(r *rig) {
		r.shell().do(join("--outage-grace=2h")...)
		r.equal("the config", strings.Replace(config(), "outageGrace: 2h0m0s\n", "", 1), before)
		r.equal("the Deployment", get("deployment", "{.spec.replicas} {.spec.template.spec.containers[0].image}"), "3 example.com/own:mine")
		r.checkHas("the Role", r.remote.Kubectl(r, "get", "roles", "--namespace", r.remoteNamespace, "-o", "yaml"), "ovens")
	})

	r.runNow("an account's Role, the proxy's key and the claim for logs follow the flags", func(r *rig) { r.checkListedAccountsAndLogClaims() })

	r.runNow("a CRD gains fields and loses none", func(r *rig) {
		sh, fields := r.shell(), func() string { return r.kubectl("get", "crd", "ovens."+group, "-o", "jsonpath={..spec.properties}") }
		r.remote.Apply(r, "", ovenCRD(group, "v1", "heat: {type: integer}, fan: {type: boolean}"))
		r.checkHas("join", sh.do(join()...), "join again with --install-crds")
		r.equal("the host has the new field unasked", strings.Contains(fields(), "fan"), false)
		sh.do(join("--install-crds")...)
		file := filepath.Join(r.TempDir(), "crd.yaml")
		r.must(os.WriteFile(file, []byte(ovenCRD(group, "v1", "heat: {type: integer}, light: {type: boolean}")), 0o600))
		r.checkHas("join", sh.do(join("--crd-file", file)...), "would drop spec.fan")
		r.checkHas("the host's CRD", fields(), "fan")
	})

	r.runNow("a plugin that is turned off keeps its rights until its work has gone", func(r *rig) {
		oven := r.host.Apply(r, r.namespace, `{apiVersion: `+group+`/v1, kind: Oven, metadata: {name: bread}}`)[0]
		r.kubectl("annotate", "ovens."+group, "bread", fmt.Sprintf(`farnode.dev/record={"uid":%q,"node":%q}`, oven.GetUID(), r.node))
		sh, granted := r.shell(), func() []bool {
			onRemote := r.remote.Kubectl(r, "get", "roles", "--namespace", r.remoteNamespace, "-o", "yaml")
			return []bool{strings.Contains(get("clusterrole", "{.rules}"), "ovens/status"), strings.Contains(onRemote, "ovens")}
		}
		sh.checkRefuses(`keep the file of the plugin "oven"`, join("--plugin-dir", r.TempDir(), "--enabled-plugins=ray")...)
		sh.do(join("--enabled-plugins=ray")...)
		sh.do(join()...)
		r.equal("the rules on each cluster while it has work", granted(), "[true true]")
		r.kubectl("delete", "ovens."+group, "bread")
		off, on := r.applyKindPolicy("ovens."+group), r.applyKindPolicy("rayjobs.ray.io")
		sh.do(join()...)
		r.equal("the rules on each cluster afterwards", granted(), "[false false]")
		r.checkHas("the rule by which a job is told that its plugin is off", get("clusterrole", "{.rules}"), `"resources":["ovens"],"verbs":["list","watch"]`)
		r.equal("the policies that are left", r.kubectl("get", "validatingadmissionpolicies", off, on, "--ignore-not-found",
			"-o", "jsonpath={.items[*].metadata.name}"), on)
		r.kubectl("delete", "validatingadmissionpolicy", on)
		sh.do(join("--enabled-plugins=oven")...)
		sh.do(join()...)
	})

	r.runNow("nodes share their policies until the last has gone", func(r *rig) {
		sh, second := r.shell(), r.node+"-2"
		policies := func() string {
			return r.kubectl("get", "validatingadmissionpolicies,validatingadmissionpolicybindings",
				"-o", "jsonpath={range .items[*]}{.metadata['name','labels']}{'\\n'}{end}")
		}
		alone := policies()
		sh.do("join", second, "--timeout=0", "--remote-context=east",
			"--remote-namespace", r.remoteNamespace, "--remote-server=https://east.example.com",
			"--plugin-dir", ovenPlugin(t, group), "--enabled-plugins=oven")
		both := policies()
		r.equal("objects, and each node's labels on them", []int{strings.Count(both, "farnode-shared-"),
			strings.Count(both, r.node+`":`), strings.Count(both, second+`":`)}, []int{12, 12, 12})
		sh.do(join("--admission-policies=false")...)
		r.equal("what the second keeps", policies(), strings.ReplaceAll(alone, "/"+r.node, "/"+second))
		sh.do(join("--admission-policies")...)
		// This time the one that goes is the last to have applied them.
		sh.do("join", second, "--timeout=0")
		sh.do("leave", second)
		r.equal("what the first keeps", policies(), alone)
	})

	r.runNow("a tenant's look-alike is not taken for the installation", func(r *rig) {
		r.apply(`{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: farnode-$NODE, labels: &l {app.kubernetes.io/name: farnode, farnode.dev/node: $NODE}},
  spec: {replicas: 0, selector: {matchLabels: *l}, template: {metadata: {labels: *l},
    spec: {containers: [{name: farnode, image: none}]}}}}`)
		r.shell().do(join("--admission-policies=false")...)
		r.equal("who has the rights", get("clusterrolebinding", "{.subjects[*].namespace}"), "farnode")
		r.equal("the policies", r.kubectl("get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-o", "name"), "")
	})

	r.runNow("another host does not get the account", func(r *rig) {
		r.shell().checkRefuses("give --remote-account", append(slices.Clone(first), "--context=east", "--namespace", r.node)...)
	})

	r.runNow("a broken config widens nothing", func(r *rig) {
		sh, file := r.shell(), filepath.Join(r.TempDir(), "config.yaml")
		r.must(os.WriteFile(file, []byte(configHeader), 0o600))
		store := func(text string) {
			r.host.Kubectl(r, "patch", "--namespace=farnode", "configmap", "farnode-"+r.node,
				"-p", fmt.Sprintf(`{"data":{"config.yaml":%q}}`, text))
		}
		defer store(config())
		store("kind: [")
		sh.checkRefuses("give the node's --remote-namespace too", join("--config", file)...)
		r.equal("doctor offers rules",
			strings.Contains(sh.try("doctor", r.node, "--remote-context=east").Stdout, "kind: ClusterRole"), false)
	})

	r.runNow("a handed kubeconfig's program is not run, and it reads no other file", func(r *rig) {
		dir := r.TempDir()
		handed := func(user string) []string {
			r.must(os.WriteFile(dir+"/kubeconfig",
				[]byte(`{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "`+r.remote.Server+`"}}], users: [{name: u, user: {`+user+`}}]}`), 0o600))
			return []string{"join", "handed", "-n", "default", "--timeout=0",
				"--remote-kubeconfig", dir + "/kubeconfig", "--remote-server", "https://east.example.com"}
		}
		r.shell().checkRefuses("not beside it", handed("tokenFile: "+r.host.Kubeconfig)...)
		r.shell().do(handed("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [" +
			dir + "/ran]}")...)
		_, err := os.Stat(dir + "/ran")
		r.equal("the program was not run", os.IsNotExist(err), true)
		r.shell().checkRefuses("no trace of the node", "leave", "handed", "--remote-context", "east")
		r.shell().do("leave", "handed", "--force")
	})

	r.remote.Apply(t, r.remoteNamespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}")
	r.checkHas("leave", sh.do("leave", r.node), "kept the namespace "+r.remoteNamespace+": it holds ConfigMap theirs",
		"removed the CRD", "removed the namespace farnode")
	r.awaitNothingOfFarnode(r.remote, r.remoteNamespace)
	r.kubectl("get", "deployment", "farnode-"+r.node)
	r.remote.Kubectl(t, "delete", "--wait=false", "crd/ovens."+group, "namespace/"+r.remoteNamespace)
}

func TestWhatADryRunPrintsForTheRemoteIsEnoughToRunAPod(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{otherRights: true, before: func(r *rig, o *sandbox.FarnodeOptions) {
		sh, flags := r.shell(), []string{"join", r.node, "--remote-namespace", r.remoteNamespace, "--enabled-plugins="}
		printed := sh.do(append(flags, "--dry-run=remote")...)
		r.equal("the remote's part has a wildcard or a cluster-wide object",
			strings.Contains(printed, "*") || strings.Contains(printed, "kind: Cluster"), false)
		r.remote.Apply(t, "", printed)
		token := ""
		sandbox.Eventually(t, func() error {
			token = r.remote.TryKubectl(t, "", "get", "secret", "-n", r.remoteNamespace, "remote-farnode-"+r.node,
				"-o", "go-template={{.data.token | base64decode}}").Stdout
			return wantThat(strings.Count(token, ".") == 2, "the Secret has no token")
		})
		o.RemoteKubeconfig = r.link.As(&sandbox.User{Name: "printed", Token: token}).Kubeconfig
	}})
	r.create("hello", "true", unschedulable)
	r.awaitCopy("hello")
	r.shell().checkRefuses("another host may use it",
		"join", r.node, "--context=east", "--remote-context=east",
		"--remote-namespace", r.remoteNamespace, "--remote-server=https://east.example.com")

	// A kind that leave does not know may still run.
	r.farnode.Stop()
	r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(t.Context(), "hello", *metav1.NewDeleteOptions(0)))
	anchor := r.remote.Kubectl(t, "get", "configmap", "--namespace", r.remoteNamespace, "--selector=farnode.dev/kind=anchor", "-o", "name")
	r.remote.Kubectl(t, "patch", "--namespace", r.remoteNamespace, strings.TrimSpace(anchor), "-p", `{"data":{"statefulsets.apps":""}}`)
	r.shell().checkRefuses("give their definition with --plugin-dir", "leave", r.node,
		"--remote-context=east", "--remote-namespace", r.remoteNamespace)
}
