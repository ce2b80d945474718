package translate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// podSpec visits every name in a pod spec, and everything that reaches into the remote's machines.
func (n *names) podSpec(spec *corev1.PodSpec) {
	allow := n.rules.Config.Allow
	if spec.HostNetwork || spec.HostPID || spec.HostIPC {
		n.allowed(allow.HostNamespaces, "hostNamespaces", "hostNetwork, hostPID or hostIPC")
	}
	if s := spec.SecurityContext; s != nil && isHostProcess(s.WindowsOptions) {
		n.allowed(allow.Privileged, "privileged", "a privileged pod")
	}
	if spec.SchedulingGroup != nil {
		n.refuse("schedulingGroup names an object of the host, and cannot be forwarded")
	}
	n.named(kinds.ServiceAccount, &spec.ServiceAccountName)
	n.named(kinds.ServiceAccount, &spec.DeprecatedServiceAccount)
	n.named(kinds.PriorityClass, &spec.PriorityClassName)
	n.optional(kinds.RuntimeClass, &spec.RuntimeClassName)
	for i := range spec.ResourceClaims {
		n.optional(kinds.ResourceClaim, &spec.ResourceClaims[i].ResourceClaimName)
		n.optional(kinds.ResourceClaimTemplate, &spec.ResourceClaims[i].ResourceClaimTemplateName)
	}
	for i := range spec.ImagePullSecrets {
		n.named(kinds.PullSecret, &spec.ImagePullSecrets[i].Name)
	}
	for i := range spec.Volumes {
		n.volume(&spec.Volumes[i].VolumeSource)
	}
	eachPodTerm(spec, n.peerNamespaces)
	eachContainer(spec, n.container)
	for i := range spec.EphemeralContainers {
		n.container((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
	}
}

func isHostProcess(options *corev1.WindowsSecurityContextOptions) bool {
	return options != nil && options.HostProcess != nil && *options.HostProcess
}

func (n *names) container(c *corev1.Container) {
	if s := c.SecurityContext; s != nil && (s.Privileged != nil && *s.Privileged || isHostProcess(s.WindowsOptions)) {
		n.allowed(n.rules.Config.Allow.Privileged, "privileged", fmt.Sprintf("the privileged container %q", c.Name))
	}
	for _, env := range c.Env {
		if env.ValueFrom == nil {
			continue
		}
		if ref := env.ValueFrom.SecretKeyRef; ref != nil {
			n.copied(marks.Secret, &ref.Name, ref.Optional, ref.Key)
		}
		if ref := env.ValueFrom.ConfigMapKeyRef; ref != nil {
			n.copied(marks.ConfigMap, &ref.Name, ref.Optional, ref.Key)
		}
	}
	for _, from := range c.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			n.copied(marks.Secret, &ref.Name, ref.Optional)
		}
		if ref := from.ConfigMapRef; ref != nil {
			n.copied(marks.ConfigMap, &ref.Name, ref.Optional)
		}
	}
}

func (n *names) volume(v *corev1.VolumeSource) {
	if s := v.Secret; s != nil {
		n.copied(marks.Secret, &s.SecretName, s.Optional, keysOf(s.Items)...)
	}
	if c := v.ConfigMap; c != nil {
		n.copied(marks.ConfigMap, &c.Name, c.Optional, keysOf(c.Items)...)
	}
	if v.Projected != nil {
		n.projected(v.Projected.Sources)
	}
	if v.PersistentVolumeClaim != nil {
		n.named(kinds.Claim, &v.PersistentVolumeClaim.ClaimName)
	}
	if v.HostPath != nil {
		n.named(kinds.HostPath, &v.HostPath.Path)
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		n.claimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	}
	if v.AzureFile != nil {
		n.named(kinds.Secret, &v.AzureFile.SecretName)
	}
	for _, ref := range driverSecrets(v) {
		if ref != nil {
			n.named(kinds.Secret, &ref.Name)
		}
	}
}

// rootCA is the ConfigMap in which every cluster publishes the CA of its API server.
const rootCA = "kube-root-ca.crt"

func (n *names) projected(sources []corev1.VolumeProjection) {
	// A token is the remote's, so the CA that goes with it must be too.
	hasToken := slices.ContainsFunc(sources, func(p corev1.VolumeProjection) bool { return p.ServiceAccountToken != nil })
	for _, source := range sources {
		if s := source.Secret; s != nil {
			n.copied(marks.Secret, &s.Name, s.Optional, keysOf(s.Items)...)
		}
		if c := source.ConfigMap; c != nil && (!hasToken || c.Name != rootCA) {
			n.copied(marks.ConfigMap, &c.Name, c.Optional, keysOf(c.Items)...)
		}
	}
}

// claimSpec keeps an ephemeral volume from reaching data on the remote that is not mapped.
func (n *names) claimSpec(claim *corev1.PersistentVolumeClaimSpec) {
	n.optional(kinds.StorageClass, &claim.StorageClassName)
	if source := claim.DataSource; source != nil {
		n.named(kinds.Claim, &source.Name)
	}
	if source := claim.DataSourceRef; source != nil {
		n.named(kinds.Claim, &source.Name)
	}
	if claim.VolumeName != "" || claim.Selector != nil || claim.DataSourceRef != nil && claim.DataSourceRef.Namespace != nil {
		n.refuse("an ephemeral volume cannot pick an existing volume, or a source in another namespace, on remote %q", n.node())
	}
}

func driverSecrets(v *corev1.VolumeSource) (refs []*corev1.LocalObjectReference) {
	if v.CSI != nil {
		refs = append(refs, v.CSI.NodePublishSecretRef)
	}
	if v.CephFS != nil {
		refs = append(refs, v.CephFS.SecretRef)
	}
	if v.Cinder != nil {
		refs = append(refs, v.Cinder.SecretRef)
	}
	if v.FlexVolume != nil {
		refs = append(refs, v.FlexVolume.SecretRef)
	}
	if v.ISCSI != nil {
		refs = append(refs, v.ISCSI.SecretRef)
	}
	if v.RBD != nil {
		refs = append(refs, v.RBD.SecretRef)
	}
	if v.ScaleIO != nil {
		refs = append(refs, v.ScaleIO.SecretRef)
	}
	if v.StorageOS != nil {
		refs = append(refs, v.StorageOS.SecretRef)
	}
	return refs
}

func keysOf(items []corev1.KeyToPath) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	return keys
}
