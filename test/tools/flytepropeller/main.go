// Command flytepropeller is Flyte v1's engine with only the plugins that the tests use.
// Flyte's own main has them all, and with them the clients of Spark and of several clouds.
package main

import (
	_ "github.com/flyteorg/flyte/flyteplugins/go/tasks/plugins/k8s/pod"
	_ "github.com/flyteorg/flyte/flyteplugins/go/tasks/plugins/k8s/ray"
	"github.com/flyteorg/flyte/flytepropeller/cmd/controller/cmd"
)

func main() {
	cmd.Execute()
}
