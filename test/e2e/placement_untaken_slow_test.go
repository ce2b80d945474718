//go:build slow

package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestOneOfSeveralNodesSpeaksForWorkThatNoneTakes(t *testing.T) {
	parallel(t)
	host := box.ControlPlane(t, "untaken-host")
	named := func(name string) *rig {
		return newRig(t, setup{host: host, before: func(r *rig, options *sandbox.FarnodeOptions) {
			r.node, options.NodeName = name, name
			host.GrantClusterWide(t, r.hostUser, box.HostRules(t, name, "")...)
		}})
	}
	first, second, third := named("first"), named("second"), named("third")
	// The host still takes the one whose turn comes first for alive.
	first.farnode.Kill()
	second.create("early", "true", unschedulable, withSelector("farnode.dev/cluster", "fourth"))
	second.create("orphan", "true", unschedulable, withSelector("farnode.dev/cluster", "first"))

	second.runNow("another takes over from a dead one, and the rest add nothing", func(r *rig) {
		r.awaitEvent("early", "NoSuchNode", "It may use first, second, third")
		sandbox.Eventually(r, func() error {
			looks := host.Audit(r, func(e sandbox.AuditEvent) bool {
				return e.User == third.hostUser.Name && e.Verb == "get" && e.Object.Resource == "events"
			})
			return wantThat(len(looks) > 0, "the last node has not had its turn")
		})
		r.equal("events", len(r.eventsFor("NoSuchNode")), 1)
	})
	second.runNow("it goes by itself when the node joins", func(r *rig) {
		named("fourth")
		r.awaitPod("early", func(p *corev1.Pod) bool { return p.Spec.NodeName == "fourth" })
	})
	second.runNow("a node whose farnode is down is named", func(r *rig) {
		first.T = r.T
		first.awaitCondition(corev1.NodeReady, corev1.ConditionUnknown)
		r.awaitEvent("orphan", "NodeDown", "no farnode is running for first")
		isOfOrphan := func(e corev1.Event) bool { return e.InvolvedObject.Name == "orphan" }
		r.equal("whether it was called missing", slices.ContainsFunc(r.eventsFor("NoSuchNode"), isOfOrphan), false)
	})
}
