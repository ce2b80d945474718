package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/farnode/farnode/test/sandbox"
)

// The jobs go straight to the operators, and no scheduler takes their pods.
func TestAJobsDemandIsWhatItsRealOperatorsPodsRequest(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	template := func(container, resources string) string {
		return fmt.Sprintf("{spec: {schedulerName: nobody, containers: [{name: %s, image: none, resources: {%s}}]}}", container, resources)
	}
	const large, small = "limits: {cpu: 2, memory: 1Gi, example.com/gpu: 1}", "requests: {cpu: 10m}"

	t.Run("RayJob", func(t *testing.T) {
		east := box.Cluster(t, "east")
		east.NeedKubeRay(t)
		checkDemand(t, east, fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: counted}
spec:
  entrypoint: "true"
  submissionMode: SidecarMode
  rayClusterSpec:
    enableInTreeAutoscaling: true
    headGroupSpec: {rayStartParams: {}, template: %[1]s}
    workerGroupSpecs:
    - {groupName: raised, replicas: 1, minReplicas: 2, maxReplicas: 4, rayStartParams: {}, template: %[2]s}
    - {groupName: hosts, replicas: 1, minReplicas: 0, maxReplicas: 4, numOfHosts: 3, rayStartParams: {}, template: %[1]s}`,
			template("ray", large), template("ray", small)))
	})

	t.Run("PyTorchJob", func(t *testing.T) {
		west := box.Cluster(t, "west")
		west.NeedTrainingOperator(t)
		checkDemand(t, west, fmt.Sprintf(`
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: counted}
spec:
  pytorchReplicaSpecs:
    Master: {template: %s}
    Worker: {replicas: 3, template: %s}`, template("pytorch", large), template("pytorch", small)))
	})
}

func checkDemand(t *testing.T, c *sandbox.Cluster, job string) {
	t.Helper()
	demand, namespace := renderedDemand(t, job), sandbox.Namespace(t, c)
	c.Apply(t, namespace, job)
	sandbox.Eventually(t, func() error {
		pods, err := c.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		requested := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(len(pods.Items)), resource.DecimalSI)}
		for _, pod := range pods.Items {
			for name, quantity := range resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{}) {
				quantity.Add(requested[name])
				requested[name] = quantity
			}
		}
		if !equality.Semantic.DeepEqual(requested, demand) {
			return fmt.Errorf("the pods request %v, and the demand is %v", requested, demand)
		}
		return nil
	})
}

func renderedDemand(t *testing.T, job string) corev1.ResourceList {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), box.FarnodeBinary(t), "render", "--node-name", "any", "-f", "-")
	cmd.Stdin = strings.NewReader(job)
	out, err := cmd.CombinedOutput()
	note := regexp.MustCompile(`it needs room for (.*)`).FindSubmatch(out)
	if err != nil || note == nil {
		t.Fatalf("farnode render gives no demand: %v\n%s", err, out)
	}
	demand := corev1.ResourceList{}
	for entry := range strings.SplitSeq(string(note[1]), ", ") {
		name, amount, _ := strings.Cut(entry, "=")
		demand[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return demand
}
