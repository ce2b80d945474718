package sandbox

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"text/template"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// A FlyteTask is one step of a workflow. Its pod, or its RayJob, is named WORKFLOW-NAME-ATTEMPT, where attempts count from 0.
type FlyteTask struct {
	Name, Image string
	// Args may hold Flyte's templates, such as {{.input}}.
	Args []string
	// Retries is how often the task may fail through its own fault.
	Retries int
	// Secret names a Secret. Flyte's webhook gives the task its key "password", as _FSEC_NAME_PASSWORD.
	Secret string
	// Code names a ConfigMap of Python modules, which the task can import.
	Code string
	// Output is the Flyte type of the task's output, if it has one, such as "{simple: STRING}".
	// It becomes the next task's input "previous", or else the workflow's output.
	Output string
	// Ray runs Args as the entrypoint of a RayJob that has a head and no workers.
	Ray bool
}

// The values of a FlyteWorkflow's status.phase after which it does not change.
const flyteSucceeded, flyteFailed, flyteAborted = 3, 5, 6

// flyteWorkflow is what flyteadmin would compile from a chain of tasks.
var flyteWorkflow = template.Must(template.New("").Funcs(template.FuncMap{"json": toJSON}).Parse(`
{{define "bindings"}}[{{if .Output}}{var: previous, binding: {promise: {nodeId: {{.Name}}, var: o0}}}{{end}}]{{end}}
apiVersion: flyte.lyft.com/v1alpha1
kind: FlyteWorkflow
metadata: {name: {{.Name}}, labels: {execution-id: {{.Name}}}}
executionId: {project: {{.Project}}, domain: development, name: {{.Name}}}
inputs: {}
spec:
  id: "{{.Project}}:development:{{.Name}}"
  nodes:
    start-node: {id: start-node, kind: start}
    {{- range .Steps}}
    {{.Name}}:
      id: {{.Name}}
      kind: task
      task: {{.Name}}
      retry: {minAttempts: {{.Attempts}}}
      inputBindings: {{template "bindings" .Previous}}
    {{- end}}
    end-node: {id: end-node, kind: end, inputBindings: {{template "bindings" .Last}}}
  edges:
    downstream: { {{range .Steps}}{{.Previous.Name}}: [{{.Name}}], {{end}}{{.Last.Name}}: [end-node]}
    upstream: { {{range .Steps}}{{.Name}}: [{{.Previous.Name}}], {{end}}end-node: [{{.Last.Name}}]}
tasks:
  {{- range .Steps}}
  {{.Name}}:
    id: {resourceType: TASK, project: {{$.Project}}, domain: development, name: {{.Name}}, version: "1"}
    metadata: {}
    interface:
      inputs: {variables: { {{with .Previous.Output}}previous: {type: {{.}}}{{end}} }}
      outputs: {variables: { {{with .Output}}o0: {type: {{.}}}{{end}} }}
    {{- with .Secret}}
    securityContext: {secrets: [{group: {{.}}, key: password, mountRequirement: ENV_VAR}]}
    {{- end}}
    {{- if .Ray}}
    type: ray
    custom: {rayCluster: {headGroupSpec: {rayStartParams: {num-cpus: "1", object-store-memory: "100000000", disable-usage-stats: "true"}}}}
    {{- else}}
    type: python-task
    {{- end}}
    config: {primary_container_name: primary}
    k8sPod:
      podSpec:
        nodeSelector: {farnode.dev/cluster: {{$.Node}}}
        volumes:
        {{with .Code}}- {name: code, configMap: {name: {{.}}}}{{end}}
        containers:
        - name: primary
          image: {{.Image}}
          args: {{json .Args}}
          # Flyte would make a missing limit equal to the request.
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: "2", memory: 4Gi}}
          volumeMounts:
          {{if .Code}}- {name: code, mountPath: /code}{{end}}
          env:
          - {name: PYTHONPATH, value: /code}
          - {name: HOME, value: /tmp}
          {{- if .Ray}}
          # The dashboard starts ten processes, and by default gives up on them after 30 s.
          - {name: RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT, value: "240"}
          - {name: RAY_DASHBOARD_STARTUP_TIMEOUT_S, value: "240"}
          {{- end}}
  {{- end}}
`))

// A flyteChain is what the template is filled with.
type flyteChain struct {
	Name, Project, Node string
	Steps               []flyteStep
	Last                FlyteTask
}

type flyteStep struct {
	FlyteTask
	Previous FlyteTask
	Attempts int
}

func toJSON(list []string) (string, error) {
	text, err := json.Marshal(list)
	return string(text), err
}

// Run starts a workflow whose tasks run one after the other. Each selects the farnode node of this name.
func (f *Flyte) Run(t T, name, node string, tasks ...FlyteTask) {
	t.Helper()
	// The project is part of every key in the store, which tests share.
	chain := flyteChain{Name: name, Project: f.namespace, Node: node, Last: FlyteTask{Name: "start-node"}}
	for _, task := range tasks {
		chain.Steps = append(chain.Steps, flyteStep{FlyteTask: task, Previous: chain.Last, Attempts: task.Retries + 1})
		chain.Last = task
	}
	var manifest strings.Builder
	check(t, flyteWorkflow.Execute(&manifest, chain))
	f.cluster.Apply(t, f.namespace, manifest.String())
}

// AwaitSuccess waits for a workflow to succeed, and returns the URL of its outputs in the store.
func (f *Flyte) AwaitSuccess(t T, name string, limit time.Duration) (outputs string) {
	t.Helper()
	Within(t, limit, func() error {
		workflow, err := f.workflows().Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		outputs, _, _ = unstructured.NestedString(workflow.Object, "status", "outputRef")
		switch phase, _, _ := unstructured.NestedInt64(workflow.Object, "status", "phase"); phase {
		case flyteSucceeded:
			return nil
		case flyteFailed, flyteAborted:
			t.Fatalf("workflow %s ended with the status %v", name, workflow.Object["status"])
		}
		return fmt.Errorf("workflow %s has the status %v", name, workflow.Object["status"])
	})
	return outputs
}

// AwaitReason waits until the reason that propeller gives for a task's phase, which Flyte's console shows, holds a text.
func (f *Flyte) AwaitReason(t T, name, task, text string) {
	t.Helper()
	Eventually(t, func() error {
		workflow, err := f.workflows().Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// The plugin's state is in gob, which holds a string as it is.
		encoded, _, _ := unstructured.NestedString(workflow.Object, "status", "nodeStatus", task, "TaskNodeStatus", "pState")
		state, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil && !strings.Contains(string(state), text) {
			return fmt.Errorf("propeller's state for task %s lacks %q: %q", task, text, state)
		}
		return err
	})
}

// Abort deletes a workflow, as flyteadmin does to abort an execution, and returns once propeller has let it go.
func (f *Flyte) Abort(t T, name string) {
	t.Helper()
	f.cluster.Kubectl(t, "delete", "--namespace", f.namespace, "flyteworkflows.flyte.lyft.com", name)
}

func (f *Flyte) workflows() dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "flyte.lyft.com", Version: "v1alpha1", Resource: "flyteworkflows"}
	return f.cluster.Dynamic.Resource(resource).Namespace(f.namespace)
}
