package cluster

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/farnode/farnode/provider/internal/marks"
)

type volumeClaim = *corev1.PersistentVolumeClaim

// VolumeClaims returns the host's PersistentVolumeClaims.
func (h *Host) VolumeClaims() HostAPI[*corev1.PersistentVolumeClaim] {
	return HostAPI[volumeClaim]{h.volumeClaims()}
}

// VolumeClaims returns the remote's PersistentVolumeClaims.
func (r *Remote) VolumeClaims() RemoteAPI[*corev1.PersistentVolumeClaim] {
	return RemoteAPI[volumeClaim]{r.volumeClaims()}
}

func (c *Clients) volumeClaims() api[volumeClaim] {
	in := func(namespace string) resource[volumeClaim] { return c.Core.CoreV1().PersistentVolumeClaims(namespace) }
	return api[volumeClaim]{Source: c.CoreSource(marks.VolumeClaimResource), clients: c, in: in}
}

// Volumes returns the host's PersistentVolumes, which have no namespace.
func (h *Host) Volumes() HostAPI[*corev1.PersistentVolume] {
	in := func(string) resource[*corev1.PersistentVolume] { return h.Core.CoreV1().PersistentVolumes() }
	return HostAPI[*corev1.PersistentVolume]{api[*corev1.PersistentVolume]{Source: h.CoreSource("persistentvolumes"), clients: &h.Clients, in: in}}
}

// StorageClasses returns the host's, as typed objects.
func (h *Host) StorageClasses() Source {
	return h.source(storagev1.SchemeGroupVersion.WithResource("storageclasses"), func(string) cache.ListerWatcherWithContext {
		return listWatch(h.Core.StorageV1().StorageClasses())
	})
}
