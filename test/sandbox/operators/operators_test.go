//go:build operators

// Package operators runs each real operator with no farnode involved, to tell a fault of the
// sandbox from one of the product. Run it after changing a pinned version.
package operators

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	sandbox.Main(func(s *sandbox.Sandbox) int {
		box = s
		return m.Run()
	})
}

func awaitStatus(t *testing.T, c *sandbox.Cluster, kind sandbox.Kind, namespace, want string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(c.Kubectl(t, "get", "pods,events", "-n", namespace))
		}
	}()
	sandbox.Eventually(t, func() error {
		job, err := c.Dynamic.Resource(kind.Resource).Namespace(namespace).Get(t.Context(), "job", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if status := fmt.Sprint(job.Object["status"]); !strings.Contains(status, want) {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
}

func TestKubeRayRunsARayJob(t *testing.T) {
	box.NeedNodes(t)
	east := box.Cluster(t, "east")
	namespace := sandbox.Namespace(t, east)
	east.StartKubeRay(t, namespace)
	east.Apply(t, namespace,
		sandbox.RayJobManifest("job", `python -c "import ray; print(ray.get(ray.remote(lambda: 6 * 7).remote()))"`, ""))
	awaitStatus(t, east, sandbox.RayJob, namespace, "jobDeploymentStatus:Complete")
	if logs := east.Kubectl(t, "logs", "-n", namespace, "job/job"); !strings.Contains(logs, "\n42\n") {
		t.Errorf("the job printed:\n%s", logs)
	}
}

func replica(container, script string) string {
	return fmt.Sprintf(`{replicas: 1, restartPolicy: Never,
  template: {spec: {containers: [{name: %s, image: %s, command: [sh, -c, %q]}]}}}`,
		container, sandbox.BusyboxImage, script)
}

func TestTrainingOperatorRunsEachKind(t *testing.T) {
	box.NeedNodes(t)
	east := box.Cluster(t, "east")
	east.NeedTrainingOperator(t)
	for kind, spec := range map[sandbox.Kind]string{
		sandbox.PyTorchJob: fmt.Sprintf("pytorchReplicaSpecs: {Master: %s, Worker: %s}",
			replica("pytorch", "nc -l -p $MASTER_PORT"),
			replica("pytorch", "until echo hello | nc $MASTER_ADDR $MASTER_PORT; do sleep 1; done")),
		sandbox.TFJob: fmt.Sprintf("tfReplicaSpecs: {Chief: %s, Worker: %s}",
			replica("tensorflow", "echo $TF_CONFIG | grep chief"), replica("tensorflow", "true")),
		sandbox.MPIJob: fmt.Sprintf("mpiReplicaSpecs: {Launcher: %s, Worker: %s}",
			replica("mpi", "/etc/mpi/kubexec.sh job-worker-0 hostname | grep job-worker-0"), replica("mpi", "sleep 600")),
	} {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			namespace := sandbox.Namespace(t, east)
			east.Apply(t, namespace,
				fmt.Sprintf("---\n{apiVersion: kubeflow.org/v1, kind: %s, metadata: {name: job}, spec: {%s}}", kind.Name, spec))
			awaitStatus(t, east, kind, namespace, "type:Succeeded")
		})
	}
}

func TestCRDsComeAndGo(t *testing.T) {
	c := box.ControlPlane(t, "bare")
	client := c.Dynamic.Resource(sandbox.SparkApplication.Resource)
	c.InstallCRDs(t, sandbox.SparkApplication)
	if _, err := client.List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
	c.RemoveCRDs(t, sandbox.SparkApplication)
	if _, err := client.List(t.Context(), metav1.ListOptions{}); err == nil {
		t.Fatal("the kind is still served")
	}
}
