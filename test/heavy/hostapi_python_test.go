//go:build heavy

package heavy

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

const pythonClientImage = "sandbox.local/python-kubernetes:1"

// pythonClientProgram finds its own pod, watches for a ConfigMap that it makes, and runs a command in its own container.
const pythonClientProgram = `
import os, socket
from kubernetes import client, config, stream, watch
config.load_incluster_config()
core, name = client.CoreV1Api(), socket.gethostname()
namespace = open("/var/run/secrets/kubernetes.io/serviceaccount/namespace").read()
assert core.read_namespaced_pod(name, namespace).metadata.uid == os.environ["POD_UID"]
core.create_namespaced_config_map(namespace, {"metadata": {"name": "result"}, "data": {"from": "python"}})
print("watched", next(watch.Watch().stream(core.list_namespaced_config_map, namespace, field_selector="metadata.name=result"))["type"])
print(stream.stream(core.connect_get_namespaced_pod_exec, name, namespace, command=["echo", "executed"], stdout=True))
`

const pythonClientManifest = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: task}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: task},
  rules: [{apiGroups: [""], resources: [pods, pods/exec, configmaps], verbs: [get, list, watch, create]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: task},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: task}, subjects: [{kind: ServiceAccount, name: task}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: task}, spec: {nodeSelector: {farnode.dev/cluster: %s}, serviceAccountName: task, restartPolicy: Never,
  containers: [{name: main, image: %q, command: [python, -c, %q], env: [{name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]}]}}`

func TestTheRealPythonClientReachesTheHostWithItsInClusterConfig(t *testing.T) {
	r := newRun(t, sandbox.PyTorchJob)
	// From 3.13 on, Python checks certificates strictly.
	r.remote.LoadCondaImage(t, pythonClientImage, "python=3.13", "python-kubernetes=35.0.0")
	node := r.startFarnodeWithNetwork("hostAPI: [{namespace: "+r.namespace+", serviceAccount: task}]", "")
	r.host.Apply(t, r.namespace, fmt.Sprintf(pythonClientManifest, node, pythonClientImage, pythonClientProgram))

	r.await(`^(Succeeded|Failed)$`, "get", "pod/task", "--output=jsonpath={.status.phase}")
	r.await(`watched ADDED\nexecuted`, "logs", "task")
	r.await(`^python$`, "get", "configmap/result", "--output=jsonpath={.data.from}")
}
