// Package guard decides whether this farnode, with this remote, may serve a node.
//
// The Node records a fingerprint of its remote. If the kubeconfig has another, the guard looks on that remote for
// the copies of the node's running jobs: one that is found proves it to be the same cluster.
package guard

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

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
	Definitions func() []*kinds.Definition
	// Owner must be set before the first Check.
	Owner marks.Owner
}

// Check returns a Conflict if the node is not this remote's to take. Other errors mean that it cannot
// tell yet. contested says that another farnode is serving the node right now.
func (g *Guard) Check(ctx context.Context, remote *cluster.Remote, contested bool) error {
	recorded, err := g.recordedFingerprint(ctx, remote)
	if err != nil {
		return err
	}
	match := compare(recorded, remote.Fingerprint())
	if match == sameRemote {
		return nil
	}
	jobs, err := g.runningJobs(ctx)
	if err != nil {
		return fmt.Errorf("looking for the node's running jobs on the host: %w", err)
	}
	found, err := anyExists(ctx, remote, jobs.proofs(match, g.Owner))
	if found || err != nil {
		return err
	}
	return jobs.conflictWithoutProof(match, contested)
}

// recordedFingerprint returns what the Node says of its remote.
func (g *Guard) recordedFingerprint(ctx context.Context, remote *cluster.Remote) (string, error) {
	node, err := g.Host.Unthrottled.CoreV1().Nodes().Get(ctx, g.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// Without a Node, as with one that a farnode made before it reached its remote, only the remote can tell.
		return UnverifiedPrefix + remote.Fingerprint(), nil
	}
	if err != nil {
		return "", fmt.Errorf("reading the node on the host: %w", err)
	}
	return node.Annotations[marks.RemoteAnnotation], CheckVirtual(node)
}

// runningJobs reads the node's unfinished workloads from the host.
func (g *Guard) runningJobs(ctx context.Context) (*runningJobs, error) {
	jobs := &runningJobs{node: g.Name}
	pods, err := g.Host.Core.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: cluster.PodsOn(g.Name)})
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		jobs.add(g.Host.Pods().GVR, &pods.Items[i], kinds.PodOutcome(&pods.Items[i]))
	}
	for _, d := range g.Definitions() {
		list, err := g.Host.Dynamic.Resource(d.Resource.GVR()).List(ctx, metav1.ListOptions{})
		if isOutOfSight(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			jobs.add(d.Resource.GVR(), &list.Items[i], d.Outcome(&list.Items[i]))
		}
	}
	return jobs, nil
}

func anyExists(ctx context.Context, remote *cluster.Remote, objects []remoteObject) (bool, error) {
	for _, object := range objects {
		found, err := remote.Metadata.Resource(object.resource).Namespace(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
		if isOutOfSight(err) {
			continue
		}
		if err != nil {
			return false, err
		}
		if object.UID == "" || found.UID == object.UID {
			return true, nil
		}
	}
	return false, nil
}

// isOutOfSight reports whether something does not exist or may not be read. Asking again would change neither.
func isOutOfSight(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) }
