package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/farnode/farnode/test/sandbox"
)

func sparkManifest(name, fields string) string {
	return fmt.Sprintf("apiVersion: sparkoperator.k8s.io/v1beta2\nkind: SparkApplication\nmetadata: {name: %s}\n"+
		"spec: {type: Python, sparkVersion: 4.1.2, mainApplicationFile: 'local:///job.py', %s}", name, fields)
}

// sparkTop and sparkRole use every field that names something. Each ${word} differs between host and copy.
const (
	sparkTop = `
  nodeSelector: {${selector} disk: fast}, imagePullSecrets: [${secret}], sparkConfigMap: ${map}, hadoopConfigMap: ${map},
  batchSchedulerOptions: {priorityClassName: ${class}},
  sparkUIOptions: {ingressTLS: [{secretName: ${secret}}]},
  driverIngressOptions: [{servicePort: 80, servicePortName: web, ingressTLS: [{secretName: ${secret}}]}],
  volumes: [{name: a, secret: {secretName: ${secret}}}, {name: b, persistentVolumeClaim: {claimName: ${claim}}}],`
	sparkTopConf = `
  spark.kubernetes.container.image.pullSecrets: "${secret},${secret}",
  spark.kubernetes.hadoop.configMapName: ${map}, spark.kubernetes.executor.hadoopConfigMapName: ${map},
  spark.kubernetes.kerberos.krb5.configMapName: ${map}, spark.kubernetes.kerberos.tokenSecret.name: ${secret},
  ${confSelectors} spark.kubernetes.node.selector.disk: fast, spark.app.name: secret,`
	sparkRole = `
  ROLE: {
    nodeSelector: {${selector} disk: fast}, tolerations: [${toleration} {key: gpu, operator: Exists}],
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [${requirement} {key: disk, operator: Exists}]}]}}},
    serviceAccount: ${account}, priorityClassName: ${class},
    configMaps: [{name: ${map}, path: /a}], secrets: [{name: ${secret}, path: /b, secretType: Generic}],
    envSecretKeyRefs: {A: {name: ${secret}, key: k}}, envFrom: [{configMapRef: {name: ${map}}}],
    env: [{name: B, valueFrom: {secretKeyRef: {name: ${secret}, key: k}}}],
    sidecars: [{name: side, envFrom: [{secretRef: {name: ${secret}}}]}],
    initContainers: [{name: init, envFrom: [{configMapRef: {name: ${map}}}]}],
    template: {spec: {${links} nodeSelector: {${selector} disk: fast},
      containers: [{name: c, envFrom: [{secretRef: {name: ${secret}}}]}]}}},`
	sparkRoleConf = `
  spark.kubernetes.authenticate.ROLE.serviceAccountName: ${account},
  spark.kubernetes.ROLE.secrets.${secret}: /c, spark.kubernetes.ROLE.secretKeyRef.C: "${secret}:k",
  spark.kubernetes.ROLE.volumes.persistentVolumeClaim.old.options.claimName: ${claim},
  spark.kubernetes.ROLE.volumes.persistentVolumeClaim.new.options.claimName: OnDemand,
  spark.kubernetes.ROLE.volumes.persistentVolumeClaim.new.options.storageClass: ${storage},`

	sparkMappings = `allow: {exposedServices: true}
mappings:
  serviceAccounts: [{name: account, remote: far-account}]
  priorityClasses: [{name: class, remote: far-class}]
  storageClasses: [{name: storage, remote: far-storage}]
  claims: [{name: claim, remote: far-claim}]`
)

func sparkWithEveryReference(words map[string]string) string {
	both := func(text string) string {
		return strings.ReplaceAll(text, "ROLE", "driver") + strings.ReplaceAll(text, "ROLE", "executor")
	}
	fields := sparkTop + both(sparkRole) + " sparkConf: {" + sparkTopConf + both(sparkRoleConf) + "}"
	return sparkManifest("every", os.Expand(fields, func(word string) string { return words[word] }))
}

// These tests play the operator. test/heavy runs the real one.
func TestSparkApplicationsAgainstTheRealCRD(t *testing.T) {
	parallel(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.SparkApplication)
	west.InstallCRDs(t, sandbox.SparkApplication)
	r := newKindsRig(t, host, west, "spark", sparkMappings).withQuota()
	r.run("every reference arrives renamed, and the node's selectors are gone", kindsRig.checkSparkReferences)
	r.run("the status and the pods of a retried submission show on the host", kindsRig.checkSparkRun)
	r.run("what would get around the mappings is refused", kindsRig.checkSparkRefusals)
}

