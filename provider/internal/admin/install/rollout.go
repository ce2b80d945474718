package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// Problem is why farnode's pods are not as they should be. It has no Fix while they are merely on their way.
type Problem struct {
	Cause, Fix string
	Outlook    Outlook
}

// Outlook says whether it is worth waiting for a Problem to pass.
type Outlook int

// The values of Outlook.
const (
	// Passing may well pass by itself.
	Passing Outlook = iota
	// Stuck pods wait for room or a volume, and Refused ones are not made. A sound rollout may meet either for a moment.
	Stuck
	Refused
	// Failed pods have crashed, or cannot be started.
	Failed
)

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
		return &Problem{Cause: "the Deployment is scaled to 0", Fix: fmt.Sprintf("kubectl -n %s scale deployment %s --replicas 2", d.Namespace, d.Name)}
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return &Problem{Cause: "the host refuses farnode's pods: " + c.Message, Fix: "let the namespace " + d.Namespace + " take them", Outlook: Refused}
		}
	}
	var worst *Problem
	for i := range pods {
		// An evicted pod has been replaced, and may stay in the list for weeks.
		isPast := pods[i].DeletionTimestamp != nil || pods[i].Status.Phase == corev1.PodFailed
		if problem := podProblem(&pods[i]); problem != nil && !isPast && (worst == nil || problem.Outlook > worst.Outlook) {
			worst = problem
		}
	}
	if worst != nil {
		return worst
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

// RevisionAnnotation is how the host numbers a Deployment's templates.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

// CurrentPods returns the pods of the Deployment's newest template that are not stopping. It has none until its controller has seen that.
func CurrentPods(ctx context.Context, host *cluster.Host, d *appsv1.Deployment) ([]corev1.Pod, error) {
	selector := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(d.Spec.Selector)}
	sets, err := host.Core.AppsV1().ReplicaSets(d.Namespace).List(ctx, selector)
	if err != nil {
		return nil, fmt.Errorf("listing farnode's ReplicaSets on the host: %w", err)
	}
	at := slices.IndexFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
		return metav1.IsControlledBy(&set, d) && set.Annotations[RevisionAnnotation] == d.Annotations[RevisionAnnotation]
	})
	if at < 0 || d.Status.ObservedGeneration < d.Generation {
		return nil, nil
	}
	pods, err := Pods(ctx, host, d)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || HasStopped(&pod, host.Now()) || !metav1.IsControlledBy(&pod, &sets.Items[at])
	}), err
}

func podProblem(pod *corev1.Pod) *Problem {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			problem := &Problem{Cause: "farnode's pods cannot be scheduled: " + c.Message, Fix: "the host needs a real node with room for them"}
			// A new disk may take minutes.
			if !strings.Contains(c.Message, "unbound immediate PersistentVolumeClaims") {
				problem.Outlook = Stuck
			}
			return problem
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if problem := containerProblem(c); problem != nil && !c.Ready {
			return problem
		}
	}
	return nil
}

func containerProblem(c corev1.ContainerStatus) *Problem {
	const correctIt = "correct what that names, and apply the installation again"
	waiting, ended := ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{}), cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch {
	case strings.Contains(waiting.Reason, "Image"):
		return &Problem{
			Cause:   strings.TrimSuffix("the host cannot pull the image "+c.Image+": "+waiting.Message, ": "),
			Fix:     "push the image where the host can pull it, and name it with farnode join --image, or in the chart's value image",
			Outlook: Failed,
		}
	case strings.HasPrefix(waiting.Reason, "CreateContainer"):
		// The kubelet also says this when it is slow to see a Secret, or its runtime is busy.
		return &Problem{Cause: fmt.Sprintf("container %s cannot be created: %s", c.Name, waiting.Message), Fix: correctIt, Outlook: Stuck}
	case ended == nil, ended.ExitCode == 0 && waiting.Reason != "CrashLoopBackOff":
		return nil
	}
	problem := &Problem{Cause: fmt.Sprintf("container %s exits with code %d: %s", c.Name, ended.ExitCode, CrashCause(ended)), Fix: correctIt}
	// The first start may be quicker than the rights that were granted with it.
	wasEarly := c.RestartCount == 0 && strings.Contains(ended.Message, "is forbidden")
	if c.State.Running == nil && !wasEarly {
		problem.Outlook = Failed
	}
	return problem
}

// CrashCause picks from a container's termination message the line that says why it has ended.
func CrashCause(ended *corev1.ContainerStateTerminated) string {
	if ended.Reason == "OOMKilled" {
		return "OOMKilled: it needs more memory than its limit, or than its machine has"
	}
	lines := strings.Split(strings.TrimSpace(ended.Message), "\n")
	startsTrace := func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
	}
	if at := slices.IndexFunc(lines, startsTrace); at >= 0 {
		return lines[at]
	}
	return cmp.Or(lines[len(lines)-1], ended.Reason)
}
