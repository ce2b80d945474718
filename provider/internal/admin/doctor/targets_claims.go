package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
)

// findDataSource is for an entry of mappings.claims that leads to no claim. That list also has what volumes are filled from.
func (l lookup) findDataSource(ctx context.Context, t target, namespace string) error {
	pods, _ := l.view.bound() // Without them, less is known.
	kind := kindBehind(t, l.hostClaims(), pods)
	if kind == claimKind {
		return errAbsent
	}
	err := l.read(ctx, kind, namespace, t.name)
	if err != nil && !errors.Is(err, errAbsent) {
		return fmt.Errorf("it has no such claim, but the entry may be for a %s: %w", kind.Kind, err)
	}
	return err
}

// kindBehind returns what the host uses an entry's name for. Where nothing shows that, it may be a snapshot.
func kindBehind(t target, claims []*corev1.PersistentVolumeClaim, pods []*corev1.Pod) schema.GroupKind {
	matches := func(namespace, name string) bool {
		return (len(t.usedBy) == 0 || t.usedBy.Match(namespace)) && config.Patterns{t.hostName}.Match(name)
	}
	kind := snapshotKind
	for _, claim := range claims {
		if source := claim.Spec.DataSourceRef; source != nil && matches(claim.Namespace, source.Name) {
			return schema.GroupKind{Group: ptr.Deref(source.APIGroup, ""), Kind: source.Kind}
		}
		if matches(claim.Namespace, claim.Name) {
			kind = claimKind
		}
	}
	for _, pod := range pods {
		if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && matches(pod.Namespace, v.PersistentVolumeClaim.ClaimName)
		}) {
			return claimKind
		}
	}
	return kind
}