func (r kindsRig) checkSparkReferences() {
	r.kubectl("create", "secret", "generic", "secret", "--from-literal=k=hidden")
	r.kubectl("create", "configmap", "map", "--from-literal=k=plain")
	var confSelectors strings.Builder
	for _, role := range []string{"", "driver.", "executor."} {
		fmt.Fprintf(&confSelectors, "spark.kubernetes.%snode.selector.%s, ", role, r.selector)
	}
	copied := r.awaitJobCopy(r.submit(sandbox.SparkApplication.Resource, sparkWithEveryReference(map[string]string{
		"secret": "secret", "map": "map", "account": "account", "class": "class", "storage": "storage", "claim": "claim",
		"selector": r.selector + ",", "confSelectors": confSelectors.String(),
		"toleration":  "{key: virtual-kubelet.io/provider, operator: Exists},",
		"requirement": "{key: farnode.dev/cluster, operator: In, values: [" + r.node + "]},",
	})))

	pullSecrets, _, _ := unstructured.NestedStringSlice(copied.Object, "spec", "imagePullSecrets")
	mapName, _, _ := unstructured.NestedString(copied.Object, "spec", "sparkConfigMap")
	secret, secretErr := r.remote.Client.CoreV1().Secrets(r.remoteNamespace).
		Get(r.Context(), strings.Join(pullSecrets, ","), metav1.GetOptions{})
	configMap, mapErr := r.remote.Client.CoreV1().ConfigMaps(r.remoteNamespace).Get(r.Context(), mapName, metav1.GetOptions{})
	r.must(errors.Join(secretErr, mapErr))
	if secret.Name == "secret" || string(secret.Data["k"]) != "hidden" || configMap.Name == "map" || configMap.Data["k"] != "plain" {
		r.Errorf("the copy names %v and %v", secret, configMap)
	}
	var want unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(sparkWithEveryReference(map[string]string{
		"secret": secret.Name, "map": configMap.Name, "account": "far-account",
		"class": "far-class", "storage": "far-storage", "claim": "far-claim",
		"links": "enableServiceLinks: false,",
	})), &want); err != nil {
		r.Fatal(err)
	}
	if !equality.Semantic.DeepEqual(want.Object["spec"], copied.Object["spec"]) {
		r.Errorf("the copy's spec (-want +got):\n%s", diff.Diff(want.Object["spec"], copied.Object["spec"]))
	}
}

func (r kindsRig) checkSparkRun() {
	box.NeedNodes(r)
	job := r.submit(sandbox.SparkApplication.Resource, sparkManifest("run", "executor: {}, driver: {nodeSelector: {"+r.selector+"}}"))
	owner := r.awaitJobCopy(job)
	report := func(state string) {
		r.writeStatus(job, fmt.Sprintf(`{"applicationState": {"state": %q}, "driverInfo": {"podName": "run-driver"}}`, state))
		r.awaitMirror(job, "{.applicationState.state}", state)
	}
	report("SUBMISSION_FAILED")
	report("RUNNING")
	// The application owns the driver, and the driver owns the executor.
	for _, name := range []string{"run-driver", "run-exec-1"} {
		owner = r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  name: %s
  labels: {sparkoperator.k8s.io/app-name: run}
  ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]
spec: %s`, name, owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID(),
			strings.Replace(r.gatedPod("spark", "true"), r.selector, "", 1)))[0]
	}
	const all = "sparkoperator.k8s.io/app-name=run"
	r.awaitShadows(job, all, 2, corev1.PodRunning)
	r.finishPod("run-driver")
	report("COMPLETED")
	r.deleteAndAwaitCascade(job, all)
}

func (r kindsRig) checkSparkRefusals() {
	conf := func(key string) string { return fmt.Sprintf("driver: {}, sparkConf: {%q: x}", key) }
	for i, c := range []struct{ fields, named string }{
		{conf("spark.kubernetes.namespace"), "spark.kubernetes.namespace"},
		{conf("spark.master"), "spark.master"},
		{conf("spark.kubernetes.executor.podTemplateFile"), "podTemplateFile"},
		{conf("spark.kubernetes.authenticate.driver.oauthTokenFile"), "oauthTokenFile"},
		{conf("spark.kubernetes.namespace=a"), "namespace=a"},
		{conf("spark.kubernetes.driver.volumes.hostPath.v.options.path"), "allow.hostPath"},
		{conf("spark.kubernetes.executor.volumes.persistentVolumeClaim.v.options.claimName"), "mappings.claims"},
		{conf("spark.kubernetes.executor.volumes.nfs.v.options.server"), "allow.volumeDrivers"},
		{"driver: {}, mode: client", "spec.mode"},
		{"driver: {podName: theirs}", "spec.driver.podName"},
		{"driver: {hostNetwork: true}", "allow.hostNamespaces"},
		{"driver: {securityContext: {privileged: true}}", "allow.privileged"},
	} {
		manifest := sparkManifest(fmt.Sprint("refused-", i), "nodeSelector: {"+r.selector+"}, executor: {}, "+c.fields)
		job := r.submit(sandbox.SparkApplication.Resource, manifest)
		r.awaitStatus(job, "{.applicationState.state} {.applicationState.errorMessage}", "FAILED .*"+c.named+".*")
		r.checkNoCopy(job)
	}
}
