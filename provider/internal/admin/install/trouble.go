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

// Trouble is why farnode's pods are not as they should be. It has no Fix while they are merely on their way.
type Trouble struct{ Cause, Fix string }

// Pods returns the pods of a node's Deployment, those that are stopping included.
func Pods(ctx context.Context, host *cluster.Host, d *appsv1.Deployment) ([]corev1.Pod, error) {
	list, err := host.Core.CoreV1().Pods(d.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)})
	if err != nil {
		return nil, fmt.Errorf("listing farnode's pods on the host: %w", err)
	}
	return list.Items, nil
}

// TroubleOf returns nil if every replica is current and ready.
func TroubleOf(d *appsv1.Deployment, pods []corev1.Pod) *Trouble {
	wanted := *d.Spec.Replicas
	if wanted == 0 {
		return &Trouble{"the Deployment is scaled to 0", fmt.Sprintf("kubectl -n %s scale deployment %s --replicas 2", d.Namespace, d.Name)}
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return &Trouble{"the host refuses farnode's pods: " + c.Message, "let the namespace " + d.Namespace + " take them"}
		}
	}
	for i := range pods {
		if trouble := podTrouble(&pods[i]); trouble != nil && pods[i].DeletionTimestamp == nil {
			return trouble
		}
	}
	switch s := d.Status; {
	case s.ObservedGeneration < d.Generation || s.UpdatedReplicas < wanted || s.ReadyReplicas < wanted:
		return &Trouble{Cause: "farnode's pods are starting"}
	case s.Replicas > s.UpdatedReplicas:
		return &Trouble{Cause: "the old pods serve until the new ones are ready"}
	}
	return nil
}

func podTrouble(pod *corev1.Pod) *Trouble {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return &Trouble{"farnode's pods cannot be scheduled: " + c.Message, "the host needs a real node with room for them"}
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		waiting, ended := c.State.Waiting, cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case c.Ready:
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return &Trouble{"the host cannot pull the image " + c.Image, "push the image where the host can pull it, and name it with farnode join --image, or in the chart's value image"}
		case ended != nil && ended.ExitCode != 0:
			lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
			return &Trouble{fmt.Sprintf("container %s exits with code %d: %s", c.Name, ended.ExitCode, cmp.Or(lines[len(lines)-1], ended.Reason)),
				"correct what that names, and apply the installation again"}
		}
	}
	return nil
}
