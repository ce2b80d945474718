package player

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// AddNode makes a Ready Node with no kubelet. The cluster's controllers leave its pods alone for as long as
// heartbeat runs, which is until ctx ends or a request fails.
func AddNode(ctx context.Context, client kubernetes.Interface, name string) (heartbeat func() error, err error) {
	meta := metav1.ObjectMeta{Name: name}
	ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	if _, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: meta, Status: ready}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return func() error { return renewLease(ctx, client, meta) }, nil
}

func renewLease(ctx context.Context, client kubernetes.Interface, meta metav1.ObjectMeta) error {
	leases := client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	// The node controller sees no renewal of a lease that it first saw without a time, and evicts the node's pods.
	first := &coordinationv1.Lease{ObjectMeta: meta, Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())}}
	lease, err := leases.Create(ctx, first, metav1.CreateOptions{})
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(10 * time.Second):
		}
		lease.Spec.RenewTime = new(metav1.NowMicro())
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// Bind puts a pod on a node, as a scheduler does.
func Bind(ctx context.Context, client kubernetes.Interface, pod metav1.Object, node string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.GetName(), UID: pod.GetUID()},
		Target:     corev1.ObjectReference{Name: node},
	}
	return client.CoreV1().Pods(pod.GetNamespace()).Bind(ctx, binding, metav1.CreateOptions{})
}
