package translate

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// specWithoutHostFields returns a plain pod's spec less what the host has filled in, or answers itself.
// A custom resource's templates have not been through the host's admission, so they do not need this.
func (r Rules) specWithoutHostFields(host *corev1.Pod) corev1.PodSpec {
	spec := host.Spec.DeepCopy()
	if accountDeclinesToken(host) {
		// The remote's service account would not know.
		spec.AutomountServiceAccountToken = new(false)
	}
	stripIdentity(spec)
	LabelsOf(r.Config).strip(spec)
	dropMergedLabelKeys(spec)
	eachFieldRef(spec, r.pointAtHost)
	spec.Tolerations = r.podTolerations(host)
	spec.ServiceAccountName = accountIn(spec)
	spec.DeprecatedServiceAccount = ""
	spec.NodeName = ""
	spec.SchedulingGates = nil
	// Admission derives these from classes, and rejects values that differ from the remote's.
	spec.Priority, spec.PreemptionPolicy, spec.Overhead = nil, nil, nil
	// The host's controllers answer these, on the host pod.
	spec.ReadinessGates, spec.EvictionResponders = nil, nil
	// A pod cannot be created with these. They follow as a change.
	spec.EphemeralContainers = nil
	return *spec
}

// podSpec visits every field of a pod spec that names another object.
// It serves plain pods and the templates of custom resources alike. A field that it does not visit is copied as it is.
func (n *renamer) podSpec(spec *corev1.PodSpec) {
	if spec.SchedulingGroup != nil {
		n.optional(kinds.SchedulingGroup, &spec.SchedulingGroup.PodGroupName)
	}
	n.named(kinds.ServiceAccount, &spec.ServiceAccountName)
	n.named(kinds.ServiceAccount, &spec.DeprecatedServiceAccount)
	n.named(kinds.PriorityClass, &spec.PriorityClassName)
	n.named(kinds.Scheduler, &spec.SchedulerName)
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
	n.peers(spec)
	eachContainer(spec, n.container)
	for i := range spec.EphemeralContainers {
		n.container((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon))
	}
}

func (n *renamer) container(c *corev1.Container) {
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

func (n *renamer) volume(v *corev1.VolumeSource) {
	if s := v.Secret; s != nil {
		n.copied(marks.Secret, &s.SecretName, s.Optional, keysOf(s.Items)...)
	}
	if c := v.ConfigMap; c != nil {
		n.copied(marks.ConfigMap, &c.Name, c.Optional, keysOf(c.Items)...)
	}
	if v.Projected != nil {
		n.projected(v.Projected)
	}
	if v.PersistentVolumeClaim != nil {
		n.named(kinds.PersistentVolumeClaim, &v.PersistentVolumeClaim.ClaimName)
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		n.pvcSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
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

func (n *renamer) projected(volume *corev1.ProjectedVolumeSource) {
	// A token is the remote's, so the CA that goes with it must be too.
	hasToken := projectsToken(volume)
	for _, source := range volume.Sources {
		if s := source.Secret; s != nil {
			n.copied(marks.Secret, &s.Name, s.Optional, keysOf(s.Items)...)
		}
		if c := source.ConfigMap; c != nil {
			if isRemotesCA := hasToken && c.Name == rootCA; !isRemotesCA {
				n.copied(marks.ConfigMap, &c.Name, c.Optional, keysOf(c.Items)...)
			}
		}
	}
}

// pvcSpec keeps an ephemeral volume from reaching data on the remote that is not mapped.
func (n *renamer) pvcSpec(pvc *corev1.PersistentVolumeClaimSpec) {
	n.optional(kinds.StorageClass, &pvc.StorageClassName)
	n.dataSources(pvc)
	picksVolume := pvc.VolumeName != "" || pvc.Selector != nil
	crossesNamespaces := pvc.DataSourceRef != nil && pvc.DataSourceRef.Namespace != nil
	if picksVolume || crossesNamespaces {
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
