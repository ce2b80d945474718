//go:build heavy

package heavy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

// A pod's name server has the address of the node that really runs it.
const flytekitTasks = `apiVersion: v1
kind: ConfigMap
metadata: {name: code}
data:
  squares.py: |
    import re
    from pathlib import Path

    from flytekit import FlyteFile, current_context, task

    def node():
        return re.search(r"nameserver (\S+)", Path("/etc/resolv.conf").read_text())[1]

    @task
    def write() -> FlyteFile:
        path = Path(current_context().working_directory, "numbers")
        path.write_text("\n".join([node(), *map(str, range(1000))]))
        return FlyteFile(str(path))

    @task
    def add(previous: FlyteFile) -> str:
        import ray

        ray.init(address="auto")
        writer, *numbers = Path(previous.download()).read_text().split()
        total = ray.get(ray.remote(lambda: sum(int(n) ** 2 for n in numbers)).remote())
        password = current_context().secrets.get("db", "password")
        return f"written at {writer}, added at {node()} with {password}: {total}"
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: sesame}}
`

// conda-forge lacks flytekit's plugin for Ray. So the Ray task is a plain flytekit task that connects to Ray itself,
// in a task template of the type "ray", from which propeller makes the RayJob.
func TestRealFlytekitTasksPassAFileFromAPodToARayJobThroughTheHostsStore(t *testing.T) {
	r := newRun(t, sandbox.RayJob)
	r.remote.LoadFlytekitImage(t)
	r.remote.StartKubeRay(t, r.namespace)
	flyte := r.host.StartFlyte(t, r.namespace, "ray")
	node := r.startFarnodeWithNetwork(`hostServices: [{namespace: flyte, name: "minio*"}]`, "ray")
	r.host.Apply(t, r.namespace, flytekitTasks)

	write, add := flytekitTask("write", "{blob: {}}"), flytekitTask("add", "{simple: STRING}")
	add.Ray, add.Secret = true, "db"
	flyte.Run(t, "squares", node, write, add)
	outputs := r.host.ReadS3(t, flyte.AwaitSuccess(t, "squares", 6*time.Minute))

	// The outputs are a protocol buffer, which holds a string as it is.
	want := fmt.Sprintf("written at %[1]s, added at %[1]s with sesame: 332833500", r.remote.Address)
	if !strings.Contains(outputs, want) {
		t.Errorf("the workflow's outputs are %q, which lacks %q", outputs, want)
	}
	r.await(`^SUCCEEDED$`, "get", "rayjob/squares-add-0", "--output=jsonpath={.status.jobStatus}")
}

// flytekitTask runs a function of squares.py, with the arguments that flytekit gives a task when it registers it.
func flytekitTask(function, output string) sandbox.FlyteTask {
	return sandbox.FlyteTask{Name: function, Image: sandbox.FlytekitImage, Code: "code", Output: output, Args: []string{
		"pyflyte-execute", "--inputs", "{{.input}}", "--output-prefix", "{{.outputPrefix}}",
		"--raw-output-data-prefix", "{{.rawOutputDataPrefix}}",
		"--checkpoint-path", "{{.checkpointOutputPrefix}}", "--prev-checkpoint", "{{.prevCheckpointPrefix}}",
		"--resolver", "flytekit.core.python_auto_container.default_task_resolver",
		"--", "task-module", "squares", "task-name", function,
	}}
}
