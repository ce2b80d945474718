package main

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// clientSet changes the specs' lists of nodes, and nothing else.
type clientSet struct{ kubernetes.Interface }

func (c clientSet) CoreV1() typedcorev1.CoreV1Interface { return coreClient{c.Interface.CoreV1()} }

type coreClient struct{ typedcorev1.CoreV1Interface }

func (c coreClient) Nodes() typedcorev1.NodeInterface { return nodeClient{c.CoreV1Interface.Nodes()} }

type nodeClient struct{ typedcorev1.NodeInterface }

// List undoes the two things that keep the host's own pods clear of a virtual node: its taint, and that its hostname
// and OS labels are in an annotation. A spec picks only a node with no taint, and may find it by those labels.
func (c nodeClient) List(ctx context.Context, options metav1.ListOptions) (*corev1.NodeList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	options.LabelSelector = ""
	list, err := c.NodeInterface.List(ctx, options)
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		node := &list.Items[i]
		withheld, err := labels.ConvertSelectorToLabelsMap(node.Annotations["farnode.dev/labels"])
		if err != nil {
			return nil, err
		}
		node.Labels = labels.Merge(node.Labels, withheld)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "virtual-kubelet.io/provider" })
	}
	list.Items = slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return !selector.Matches(labels.Set(node.Labels)) })
	return list, nil
}
