package sandbox

import (
	"os"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// ArgoexecImage holds Argo's real executor. LoadArgoexecImage puts it on a node.
const ArgoexecImage = "sandbox.local/argoexec:1"

// Argo has its release's own libraries. Its API's code takes Kubernetes' types for protobuf messages, which they no longer are from 0.35 on.
var (
	argoController = programs.Tool{Name: "argo", Module: argoModule, Command: "workflow-controller", CRDDir: "manifests/base/crds/minimal"}
	argoExecutor   = programs.Tool{
		Name: "argo", Module: argoModule, Command: "argoexec",
		Symlink: "workflow/executor/osspecific/signal_linux.go", SymlinkTarget: "signal_darwin.go",
	}
)

const argoModule = "github.com/argoproj/argo-workflows/v4"

// Workflow is the kind that StartArgo runs.
var Workflow = argoKind("Workflow", "workflows")

var argoKinds = []Kind{
	Workflow,
	argoKind("WorkflowTemplate", "workflowtemplates"),
	argoKind("ClusterWorkflowTemplate", "clusterworkflowtemplates"),
	argoKind("CronWorkflow", "cronworkflows"),
	argoKind("WorkflowTaskResult", "workflowtaskresults"),
	argoKind("WorkflowTaskSet", "workflowtasksets"),
	argoKind("WorkflowArtifactGCTask", "workflowartifactgctasks"),
}

func argoKind(name, resource string) Kind {
	return newKind(name, "argoproj.io", "v1alpha1", resource, argoController)
}

// Without a key for the store, the executor would ask a cloud's metadata server for one.
// Without the image's command, the controller would ask a registry for that of a step that gives none.
const argoManifest = `{apiVersion: v1, kind: Secret, metadata: {name: artifacts}, stringData: {accessKey: ${accessKey}, secretKey: ${secretKey}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: workflow-controller-configmap}
data:
  config: |
    images: {"${image}": {cmd: [sh]}}
    artifactRepository:
      s3:
        endpoint: ${endpoint}
        insecure: true
        region: us-east-1
        bucket: ${bucket}
        accessKeySecret: {name: artifacts, key: accessKey}
        secretKeySecret: {name: artifacts, key: secretKey}
---
apiVersion: v1
kind: Pod
metadata: {name: workflow-controller}
spec:
  serviceAccountName: argo
  volumes: [{name: program, hostPath: {path: "${program}"}}]
  containers:
  - name: controller
    image: ${image}
    command: [/workflow-controller, --namespaced, "--executor-image=${executor}"]
    env:
    - {name: LEADER_ELECTION_DISABLE, value: "true"}
    # By default it looks at a workflow every 10 s.
    - {name: DEFAULT_REQUEUE_TIME, value: 2s}
    volumeMounts: [{name: program, mountPath: /workflow-controller, readOnly: true}]
`

// LoadArgoexecImage puts ArgoexecImage on the cluster's node.
func (c *Cluster) LoadArgoexecImage(t T) {
	t.Helper()
	c.loadProgram(t,
		image.Image{Name: ArgoexecImage, Layers: []image.Layer{c.sandbox.busybox}, Command: []string{"/bin/argoexec"}, IsEntrypoint: true},
		func() (string, error) { return c.sandbox.store.Build(argoExecutor) })
}

// StartArgo runs the real controller of Argo Workflows as a pod of the namespace, for that namespace, until the test ends.
// Artifacts go to the store of NeedS3. It needs root.
func (c *Cluster) StartArgo(t T, namespace string) {
	t.Helper()
	program, err := c.sandbox.store.Build(argoController)
	check(t, err)
	c.LoadArgoexecImage(t)
	c.InstallCRDs(t, argoKinds...)
	c.NeedS3(t)
	c.GrantClusterWide(t, c.ServiceAccount(t, namespace, "argo"), Rule("*", "*", "*"))

	values := map[string]string{
		"program": program, "image": BusyboxImage, "executor": ArgoexecImage,
		"endpoint": s3Address, "bucket": S3Bucket, "accessKey": s3AccessKey, "secretKey": s3SecretKey,
	}
	c.Apply(t, namespace, os.Expand(argoManifest, func(key string) string { return values[key] }))
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		ctx, cancel := cleanupContext()
		defer cancel()
		log, _ := c.KubectlCommand(ctx, "logs", "--namespace", namespace, "--tail=20", "workflow-controller").CombinedOutput()
		t.Logf("the end of the log of Argo's controller:\n%s", log)
	})
}
