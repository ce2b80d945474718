package bridge

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/volumes"
	"github.com/farnode/farnode/provider/internal/marks"
)

// wireVolumes adds to a term the controller of the twins of the host's claims. Without volumes.provision, nothing touches a twin.
func (b *bridge) wireVolumes(ctx context.Context, t *term, c *config.Config, l leadership) {
	if !c.Volumes.Provision {
		return
	}
	t.volumes = volumes.New(ctx, volumes.Options{
		Rules: b.rules, Lease: l.lease, Host: b.host, Remote: b.remote, Health: t.health, Anchors: t.anchors, Events: t.events,
	})
	t.add(marks.VolumeClaimKind, t.volumes)
}

// withClaims has a host claim show the events of its twin.
func (t *term) withClaims(others events.Subject) events.Subject {
	if t.volumes == nil {
		return others
	}
	return func(remote corev1.ObjectReference) events.Object {
		if claim := t.volumes.HostOf(types.NamespacedName{Namespace: remote.Namespace, Name: remote.Name}, remote.UID); claim != nil {
			return claim
		}
		return others(remote)
	}
}
