package join

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// stuckTimeout is how long pods may be refused, or find no room, before that ends the wait.
// It outlasts an old pod's 30 s of grace, a kubelet's next try, and the time that an autoscaler takes to speak.
const stuckTimeout = 45 * time.Second

// await returns when the node is ready with what was applied, or cannot become so. It says each thing that it waits for once.
func (j *Join) await(ctx context.Context) error {
	want, err := j.wantedState(ctx)
	if err != nil {
		return err
	}
	began, lastUnstuck := time.Now(), time.Now()
	last := install.Problem{Cause: "the host does not answer"}
	err = wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, j.Wait, true, func(ctx context.Context) (bool, error) {
		problem, err := j.currentProblem(ctx, want)
		switch {
		case err != nil:
			problem = &install.Problem{Cause: err.Error()}
		case problem == nil:
			return true, nil
		}
		if problem.Outlook == install.Passing {
			lastUnstuck = time.Now()
		}
		if problem.Outlook == install.Failed || time.Since(lastUnstuck) > stuckTimeout {
			return false, fmt.Errorf("node %q is installed but not ready: %s; %s", j.Owner.Node, problem.Cause, problem.Fix)
		}
		if *problem != last && ctx.Err() == nil {
			last = *problem
			j.say("waiting: %s", last.Cause)
			if last.Fix != "" {
				j.say("  fix: %s", last.Fix)
			}
		}
		return false, nil
	})
	took := time.Since(began).Round(time.Second)
	if wait.Interrupted(err) {
		return fmt.Errorf("node %q is installed but not ready after %s: %s; see farnode doctor %[1]s", j.Owner.Node, took, last.Cause)
	}
	if err == nil {
		j.say("node %s is Ready after %s", j.Owner.Node, took)
	}
	return err
}

func (j *Join) currentProblem(ctx context.Context, want cluster.ReplicaState) (*install.Problem, error) {
	d, err := j.deployment(ctx)
	if err != nil {
		return nil, err
	}
	// What is wrong with an old pod may be what this run mends.
	pods, err := install.CurrentPods(ctx, j.Host, d)
	if err != nil {
		return nil, err
	}
	if problem := install.RolloutProblem(d, pods); problem != nil {
		return j.withEvents(ctx, problem, pods), nil
	}
	problem, served, err := j.askReplicas(ctx, d, pods, want)
	if problem != nil || err != nil {
		return problem, err
	}
	n, err := inventory.Node(ctx, j.Host, j.Owner.Node)
	if err != nil {
		return nil, err
	}
	if problem = nodeProblem(&j.Config, n, pods); problem == nil && !served {
		problem = &install.Problem{Cause: "no pod serves the node under the new config yet"}
	}
	return problem, nil
}

// withEvents adds what only events tell of pods that have yet to start. It is no loss if they cannot be read.
func (j *Join) withEvents(ctx context.Context, problem *install.Problem, pods []corev1.Pod) *install.Problem {
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodPending || problem.Outlook == install.Failed {
			continue
		}
		ofPod := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(pod.UID)}
		if events, err := j.Host.Core.CoreV1().Events(pod.Namespace).List(ctx, ofPod); err == nil {
			problem = judgeEvents(problem, &pod, events.Items)
		}
	}
	return problem
}

func judgeEvents(problem *install.Problem, pod *corev1.Pod, events []corev1.Event) *install.Problem {
	hasVolumes := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	})
	for _, event := range events {
		// These are the words of the cluster autoscaler and of Karpenter.
		getsMachine := event.Reason == "TriggeredScaleUp" || event.Reason == "Nominated"
		lacksSource := strings.Contains(event.Message, "not found") || strings.Contains(event.Message, "non-existent")
		switch {
		case getsMachine && pod.Spec.NodeName == "":
			return &install.Problem{Cause: "the host adds a machine for farnode's pods"}
		case event.Reason == "FailedMount" && lacksSource && !hasVolumes:
			return &install.Problem{
				Cause: "farnode's pods cannot start: " + event.Message, Fix: "create that in namespace " + pod.Namespace, Outlook: install.Stuck,
			}
		}
	}
	return problem
}

// nodeProblem returns nil if one of the pods serves the node, and all is well with it. The node may be nil.
func nodeProblem(c *config.Config, n *corev1.Node, pods []corev1.Pod) *install.Problem {
	if !servedByOneOf(c, n, pods) {
		return &install.Problem{Cause: "none of the new pods serves the node yet"}
	}
	if c.Pool != "" && n.Labels[marks.PoolLabel] != c.Pool {
		return &install.Problem{Cause: "the node does not show its pool yet"}
	}
	for _, kind := range []corev1.NodeConditionType{marks.RemoteReachable, corev1.NodeReady, marks.KubeletAPIReady} {
		if condition := placement.NodeCondition(n, kind); condition.Status != corev1.ConditionTrue {
			return &install.Problem{Cause: fmt.Sprintf("%s is not True: %s", kind, condition.Message)}
		}
	}
	if network := placement.NodeCondition(n, marks.NetworkReady); c.Network.Enabled() && network.Status != corev1.ConditionTrue {
		problem := &install.Problem{Cause: fmt.Sprintf("%s is not True: %s", marks.NetworkReady, network.Message)}
		if strings.Contains(network.Message, "cannot pull") {
			problem.Fix = "give --relay-image with a copy of farnode's image that the remote can pull, or set network.relay.imagePullSecrets"
		}
		return problem
	}
	return nil
}

// servedByOneOf goes by the node's address: until it is a new pod's, the node's conditions are an old leader's.
// An address from the config tells nothing, and only askReplicas does.
func servedByOneOf(c *config.Config, n *corev1.Node, pods []corev1.Pod) bool {
	if n == nil {
		return false
	}
	return c.KubeletAPI.Address != "" || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		isPods := func(a corev1.NodeAddress) bool { return a.Address == pod.Status.PodIP }
		return pod.DeletionTimestamp == nil && slices.ContainsFunc(n.Status.Addresses, isPods)
	})
}
