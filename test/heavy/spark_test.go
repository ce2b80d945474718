//go:build heavy

package heavy

import (
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

func TestARealSparkJobCompletesAndItsDriversLogsAreReadOnTheHost(t *testing.T) {
	r := newRun(t, sandbox.SparkApplication)
	r.remote.ServiceAccount(t, r.namespace, "spark", sandbox.Rule("", "pods services configmaps persistentvolumeclaims", "*"))
	r.remote.StartSparkOperator(t, r.namespace)
	r.applyExample("sparkapplication.yaml", sandbox.SparkImage, "spark")

	r.await(`squares-driver`, "get", "pods", "--selector=sparkoperator.k8s.io/app-name=squares,spark-role=driver")
	r.await(`^SparkApplication/squares$`, "get", "pods", "--selector=spark-role=executor",
		"--output=jsonpath={.items[0].metadata.ownerReferences[0].kind}/{.items[0].metadata.ownerReferences[0].name}")
	r.await(`^COMPLETED$`, "get", "sparkapplication/squares", "--output=jsonpath={.status.applicationState.state}")
	r.await(`sum of squares: 332833500`, "logs", "squares-driver")

	r.host.Kubectl(t, "delete", "sparkapplication/squares", "--namespace", r.namespace)
	r.awaitNoPods()
}
