//go:build heavy

package heavy

import (
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

func TestARealTorchJobReducesAcrossAMasterAndTwoWorkers(t *testing.T) {
	r := newRun(t, sandbox.PyTorchJob)
	r.remote.NeedTrainingOperator(t)
	r.remote.LoadTorchImage(t)
	r.applyExample("pytorchjob.yaml", sandbox.TorchImage, "pytorch")

	r.await(`^True$`, "get", "pytorchjob/allreduce", `--output=jsonpath={.status.conditions[?(@.type=="Succeeded")].status}`)
	r.await(`rank 0 of 3 has the sum 6`, "logs", "allreduce-master-0")
	r.await(`rank 1 of 3 has the sum 6`, "logs", "allreduce-worker-0")
	r.await(`rank 2 of 3 has the sum 6`, "logs", "allreduce-worker-1")

	r.host.Kubectl(t, "delete", "pytorchjob/allreduce", "--namespace", r.namespace)
	r.awaitNoPods()
}
