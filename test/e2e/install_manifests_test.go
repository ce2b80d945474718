package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/farnode/farnode/test/sandbox"
)

// objectsIn returns the objects of a manifest by kind, namespace and name.
func (r *rig) objectsIn(manifest string) map[string]map[string]any {
	r.Helper()
	objects := map[string]map[string]any{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		r.must(err)
		if object != nil {
			objects[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object.Object
		}
	}
}

func (r *rig) checkSameObjects(got, want map[string]map[string]any) {
	r.Helper()
	r.equal("the objects", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	for name := range want {
		if difference := diff.Diff(want[name], got[name]); difference != "" {
			r.Errorf("%s differs from join's:\n%s", name, difference)
		}
	}
}

func offlineRig(t *testing.T) (r *rig, inCheckout func(string) string) {
	t.Helper()
	root, err := filepath.Abs("../..")
	r = &rig{T: t, host: box.Cluster(t, "host"), remote: box.Cluster(t, "host")}
	r.must(err)
	return r, func(path string) string { return filepath.Join(root, path) }
}

func TestTheChartMakesTheSameObjectsAsJoin(t *testing.T) {
	parallel(t)
	r, inCheckout := offlineRig(t)
	chart := inCheckout("manifests/helm/farnode")
	released, err := os.ReadFile(inCheckout(releasedRayCluster))
	r.must(err)
	podValues := r.writeFile(`{resources: {limits: {memory: 1Gi}}, nodeSelector: {a: b}, tolerations: [{key: c, operator: Exists}],
  priorityClassName: high, podAnnotations: {d: e}, extraEnv: [{name: F, value: g}], extraContainers: [{name: side, image: h, resources: {}}],
  extraVolumes: [{name: own, emptyDir: {}}], extraVolumeMounts: [{name: own, mountPath: /own}, {name: own, mountPath: /tmp}]}`)
	for name, c := range map[string]struct{ node, config, join, helm, plugin string }{
		"values for the pods and files on their mounts": {
			node: "east", config: "{pluginDirs: [/own/plugins], kubeletAPI: {certFile: /own/tls.crt, keyFile: /own/tls.key}}",
			join: "--pod-values=" + podValues, helm: "--values=" + podValues,
		},
		"defaults": {node: "east", config: "{}"},
		"no plugins and no policies": {
			node: "123", config: "{enabledPlugins: [], kubeletAPI: {selfSigned: true}, host: {namespaces: [a, 'b-*']}}",
			join: "--admission-policies=false --replicas=3 --log-format=json --image=example.com/f:1 --image-pull-secret=pull",
			helm: "--set=admissionPolicies=false,replicas=3,logFormat=json,image.repository=example.com/f,image.pullSecrets={pull} --set-string=image.tag=1",
		},
		"every feature": {node: "eu.gpu-1", config: `{enabledPlugins: [MPI, ray], webhook: {enabled: true}, metricsAddress: ":9090",
  kubeletAPI: {signerName: example.com/serving, port: 10260, address: 192.0.2.1}, host: {namespaces: [a, b], leaseNamespace: a}}`},
		"listed Services": {node: "east", config: "{network: {hostServices: [{namespace: flyte, name: 'minio*', for: [a]}]}}"},
		"volumes":         {node: "east", config: "{volumes: {provision: true}}"},
		"inbound":         {node: "east", config: "{network: {inbound: true, relay: {replicas: 3}}}"},
		"listed accounts and the export of logs": {node: "east", config: `{host: {namespaces: [a, ops]}, network: {hostAPI: [
  {namespace: a, serviceAccount: one}, {namespace: ops, serviceAccount: "2"}, {namespace: a, serviceAccount: three}]},
  logs: {export: {endpoint: "https://collector:4318", headersSecret: headers, tlsSecret: tls}}}`},
		"logs on a new claim": {node: "east", config: "{logs: {keep: {dir: /logs}}}", join: "--log-volume=10Gi", helm: "--set=logVolume.size=10Gi"},
		"logs on a claim that replicas share": {
			node: "east", config: "{}",
			join: "--log-volume=pvc/shared --replicas=2", helm: "--set=logVolume.existingClaim=shared,logVolume.readWriteMany=true",
		},
		"a kind of one's own beside Flyte's list": {
			node: "east", config: "{tasks: {task-plugins: {enabled-plugins: [container, spark, jax]}}, " +
				"host: {namespaces: [a], namespaceSelector: {matchLabels: {a: b}}}}",
			plugin: string(released),
		},
		"a built-in kind under a name of one's own": {
			node: "east", config: "{}", plugin: strings.Replace(string(released), "plugin: raycluster", "plugin: mine", 1),
		},
	} {
		r.runNow(name, func(r *rig) {
			dir := r.TempDir()
			write := func(name, text string) string {
				r.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
				return filepath.Join(dir, name)
			}
			if c.plugin != "" {
				c.join = "--plugin-dir=" + mountedDir(r.T, "own.yaml", c.plugin)
				c.helm = `--set-file=plugins.own\.yaml=` + write("own.yaml", c.plugin)
			}
			config := write("config.yaml", "{apiVersion: farnode.dev/v1alpha1, kind: Config, "+c.config[1:])
			want := r.objectsIn(r.shell().do(append([]string{"join", c.node, "-n", "ops", "--dry-run=host",
				"--image=farnode:dev", "--config", config}, strings.Fields(c.join)...)...))
			got := r.objectsIn(r.shell(box.Helm(r)).do(append([]string{
				"template", c.node, chart, "-n", "ops", "--set=existingSecret=farnode-" + c.node,
				"--values", write("values.yaml", "config: "+c.config),
			}, strings.Fields(c.helm)...)...))
			r.checkSameObjects(got, want)
		})
	}
	helm := r.shell(box.Helm(t))
	helm.checkRefuses("namspace", "template", "east", chart, "--set=existingSecret=a,config.remote.namspace=a")
	// Helm takes a value that is left blank for null, and drops its default.
	helm.checkRefuses("admissionPolicies", "template", "east", chart, "--set=existingSecret=a,admissionPolicies=null")
	helm.checkRefuses("give the remote's kubeconfig once", "template", "east", chart)
	template := func(values string, flags ...string) []string {
		return append([]string{"template", "east", chart, "--set=existingSecret=a," + values}, flags...)
	}
	const ownMounts = "extraVolumeMounts[0].mountPath=/logs,extraVolumeMounts[1].mountPath=/tmp,"
	helm.checkRefuses("would have no volume there", template(ownMounts+"config.logs.keep.dir=/logs-2")...)
	r.equal("mounts at /tmp", strings.Count(helm.do(template(ownMounts+"config.logs.keep.dir=/logs/east")...), "mountPath: /tmp"), 1)
	helm.checkRefuses("lacks its serviceAccount", template("config.network.hostAPI[0].namespace=a")...)
	onOpenShift := helm.do(template("logVolume.size=10Gi", "--api-versions=security.openshift.io/v1")...)
	r.equal("the pods name a group on OpenShift", strings.Contains(onOpenShift, "fsGroup:"), false)
}

func TestTheKustomizeExampleMakesTheSameObjectsAsJoin(t *testing.T) {
	parallel(t)
	r, inCheckout := offlineRig(t)
	want := map[string]map[string]any{}
	for _, node := range []string{"east", "west"} {
		printed := r.shell().do("join", node, "--dry-run=host", "--image=registry.example.com/farnode:v0.1.0",
			"--config", inCheckout("manifests/kustomize/example/"+node+"/config.yaml"))
		// Where join has a checksum, kustomize has farnode tell for itself when it needs a restart.
		maps.Copy(want, r.objectsIn(regexp.MustCompile(`(?m)^ +farnode.dev/config-checksum: .*\n`).ReplaceAllString(printed, "")))
	}
	built := r.host.Kubectl(t, "kustomize", inCheckout("manifests/kustomize/example"))
	got := r.objectsIn(regexp.MustCompile(`(?m)^ +- --exit-for-restart\n`).ReplaceAllString(built, ""))
	// A component adds its rules at the end.
	for _, objects := range []map[string]map[string]any{got, want} {
		rules, _ := objects["ClusterRole /farnode-west"]["rules"].([]any)
		slices.SortFunc(rules, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	r.checkSameObjects(got, want)
}

func TestAHelmUpgradeKeepsARotatedTokenAndTheRulesOfRunningWork(t *testing.T) {
	parallel(t)
	r, inCheckout := offlineRig(t)
	r.node, r.namespace = sandbox.UniqueName(t), sandbox.Namespace(t, r.host)
	helm := r.shell(box.Helm(t))
	apply := func(plugins, kubeconfig string, flags ...string) {
		helm.do(append([]string{
			"upgrade", "--install", r.node, inCheckout("manifests/helm/farnode"), "--namespace", r.namespace,
			"--set=admissionPolicies=false,nodeSelector.nowhere=nowhere,kubeconfig=" + kubeconfig, "--set-json=config.enabledPlugins=" + plugins,
		}, flags...)...)
	}
	stored := func() string {
		return r.kubectl("get", "secret", "farnode-"+r.node, "-o", "go-template={{.data.kubeconfig | base64decode}}")
	}
	kinds := func() []string {
		role := r.kubectl("get", "clusterrole", "farnode-"+r.node, "-o", "jsonpath={.rules}")
		return regexp.MustCompile(`(rayjobs|sparkapplications|tfjobs)/status`).FindAllString(role, -1)
	}
	apply(`["ray","spark"]`, "given")
	r.kubectl("patch", "secret", "farnode-"+r.node, "-p", `{"stringData": {"kubeconfig": "rotated"}}`)
	r.apply(`{apiVersion: v1, kind: Node, spec: {unschedulable: true}, metadata: {name: $NODE, annotations: {farnode.dev/in-use: '{"kinds": [
  {"plugin": "ray", "resource": "rayjobs.ray.io"}, {"plugin": "tensorflow", "resource": "tfjobs.kubeflow.org"}]}'}}}`)

	r.Cleanup(r.removePolicies)
	leftover := r.applyKindPolicy("sparkapplications.sparkoperator.k8s.io")
	apply("[]", "given")
	r.checkHas("the ClusterRole", r.kubectl("get", "clusterrole", "farnode-"+r.node, "-o", "jsonpath={.rules}"), leftover)
	r.equal("the kinds that had rules and have work", kinds(), "[rayjobs/status]")
	r.equal("the kubeconfig after the same value", stored(), "rotated")

	r.kubectl("delete", "node", r.node)
	apply("[]", "another", "--force-conflicts")
	r.equal("the kinds once the work has gone", kinds(), "[]")
	r.equal("the kubeconfig after another value", stored(), "another")
	helm.do("uninstall", r.node, "--namespace", r.namespace)
}

// applyKindPolicy makes a policy like one that the node's farnode keeps for a kind, and returns its name. It has no binding, and so no effect.
func (r *rig) applyKindPolicy(resource string) string {
	r.Helper()
	name := "farnode-status-" + resource + "-" + r.node
	r.host.Apply(r, "", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
  metadata: {name: %s, labels: {farnode.dev/policy-of: %s}}, spec: {validations: [{expression: "true"}],
  matchConstraints: {resourceRules: [{apiGroups: [example.com], apiVersions: [v1], operations: [UPDATE], resources: [nothing]}]}}}`, name, r.node))
	return name
}
