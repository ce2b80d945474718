package join

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

// await says each thing that it waits for once.
func (j *Join) await(ctx context.Context) error {
	began, last := time.Now(), install.Trouble{Cause: "the host does not answer"}
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, j.Wait, true, func(ctx context.Context) (bool, error) {
		trouble, err := j.awaited(ctx)
		if err != nil {
			trouble = &install.Trouble{Cause: err.Error()}
		}
		if trouble != nil && *trouble != last && ctx.Err() == nil {
			if last = *trouble; last.Fix != "" {
				j.say("waiting: %s\n  fix: %s", last.Cause, last.Fix)
			} else {
				j.say("waiting: %s", last.Cause)
			}
		}
		return trouble == nil, nil
	})
	if err != nil {
		return fmt.Errorf("node %q is installed but not ready after %s: %s; see farnode doctor %[1]s", j.Owner.Node, time.Since(began).Round(time.Second), last.Cause)
	}
	j.say("node %s is Ready after %s", j.Owner.Node, time.Since(began).Round(time.Second))
	return nil
}

func (j *Join) awaited(ctx context.Context) (*install.Trouble, error) {
	d, err := j.Host.Core.AppsV1().Deployments(j.Namespace).Get(ctx, install.Name(j.Owner.Node), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pods, err := install.Pods(ctx, j.Host, d)
	if err != nil {
		return nil, err
	}
	if trouble := install.TroubleOf(d, pods); trouble != nil {
		return trouble, nil
	}
	n, err := inventory.Node(ctx, j.Host, j.Owner.Node)
	if err != nil {
		return nil, err
	}
	// Until the node has a new pod's address, its conditions are an old leader's.
	if n == nil || j.Config.KubeletAPI.Address == "" && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && slices.Contains(n.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: pod.Status.PodIP})
	}) {
		return &install.Trouble{Cause: "none of the new pods serves the node yet"}, nil
	}
	for _, kind := range []corev1.NodeConditionType{marks.RemoteReachable, corev1.NodeReady, marks.KubeletAPIReady} {
		if c := placement.NodeCondition(n, kind); c.Status != corev1.ConditionTrue {
			return &install.Trouble{Cause: fmt.Sprintf("%s is not True: %s", kind, c.Message)}, nil
		}
	}
	return nil, nil
}
