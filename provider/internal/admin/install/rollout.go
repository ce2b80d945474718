package install

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// Problem is why farnode's pods are not as they should be. It has no Fix while they are merely on their way.
type Problem struct{ Cause, Fix string }

// Pods returns the pods of a node's Deployment, those that are stopping included.
func Pods(ctx context.Context, host *cluster.Host, d *appsv1.Deployment) ([]corev1.Pod, error) {
	selector := metav1.FormatLabelSelector(d.Spec.Selector)
	list, err := host.Core.CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing farnode's pods on the host: %w", err)
	}
	return list.Items, nil
}

// RolloutProblem returns nil if every replica is current and ready.
func RolloutProblem(d *appsv1.Deployment, pods []corev1.Pod) *Problem {
	wanted := *d.Spec.Replicas
	if wanted == 0 {
		return &Problem{"the Deployment is scaled to 0", fmt.Sprintf("kubectl -n %s scale deployment %s --replicas 2", d.Namespace, d.Name)}
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return &Problem{"the host refuses farnode's pods: " + c.Message, "let the namespace " + d.Namespace + " take them"}
		}
	}
	for i := range pods {
		if problem := podProblem(&pods[i]); problem != nil && pods[i].DeletionTimestamp == nil {
			return problem
		}
	}
	status := d.Status
	starting := status.ObservedGeneration < d.Generation || status.UpdatedReplicas < wanted || status.ReadyReplicas < wanted
	switch {
	case starting:
		return &Problem{Cause: "farnode's pods are starting"}
	case status.Replicas > status.UpdatedReplicas:
		return &Problem{Cause: "the old pods serve until the new ones are ready"}
	}
	return nil
}

func podProblem(pod *corev1.Pod) *Problem {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return &Problem{"farnode's pods cannot be scheduled: " + c.Message, "the host needs a real node with room for them"}
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.Ready:
		case c.State.Waiting != nil && strings.Contains(c.State.Waiting.Reason, "Image"):
			return &Problem{
				Cause: "the host cannot pull the image " + c.Image,
				Fix:   "push the image where the host can pull it, and name it with farnode join --image, or in the chart's value image",
			}
		case ended != nil && ended.ExitCode != 0:
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			return &Problem{
				Cause: fmt.Sprintf("container %s exits with code %d: %s", c.Name, ended.ExitCode, cmp.Or(lines[len(lines)-1], ended.Reason)),
				Fix:   "correct what that names, and apply the installation again",
			}
		}
	}
	return nil
}
