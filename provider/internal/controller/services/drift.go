package services

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// repairInterval paces the repairs of a copy that something on the remote keeps changing.
const repairInterval = 30 * time.Second

// hasSpecOf reports whether a copy leads where it should, and is reached from nowhere else. It leaves out what the remote
// allocates, and trafficDistribution, which an older remote drops.
func hasSpecOf(wanted, copied *corev1.Service) bool {
	routing := func(s corev1.ServiceSpec) corev1.ServiceSpec {
		return corev1.ServiceSpec{
			Type: cmp.Or(s.Type, corev1.ServiceTypeClusterIP), ExternalName: s.ExternalName, ExternalIPs: s.ExternalIPs,
			Selector: s.Selector, Ports: s.Ports, PublishNotReadyAddresses: s.PublishNotReadyAddresses,
			SessionAffinity: cmp.Or(s.SessionAffinity, corev1.ServiceAffinityNone), SessionAffinityConfig: s.SessionAffinityConfig,
			InternalTrafficPolicy: cmp.Or(s.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster)),
		}
	}
	return equality.Semantic.DeepEqual(routing(wanted.Spec), routing(copied.Spec))
}

// tenantOf returns the host namespace that a Service of the remote is a copy for, or "".
// One that somebody has replaced may have nothing left to say so but its UID.
func (c *Controller) tenantOf(remote *corev1.Service) string {
	tenant := c.options.Rules().ServiceTenant(remote)
	if remembered, wasCopy := c.tenants.Load(remote.UID); tenant == "" && wasCopy && metav1.GetControllerOfNoCopy(remote) == nil {
		return remembered.(string)
	}
	return tenant
}

// holdsBackRepair reports whether a copy's spec has been put right too often of late. It then says so, and looks again in time.
func (c *Controller) holdsBackRepair(copied *corev1.Service) bool {
	wait := c.repairs.Wait(copied.UID)
	if wait == 0 {
		c.repairs.Note(copied.UID)
		return false
	}
	key, _ := c.sourceOf(copied)
	c.queue.AddAfter(key, wait)
	if source := c.sources.Get(key); source != nil {
		c.options.Events.Warn(source, fault.RemoteError, fmt.Sprintf(
			"something on remote %q keeps changing its copy, so farnode puts that right only every %s", c.options.Remote.Name, repairInterval))
	}
	return true
}
