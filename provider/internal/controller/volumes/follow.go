package volumes

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// reconcile follows one placeholder. It never creates a twin, which only a workload may ask for.
func (c *Controller) reconcile(ctx context.Context, name string) error {
	o := c.options
	if err := cmp.Or(o.Health.Problem(), o.Lease.Check()); err != nil {
		return err
	}
	defer c.lock(name)()
	volume, err := o.Host.Volumes().Live(ctx, "", name)
	place, _ := marks.TwinOf(volume)
	if err != nil || place.Node != o.Remote.Name {
		return err
	}
	key := claimKeyOf(volume)
	f := facts{owner: o.Rules().Owner, name: key.Name, volume: volume}
	if key.Name != "" {
		if f.claim, err = o.Host.VolumeClaims().Live(ctx, key.Namespace, key.Name); err != nil {
			return err
		}
	}
	c.twins.Start(c.lifetime, o.Remote.Scope(place.Namespace))
	var readErr error
	f.twin, readErr = c.readTwin(ctx, place)
	switch {
	case translate.IsVolumeOf(volume, f.claim):
		return c.warnOf(f.volume, c.follow(ctx, f, readErr))
	case readErr != nil:
		return c.warnOf(f.volume, readErr)
	default:
		return c.warnOf(f.volume, c.release(ctx, f))
	}
}

// warnOf tells an admin why farnode cannot look after a volume.
func (c *Controller) warnOf(volume *corev1.PersistentVolume, err error) error {
	if problem := fault.As(err); problem != nil {
		c.options.Events.Warn(volume, problem.Reason, problem.Message)
	}
	return err
}

// follow sends a claim's size to its twin, and shows on the host how that is.
func (c *Controller) follow(ctx context.Context, f facts, readErr error) error {
	if problem := fault.As(readErr); readErr != nil && (problem == nil || problem.Reason != fault.RemoteForbidden) {
		// What was last shown stands through an outage.
		return readErr
	}
	if class := ptr.Deref(f.claim.Spec.VolumeAttributesClassName, ""); class != "" {
		c.options.Events.Warn(f.claim, "ChangeRefused", fmt.Sprintf("volumeAttributesClassName %q does not reach the twin; set one on claim %s on remote %q",
			class, f.place().NamespacedName, f.owner.Node))
	}
	t := trouble{reading: readErr}
	switch loss := fault.As(f.loss()); {
	case readErr != nil:
	case loss != nil:
		c.options.Events.Warn(f.claim, loss.Reason, loss.Message)
	case f.hasTwin():
		if _, err := c.recordTwin(ctx, f); err != nil {
			return err
		}
		if t.resizing = c.resize(ctx, f); apierrors.IsConflict(t.resizing) {
			return t.resizing
		}
	}
	return cmp.Or(c.writeStatus(ctx, f.claim, f.status(t, c.options.Host.Now())), t.reading, t.resizing)
}

func (c *Controller) resize(ctx context.Context, f facts) error {
	size, differs := resizeTo(f.claim, f.twin)
	if !differs {
		return nil
	}
	var p patch
	p.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size}
	_, err := c.options.Remote.VolumeClaims().Patch(ctx, f.twin, types.MergePatchType, p.against(f.twin))
	err = c.remoteFault(err, "resizing", f.twin.Namespace)
	if problem := fault.As(err); problem != nil {
		c.options.Events.Warn(f.claim, "VolumeResizeFailed", problem.Message)
	}
	return err
}

func (c *Controller) writeStatus(ctx context.Context, claim *corev1.PersistentVolumeClaim, status claimStatus) error {
	if equality.Semantic.DeepEqual(status, claimStatus{claim.Status.Capacity, claim.Status.Conditions}) {
		return nil
	}
	_, err := c.options.Host.VolumeClaims().Patch(ctx, claim, types.MergePatchType, patch{Status: &status}.against(claim), "status")
	return hostFault(err, "write the status of a claim")
}

// release acts on a placeholder whose claim the host's API server has just said it does not have.
func (c *Controller) release(ctx context.Context, f facts) error {
	o := c.options
	switch chosen, why := f.chooseRelease(o.Remote.Fingerprint()); chosen {
	case releaseKeep:
		o.Events.Note(f.volume, "TwinKept", fmt.Sprintf("farnode leaves claim %s on remote %q alone, since %s", f.place().NamespacedName, f.owner.Node, why))
		return nil
	case releaseDeleteTwin:
		// The watch may start only after the twin has gone, and so never tell of it.
		c.queue.AddAfter(f.volume.Name, time.Second)
		return c.remoteFault(o.Remote.VolumeClaims().Delete(ctx, f.twin, nil), "deleting", f.twin.Namespace)
	case releaseDeleteVolume:
		return hostFault(o.Host.Volumes().Delete(ctx, f.volume, nil), "delete a volume")
	default:
		return nil
	}
}
