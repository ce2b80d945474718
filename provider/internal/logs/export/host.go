package export

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymetav1 "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/marks"
)

// positionsKey names the format. Positions in one that farnode does not know count as none.
const positionsKey = "v1.json.gz"

// Host is farnode's own namespace on the host.
type Host interface {
	Secret(ctx context.Context, name string) (map[string][]byte, error)
	// Positions returns nil if none are stored.
	Positions(context.Context) ([]byte, error)
	StorePositions(context.Context, []byte) error
}

// InNamespace returns the Host of a node's leader.
func InNamespace(host *cluster.Host, namespace, node string, lease guard.Lease) Host {
	return &ownNamespace{
		Installation: cluster.Installation{Client: host.Unthrottled, Node: node}, lease: lease,
		positions: types.NamespacedName{Namespace: namespace, Name: marks.LogPositions(node)},
	}
}

type ownNamespace struct {
	cluster.Installation
	lease     guard.Lease
	positions types.NamespacedName

	// owners are read again unless the last write found the ConfigMap of this UID. Its owner may have been replaced.
	owners    []metav1.OwnerReference
	uid       types.UID
	ownersFit bool
}

func (n *ownNamespace) Secret(ctx context.Context, name string) (map[string][]byte, error) {
	secret, err := n.Client.CoreV1().Secrets(n.positions.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("it is missing from the host's namespace %s", n.positions.Namespace)
	}
	if err != nil {
		return nil, withAdvice(err)
	}
	return secret.Data, nil
}

func (n *ownNamespace) Positions(ctx context.Context) ([]byte, error) {
	stored, err := n.Client.CoreV1().ConfigMaps(n.positions.Namespace).Get(ctx, n.positions.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s on the host: %w", n.positions, withAdvice(err))
	}
	return stored.BinaryData[positionsKey], nil
}

// StorePositions uses server-side apply, for which the right to create can be limited to one name.
func (n *ownNamespace) StorePositions(ctx context.Context, data []byte) (err error) {
	if !n.ownersFit {
		if n.owners, err = n.Owners(ctx); err != nil {
			return err
		}
	}
	desired := applycorev1.ConfigMap(n.positions.Name, n.positions.Namespace).WithBinaryData(map[string][]byte{positionsKey: data})
	for _, o := range n.owners {
		desired.WithOwnerReferences(applymetav1.OwnerReference().WithAPIVersion(o.APIVersion).WithKind(o.Kind).WithName(o.Name).WithUID(o.UID))
	}
	if err := n.lease.Check(); err != nil {
		return err
	}
	stored, err := n.Client.CoreV1().ConfigMaps(n.positions.Namespace).
		Apply(ctx, desired, metav1.ApplyOptions{FieldManager: marks.Manager, Force: true})
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s on the host: %w", n.positions, withAdvice(err))
	}
	n.uid, n.ownersFit = stored.UID, stored.UID == n.uid
	return nil
}

func withAdvice(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; farnode doctor prints the missing rules", err)
	}
	return err
}
