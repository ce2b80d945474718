package translate

import (
	"bytes"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// ClaimUse is a host PersistentVolumeClaim, and the name of its twin as a copy has it.
type ClaimUse struct{ Claim, Twin string }

// UsedBy returns those of uses whose twin a copy names anywhere. An overlay or a plugin may have removed or moved the others.
func UsedBy[T any](copied T, uses []ClaimUse) (used []ClaimUse) {
	if len(uses) == 0 {
		return nil
	}
	text, _ := json.Marshal(copied) // It was decoded from JSON, so it encodes.
	for _, use := range uses {
		if bytes.Contains(text, []byte(use.Twin)) {
			used = append(used, use)
		}
	}
	return used
}

// MapsClaim reports whether a claim goes by mappings.claims. One that has a twin already does not, since that holds its data.
func (r Rules) MapsClaim(hostNamespace, claim string) bool {
	if _, isMapped := r.Config.Mappings.Claims.Lookup(hostNamespace, claim); !isMapped {
		return false
	}
	return r.HasTwin == nil || !r.HasTwin(hostNamespace, claim)
}

// storageClass handles the class of a claim that is made on the remote, which has no class of farnode's own.
func (n *renamer) storageClass(name *string) {
	remote, isMapped := n.rules.Config.Mappings.StorageClasses.Lookup(n.namespace, *name)
	switch {
	case isMapped:
		n.set(name, remote)
	case n.rules.IsOwnClass != nil && n.rules.IsOwnClass(*name):
		n.set(name, "")
	}
}

// claim handles the name of a PersistentVolumeClaim.
func (n *renamer) claim(name *string) {
	switch {
	case n.found != nil:
	case n.rules.MapsClaim(n.namespace, *name):
		n.mappedClaim(name)
	case n.rules.TwinName != nil:
		n.set(name, n.rules.TwinName(n.namespace, *name))
	default:
		n.refuse("%s %q is not mapped to remote %q for namespace %q; add it to mappings.claims in farnode's config, or set volumes.provision",
			kinds.PersistentVolumeClaim, *name, n.node(), n.namespace)
	}
}

// mappedClaim keeps a pattern that passes names through from leading to another tenant's twin.
func (n *renamer) mappedClaim(name *string) {
	claims := n.rules.Config.Mappings.Claims
	if remote, found := claims.Lookup(n.namespace, *name); found && remote == *name && marks.IsGenerated(remote) {
		n.refuse("%s %q is the name of a twin that farnode made for another claim", kinds.PersistentVolumeClaim, remote)
	}
	n.mapped(kinds.PersistentVolumeClaim, "claims", claims, name)
}

// dataSource handles what a new volume is filled from. Only a claim can have a twin, so a snapshot must be mapped.
func (n *renamer) dataSource(group *string, kind string, name *string) {
	if ptr.Deref(group, "") == "" && kind == string(kinds.PersistentVolumeClaim) {
		n.named(kinds.PersistentVolumeClaim, name)
	} else if *name != "" {
		n.mappedClaim(name)
	}
}

func (n *renamer) dataSources(pvc *corev1.PersistentVolumeClaimSpec) {
	if source := pvc.DataSource; source != nil {
		n.dataSource(source.APIGroup, source.Kind, &source.Name)
	}
	if source := pvc.DataSourceRef; source != nil {
		n.dataSource(source.APIGroup, source.Kind, &source.Name)
	}
}

// ClassOf returns the name of a claim's StorageClass, or "". The old annotation wins, as it does for Kubernetes.
func ClassOf(claim *corev1.PersistentVolumeClaim) string {
	if class, found := claim.Annotations[corev1.BetaStorageClassAnnotation]; found {
		return class
	}
	return ptr.Deref(claim.Spec.StorageClassName, "")
}

// ClaimTwin returns the twin of a host claim. hasOwnClass says that its class has farnode's provisioner, and so is none of the remote's.
//
// The twin has no owner, so that no garbage collector takes it. Nor has it the claim's labels and annotations,
// by which a tool on the remote might prune it, or a provisioner choose another's directory.
func (r Rules) ClaimTwin(host *corev1.PersistentVolumeClaim, hasOwnClass bool) (*corev1.PersistentVolumeClaim, error) {
	if field := hostOnlyField(host); field != "" {
		return nil, fault.Refuse("claim %q cannot get a twin on remote %q, since its %s names something of the host's; "+
			"make it again without that, or add it to mappings.claims in farnode's config", host.Name, r.Config.NodeName, field)
	}
	from := host.Spec.DeepCopy()
	twin := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: r.Owner.TwinName(marks.SourceOf(host)), Namespace: r.Namespace(host.Namespace)},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: from.AccessModes, Resources: from.Resources, VolumeMode: from.VolumeMode,
			DataSource: from.DataSource, DataSourceRef: from.DataSourceRef, StorageClassName: r.twinClass(host, hasOwnClass),
		},
	}
	if _, _, err := r.rename(host.Namespace, func(n *renamer) { n.dataSources(&twin.Spec) }); err != nil {
		return nil, fault.Refuse("claim %q cannot get a twin, because of its dataSource: %v", host.Name, err)
	}
	r.Owner.Stamp(twin, marks.VolumeClaimKind, marks.SourceOf(host))
	return twin, nil
}

// twinClass is nil for the remote's default class.
func (r Rules) twinClass(host *corev1.PersistentVolumeClaim, hasOwnClass bool) *string {
	class := ClassOf(host)
	if class == "" {
		return nil
	}
	remote, isMapped := r.Config.Mappings.StorageClasses.Lookup(host.Namespace, class)
	switch {
	case isMapped && remote != "":
		return &remote
	case isMapped || hasOwnClass:
		return nil
	default:
		return &class
	}
}

// hostOnlyField names a field of a claim that has no meaning on the remote, or is "".
func hostOnlyField(claim *corev1.PersistentVolumeClaim) string {
	spec := claim.Spec
	switch {
	case spec.Selector != nil:
		return "selector"
	case ptr.Deref(spec.VolumeAttributesClassName, "") != "":
		return "volumeAttributesClassName"
	case spec.DataSourceRef != nil && spec.DataSourceRef.Namespace != nil:
		return "dataSourceRef.namespace"
	default:
		return ""
	}
}
