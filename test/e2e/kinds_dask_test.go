package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/standin"
)

func daskJobManifest(name, runner, others string) string {
	others = strings.Replace(others, "restartPolicy: Never", "restartPolicy: Always", 1)
	return fmt.Sprintf(`
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata: {name: %s, labels: {team: blue}}
spec:
  job: {spec: %s}
  cluster:
    spec:
      scheduler: {spec: %[3]s, service: {type: ClusterIP}}
      worker: {spec: %[3]s, replicas: 1}`, name, runner, others)
}

func TestDaskJobsRunUnderAStandInOperator(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	standin.InstallDaskCRDs(t, host)
	standin.InstallDaskCRDs(t, west)
	r := newKindsRig(t, host, west, "dask", "").withQuota()
	standin.StartDask(t, west, r.remoteNamespace)

	for end, last := range map[string]string{"Successful": "exit 0", "Failed": "exit 3"} {
		name := strings.ToLower(end)
		r.run(name, func(r kindsRig) {
			job := r.submit(standin.DaskJobs, daskJobManifest(name, r.gatedPod("job-runner", last), r.gatedPod("dask", "true")))
			all := "team=blue,dask.org/cluster-name=" + name
			r.awaitShadows(job, all, 3, corev1.PodRunning)
			scheduler := r.awaitPhase(r.awaitShadows(job, all+",dask.org/component=scheduler", 1, corev1.PodRunning)[0], corev1.PodRunning)
			r.awaitMirror(job, "{.jobStatus} {.jobRunnerPodName}", "Running "+name+"-runner")
			r.stream("logs", "--follow", "--selector="+all+",dask.org/component=worker")("started")

			r.finishPod(name + "-runner")
			r.awaitMirror(job, "{.jobStatus}", end)
			// The operator takes the cluster down, and keeps the runner. The scheduler keeps its shadow.
			r.awaitShadows(job, all+",dask.org/component=worker", 0, "")
			r.awaitKept(scheduler, cleanedUp)
			r.stream("logs", name+"-runner")("gate-open")
			r.deleteAndAwaitCascade(job, all)
		})
	}
}
