package volumes

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file has what the lifecycle of workloads and the binder ask.

// factsOf adds what the caches know to a claim, which may be nil. It leaves the twin out.
func (c *Controller) factsOf(key types.NamespacedName, claim *corev1.PersistentVolumeClaim) facts {
	rules := c.options.Rules()
	f := facts{owner: rules.Owner, name: key.Name, remoteNamespace: rules.Namespace(key.Namespace), claim: claim}
	if claim == nil {
		return f
	}
	f.class = c.classes.Get(types.NamespacedName{Name: translate.ClassOf(claim)})
	_, f.mapsClass = rules.Config.Mappings.StorageClasses.Lookup(key.Namespace, translate.ClassOf(claim))
	if f.isFree() {
		f.offered = offeredTo(claim, c.volumes.List())
	} else {
		f.volume = c.volumes.Get(types.NamespacedName{Name: claim.Spec.VolumeName})
	}
	return f
}

func (c *Controller) cached(namespace, name string) facts {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	return c.factsOf(key, c.claims.Get(key))
}

// TwinName is for translate.Rules. It never fails, so that a claim which has gone holds up no change to a running copy.
func (c *Controller) TwinName(hostNamespace, claim string) string {
	return c.cached(hostNamespace, claim).place().Name
}

// HasTwin is for translate.Rules.
func (c *Controller) HasTwin(hostNamespace, claim string) bool {
	return c.cached(hostNamespace, claim).isTaken()
}

// IsOwnClass is for translate.Rules.
func (c *Controller) IsOwnClass(class string) bool {
	return provisions(c.classes.Get(types.NamespacedName{Name: class}), marks.VolumeProvisioner)
}

func (c *Controller) rules() translate.Rules {
	rules := c.options.Rules()
	rules.HasTwin = c.HasTwin
	return rules
}

// Ready reports whether the answers for translate.Rules can be trusted. With neither answer, a cache is behind.
func (c *Controller) Ready() (ready bool, problem error) {
	state := c.hostState()
	if state.Err != nil {
		return false, fault.Wait(fault.HostError, "farnode cannot read the host's claims, volumes or storage classes: %v; "+
			"farnode doctor prints any missing rules", state.Err)
	}
	return state.Listed, nil
}

// Check says why a workload cannot use its claims on this node. With neither answer, a cache is behind. It makes no request.
func (c *Controller) Check(hostNamespace string, uses []translate.ClaimUse) (usable bool, problem error) {
	if ready, problem := c.Ready(); !ready {
		return false, problem
	}
	usable = true
	for _, use := range uses {
		// This comes before the look at the cache, so that no change is missed.
		c.awaited.Store(types.NamespacedName{Namespace: hostNamespace, Name: use.Claim}, true)
		f := c.cached(hostNamespace, use.Claim)
		err := f.obstacle()
		if err == nil && f.isFree() {
			_, err = c.wantedTwin(f)
		}
		if err != nil {
			return false, err
		}
		usable = usable && f.place().Name == use.Twin
	}
	return usable, nil
}

// CheckPod is Check for a pod that has yet to be translated.
func (c *Controller) CheckPod(pod *corev1.Pod) (usable bool, problem error) {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		return true, nil
	}
	if ready, problem := c.Ready(); !ready {
		return false, problem
	}
	return c.Check(pod.Namespace, c.usesOf(pod))
}

// TakeShared takes those new claims of a pod that are meant to be shared, for a binding that cannot be undone.
// Otherwise other nodes could bind more of their pods in the meantime, and those could never run. It answers as Ensure does.
func (c *Controller) TakeShared(ctx context.Context, pod *corev1.Pod) (usable bool, problem error) {
	shared := slices.DeleteFunc(c.usesOf(pod), func(use translate.ClaimUse) bool {
		f := c.cached(pod.Namespace, use.Claim)
		return !f.isFree() || !isShared(f.claim)
	})
	// This comes after the choice, which passes over a claim that another node has just taken.
	if usable, problem := c.CheckPod(pod); !usable || len(shared) == 0 {
		return usable, problem
	}
	return c.Ensure(ctx, pod.Namespace, shared)
}

func (c *Controller) usesOf(pod *corev1.Pod) (uses []translate.ClaimUse) {
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && !c.rules().MapsClaim(pod.Namespace, source.ClaimName) {
			uses = append(uses, translate.ClaimUse{Claim: source.ClaimName, Twin: c.TwinName(pod.Namespace, source.ClaimName)})
		}
	}
	return uses
}

// HasAny reports whether one of the claims is tied to this node, so that no other could run their workload.
func (c *Controller) HasAny(hostNamespace string, uses []translate.ClaimUse) bool {
	return slices.ContainsFunc(uses, func(use translate.ClaimUse) bool { return c.cached(hostNamespace, use.Claim).isHere() })
}

// Ensure makes the twins that a copy names, and reports whether it may now use them. With neither answer, a cache is behind.
func (c *Controller) Ensure(ctx context.Context, hostNamespace string, uses []translate.ClaimUse) (usable bool, problem error) {
	if usable, problem := c.Check(hostNamespace, uses); !usable {
		return false, problem
	}
	if err := cmp.Or(c.options.Health.Problem(), c.options.Lease.Check()); err != nil {
		return false, err
	}
	var claims []*corev1.PersistentVolumeClaim
	twins := map[string]string{}
	for _, use := range uses {
		f := c.cached(hostNamespace, use.Claim)
		if f.claim == nil {
			return false, nil
		}
		// A claim is taken for good, so the remote must have shown that it would accept each of them.
		if err := c.tryTwin(ctx, f); err != nil {
			return false, err
		}
		claims, twins[use.Claim] = append(claims, f.claim), use.Twin
	}
	slices.SortFunc(claims, compareForTaking)
	for _, claim := range claims {
		if usable, err := c.provide(ctx, claim, twins[claim.Name]); !usable {
			return false, err
		}
	}
	return true, nil
}

// wantedTwin returns the twin to create. A clone needs the data of its source to be on this remote already.
func (c *Controller) wantedTwin(f facts) (*corev1.PersistentVolumeClaim, error) {
	var sourceErr error
	rules := c.rules()
	rules.TwinName = func(namespace, name string) string {
		source := c.cached(namespace, name)
		if sourceErr = source.obstacle(); sourceErr == nil && source.recordedUID() == "" {
			sourceErr = fault.Wait(fault.MissingReference, "claim %q is a clone of %q, which has no data yet", f.name, name)
		}
		return source.place().Name
	}
	twin, err := rules.ClaimTwin(f.claim, f.hasOwnClass())
	if err = cmp.Or(err, sourceErr); err != nil {
		return nil, err
	}
	// A volume that an admin has given to a new claim keeps the name of its twin.
	twin.Name = f.place().Name
	return twin, nil
}
