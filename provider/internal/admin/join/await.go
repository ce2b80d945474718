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
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// await returns when the node is ready. It says each thing that it waits for once.
func (j *Join) await(ctx context.Context) error {
	began := time.Now()
	last := install.Problem{Cause: "the host does not answer"}
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, j.Wait, true, func(ctx context.Context) (bool, error) {
		problem, err := j.currentProblem(ctx)
		if err != nil {
			problem = &install.Problem{Cause: err.Error()}
		}
		if problem == nil {
			return true, nil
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
	if err != nil {
		return fmt.Errorf("node %q is installed but not ready after %s: %s; see farnode doctor %[1]s", j.Owner.Node, took, last.Cause)
	}
	j.say("node %s is Ready after %s", j.Owner.Node, took)
	return nil
}

func (j *Join) currentProblem(ctx context.Context) (*install.Problem, error) {
	d, err := j.Host.Core.AppsV1().Deployments(j.Namespace).Get(ctx, install.Name(j.Owner.Node), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := install.Pods(ctx, j.Host, d)
	if err != nil {
		return nil, err
	}
	if problem := install.RolloutProblem(d, pods); problem != nil {
		return problem, nil
	}
	n, err := inventory.Node(ctx, j.Host, j.Owner.Node)
	if err != nil {
		return nil, err
	}
	return nodeProblem(&j.Config, n, pods), nil
}

// nodeProblem returns nil if one of the pods serves the node, and all is well with it. The node may be nil.
func nodeProblem(c *config.Config, n *corev1.Node, pods []corev1.Pod) *install.Problem {
	if !servedByOneOf(c, n, pods) {
		return &install.Problem{Cause: "none of the new pods serves the node yet"}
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
// An address from the config tells nothing.
func servedByOneOf(c *config.Config, n *corev1.Node, pods []corev1.Pod) bool {
	if n == nil {
		return false
	}
	return c.KubeletAPI.Address != "" || slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		isPods := func(a corev1.NodeAddress) bool { return a.Address == pod.Status.PodIP }
		return pod.DeletionTimestamp == nil && slices.ContainsFunc(n.Status.Addresses, isPods)
	})
}
