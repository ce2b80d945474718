package sandbox

import (
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// FlytekitImage holds real flytekit and real Ray. LoadFlytekitImage puts it on a node.
const FlytekitImage = "sandbox.local/flytekit:1"

// One of flytekit's dependencies imports pkg_resources, which later versions of setuptools lack.
var flytekitPackages = []string{"python=3.11", rayPackage, "flytekit=1.16.2", "setuptools<81"}

// It has farnode's libraries. Optimised, it has farnode's flags as well, and Go compiles those libraries once for both.
var flytePropeller = programs.Tool{Name: "flytepropeller", Module: "github.com/flyteorg/flyte/flytepropeller", Optimised: true}

// There is no flyteadmin, so events go to the log. The rest of what is set here follows Flyte's charts.
const flyteManifest = `apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data:
  config.yaml: |
    propeller:
      limit-namespace: ${tasks}
      create-flyteworkflow-crd: true
      enable-admin-launcher: false
      rawoutput-prefix: s3://${bucket}/raw
      workflow-reeval-duration: 2s
    event: {type: log}
    admin: {endpoint: "localhost:8089", insecure: true}
    catalog-cache: {type: noop}
    storage:
      type: stow
      container: ${bucket}
      stow:
        kind: s3
        config: {endpoint: "${endpoint}", disable_ssl: true, region: us-east-1,
          auth_type: accesskey, access_key_id: ${accessKey}, secret_key: ${secretKey}}
    tasks: {task-plugins: {enabled-plugins: [${plugins}]}}
    plugins:
      k8s:
        inject-finalizer: true
        default-env-vars:
        - FLYTE_AWS_ENDPOINT: ${endpoint}
        - FLYTE_AWS_ACCESS_KEY_ID: ${accessKey}
        - FLYTE_AWS_SECRET_ACCESS_KEY: ${secretKey}
        # These keep a task's clients from asking a cloud's metadata server for credentials.
        - AWS_EC2_METADATA_DISABLED: "true"
        - NO_GCE_CHECK: "true"
    webhook:
      serviceName: ${system}
      namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [${tasks}]}]}
---
{apiVersion: v1, kind: Service, metadata: {name: ${system}}, spec: {selector: {app: flyte}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: propeller}
spec:
  serviceAccountName: flyte
  volumes:
  - {name: program, hostPath: {path: "${program}"}}
  - {name: config, configMap: {name: config}}
  containers:
  - name: propeller
    image: ${image}
    command: [/flytepropeller, --config, /etc/flyte/config.yaml]
    env: [{name: AWS_EC2_METADATA_DISABLED, value: "true"}]
    volumeMounts: [{name: program, mountPath: /flytepropeller, readOnly: true}, {name: config, mountPath: /etc/flyte}]
---
apiVersion: v1
kind: Pod
metadata: {name: webhook, labels: {app: flyte}}
spec:
  serviceAccountName: flyte
  volumes:
  - {name: program, hostPath: {path: "${program}"}}
  - {name: config, configMap: {name: config}}
  - {name: certs, secret: {secretName: certs}}
  containers:
  - name: webhook
    image: ${image}
    command: [/flytepropeller, webhook, --config, /etc/flyte/config.yaml]
    env: [{name: POD_NAMESPACE, value: ${system}}]
    startupProbe: {tcpSocket: {port: 9443}, periodSeconds: 1, failureThreshold: 600}
    volumeMounts:
    - {name: program, mountPath: /flytepropeller, readOnly: true}
    - {name: config, mountPath: /etc/flyte}
    - {name: certs, mountPath: /etc/webhook/certs}
`

// A Flyte is Flyte v1's real propeller and its real webhook for secrets, as pods on a cluster's node.
type Flyte struct {
	cluster *Cluster
	// namespace is where workflows and their tasks are. system holds Flyte's own pods, and also names its webhook.
	namespace, system string
}

// LoadFlytekitImage puts FlytekitImage on the cluster's node.
func (c *Cluster) LoadFlytekitImage(t T) {
	t.Helper()
	c.LoadCondaImage(t, FlytekitImage, flytekitPackages...)
}

// StartFlyte runs Flyte for one namespace until the test ends, with the store of NeedS3. It needs root.
// Tasks can be pods, and whatever the plugins add: "ray", for which the cluster must have the RayJob CRD.
func (c *Cluster) StartFlyte(t T, namespace string, plugins ...string) *Flyte {
	t.Helper()
	c.NeedS3(t)
	program, err := c.sandbox.store.Build(flytePropeller)
	check(t, err)
	f := &Flyte{cluster: c, namespace: namespace, system: Namespace(t, c)}
	t.Cleanup(func() { f.finish(t) })
	c.GrantClusterWide(t, c.ServiceAccount(t, f.system, "flyte"), Rule("*", "*", "*"))
	f.createCertificate(t)

	values := map[string]string{
		"tasks": namespace, "system": f.system, "program": program, "image": BusyboxImage,
		"plugins":  strings.Join(append([]string{"container", "sidecar"}, plugins...), ", "),
		"endpoint": s3Endpoint, "bucket": S3Bucket, "accessKey": s3AccessKey, "secretKey": s3SecretKey,
	}
	c.Apply(t, f.system, os.Expand(flyteManifest, func(key string) string { return values[key] }))
	f.awaitWebhook(t)
	Eventually(t, func() error {
		_, err := f.workflows().List(t.Context(), metav1.ListOptions{})
		return err
	})
	return f
}

func (f *Flyte) createCertificate(t T) {
	t.Helper()
	serving, err := f.cluster.CA.Server(f.system + "." + f.system + ".svc")
	check(t, err)
	_, err = f.cluster.Client.CoreV1().Secrets(f.system).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "certs"},
		Data:       map[string][]byte{"ca.crt": f.cluster.CA.Cert, "tls.crt": serving.Cert, "tls.key": serving.Key},
	}, metav1.CreateOptions{})
	check(t, err)
}

// awaitWebhook relies on the webhook registering itself before it listens. From then on, a pod with its label
// is admitted only if the API server reaches it.
func (f *Flyte) awaitWebhook(t T) {
	t.Helper()
	f.cluster.Kubectl(t, "wait", "--namespace", f.system, "pod/webhook", "--for=condition=Ready", "--timeout=-1s")
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{"inject-flyte-secrets": "true"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: BusyboxImage}}},
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	Eventually(t, func() error {
		_, err := f.cluster.Client.CoreV1().Pods(f.namespace).Create(t.Context(), probe, dryRun)
		return err
	})
}

// finish shows Flyte's logs if the test failed, and removes the webhook's registration, which no namespace holds.
func (f *Flyte) finish(t T) {
	ctx, cancel := cleanupContext()
	defer cancel()
	if t.Failed() {
		for _, pod := range []string{"propeller", "webhook"} {
			log, _ := f.cluster.KubectlCommand(ctx, "logs", "--namespace", f.system, "--tail=20", pod).CombinedOutput()
			t.Logf("the end of the log of Flyte's %s:\n%s", pod, log)
		}
	}
	_ = f.cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, f.system, metav1.DeleteOptions{})
}
