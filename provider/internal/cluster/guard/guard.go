// Package guard decides whether this farnode, with this remote, may serve a node.
package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// maxWitnesses bounds the copies that are looked for. One that is found settles it.
const maxWitnesses = 20

// UnverifiedPrefix marks the fingerprint of a remote that has yet to answer.
const UnverifiedPrefix = "unverified:"

// Conflict says that this farnode must not serve the node.
type Conflict struct{ message string }

func (c *Conflict) Error() string { return c.message }

// IsConflict reports whether err holds a Conflict.
func IsConflict(err error) bool {
	_, ok := errors.AsType[*Conflict](err)
	return ok
}

// Guard keeps farnode from taking a node that is somebody else's, and from calling every running
// job lost because its kubeconfig leads to another cluster.
type Guard struct {
	Host        *cluster.Host
	Name        string
	Definitions []*kinds.Definition
	// Owner must be set before the first Check.
	Owner marks.Owner
}

type witness struct {
	resource schema.GroupVersionResource
	marks.Copy
}

// Check returns a Conflict if the node is not this remote's to take. Other errors mean that it cannot
// tell yet. contested says that another farnode is serving the node right now.
func (g *Guard) Check(ctx context.Context, remote *cluster.Remote, contested bool) error {
	// Without a Node, as with one that a farnode made before it reached its remote, only the remote can tell.
	known := UnverifiedPrefix + remote.Fingerprint()
	node, err := g.Host.Unthrottled.CoreV1().Nodes().Get(ctx, g.Name, metav1.GetOptions{})
	if err == nil {
		if err := CheckVirtual(node); err != nil {
			return err
		}
		known = node.Annotations[marks.RemoteAnnotation]
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("reading the node on the host: %w", err)
	}
	if known == "" || known == remote.Fingerprint() {
		return nil
	}
	witnesses, unrecorded, err := g.witnesses(ctx)
	if err != nil {
		return fmt.Errorf("looking for the node's running jobs on the host: %w", err)
	}
	moved, remedy := known != UnverifiedPrefix+remote.Fingerprint(), "delete those jobs"
	if moved {
		remedy = fmt.Sprintf("give those jobs up with: kubectl annotate node %s %s-", g.Name, marks.RemoteAnnotation)
	} else {
		witnesses = append(witnesses, g.anchorsOf(witnesses)...)
	}
	switch found, err := anyExists(ctx, remote, witnesses); {
	case found || err != nil:
		return err
	case moved && contested:
		return &Conflict{fmt.Sprintf("another farnode serves node %q with a different remote; choose another --node-name", g.Name)}
	case len(witnesses) > 0 || moved && unrecorded:
		return &Conflict{fmt.Sprintf("the remote's kubeconfig leads to another cluster than the one that holds the running jobs of node %q; "+
			"put the old one back, or %s", g.Name, remedy)}
	}
	return nil
}

// anchorsOf returns the anchors beside some copies. They outlast copies that were lost.
func (g *Guard) anchorsOf(copies []witness) (anchors []witness) {
	for _, w := range copies {
		anchors = append(anchors, witness{corev1.SchemeGroupVersion.WithResource("configmaps"), marks.Copy{Namespace: w.Namespace, Name: g.Owner.AnchorName()}})
	}
	return slices.Compact(anchors)
}

// anyExists takes an object of any UID for a witness that gives none.
func anyExists(ctx context.Context, remote *cluster.Remote, witnesses []witness) (bool, error) {
	for _, w := range witnesses {
		found, err := remote.Metadata.Resource(w.resource).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err == nil && (w.UID == "" || found.UID == w.UID) {
			return true, nil
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return false, err
		}
	}
	return false, nil
}

// CheckVirtual returns a Conflict for a node that is not farnode's.
func CheckVirtual(node *corev1.Node) error {
	if node.Labels[marks.ClusterLabel] != node.Name && node.Annotations[marks.RemoteAnnotation] == "" ||
		node.Status.NodeInfo.MachineID != "" {
		return &Conflict{fmt.Sprintf("the host already has a node %q that is not farnode's; choose another --node-name", node.Name)}
	}
	return nil
}

// witnesses returns copies that the node's unfinished workloads have recorded. unrecorded says that
// one is claimed with no copy on record, which a crash may have kept from being written.
func (g *Guard) witnesses(ctx context.Context) (found []witness, unrecorded bool, err error) {
	add := func(resource schema.GroupVersionResource, host metav1.Object, outcome kinds.Outcome) {
		switch record := marks.RecordOf(host); {
		case record.Node != g.Name || outcome != kinds.Unfinished:
		case !record.HasCopy():
			unrecorded = true
		case len(found) < maxWitnesses:
			found = append(found, witness{resource, record.Copy})
		}
	}
	pods, err := g.Host.Core.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: cluster.PodsOn(g.Name)})
	if err != nil {
		return nil, false, err
	}
	for i := range pods.Items {
		add(g.Host.Pods().GVR, &pods.Items[i], kinds.PodOutcome(&pods.Items[i]))
	}
	for _, d := range g.Definitions {
		list, err := g.Host.Dynamic.Resource(d.Resource.GVR()).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			list = &unstructured.UnstructuredList{}
		} else if err != nil {
			return nil, false, err
		}
		for i := range list.Items {
			add(d.Resource.GVR(), &list.Items[i], d.Outcome(&list.Items[i]))
		}
	}
	return found, unrecorded, nil
}
