package volumes

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// provide takes the steps that are left for one claim. It does none if the claim's twin is not the one that the copy names.
func (c *Controller) provide(ctx context.Context, cached *corev1.PersistentVolumeClaim, twinName string) (usable bool, err error) {
	volumeName := cached.Spec.VolumeName
	if volumeName == "" {
		volumeName = marks.VolumeName(c.options.Remote.Name, cached.UID)
	}
	defer c.lock(volumeName)()
	f, err := c.readByClaim(ctx, cluster.Key(cached))
	if err != nil || f.place().Name != twinName {
		return false, err
	}
	for {
		next, err := f.nextStep()
		if next == stepNone {
			return err == nil, err
		}
		if err := c.take(ctx, next, &f); err != nil {
			return false, err
		}
	}
}

func (c *Controller) lock(volume string) (unlock func()) {
	c.writing.LockKey(volume)
	return func() { _ = c.writing.UnlockKey(volume) } // It never fails.
}

// readByClaim reads a claim, its volume and its twin from the API servers.
func (c *Controller) readByClaim(ctx context.Context, key types.NamespacedName) (facts, error) {
	claim, err := c.options.Host.VolumeClaims().Live(ctx, key.Namespace, key.Name)
	f := c.factsOf(key, claim)
	if err != nil || claim == nil || f.isFree() {
		return f, hostFault(err, "read a claim")
	}
	if f.volume, err = c.options.Host.Volumes().Live(ctx, "", claim.Spec.VolumeName); err != nil || !f.isHere() {
		return f, hostFault(err, "read a volume")
	}
	f.twin, err = c.readTwin(ctx, f.place())
	return f, err
}

func (c *Controller) readTwin(ctx context.Context, place marks.Twin) (*corev1.PersistentVolumeClaim, error) {
	twin, err := c.options.Remote.VolumeClaims().Live(ctx, place.Namespace, place.Name)
	return twin, c.remoteFault(err, "reading", place.Namespace)
}

// take does one step, and keeps its outcome in f.
func (c *Controller) take(ctx context.Context, s step, f *facts) (err error) {
	switch s {
	case stepTake:
		f.claim, err = c.takeClaim(ctx, *f)
	case stepCreateVolume:
		f.volume, err = c.createVolume(ctx, *f)
	case stepCreateTwin:
		f.twin, err = c.createTwin(ctx, *f)
	case stepRecord:
		f.volume, err = c.recordTwin(ctx, *f)
		if err == nil && f.recordedUID() == "" {
			err = fault.Wait(fault.HostError, "the host's admission takes the annotation %s off volume %q", marks.TwinUIDAnnotation, f.volume.Name)
		}
	default:
		err = fmt.Errorf("step %q has no action", s)
	}
	return err
}

// patch is a merge patch. Its resourceVersion makes it a compare-and-swap.
type patch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	// Spec has the fields of both a claim and a volume.
	Spec struct {
		VolumeName string                            `json:"volumeName,omitempty"`
		Resources  corev1.VolumeResourceRequirements `json:"resources,omitzero"`
		Capacity   corev1.ResourceList               `json:"capacity,omitempty"`
	} `json:"spec,omitzero"`
	Status *claimStatus `json:"status,omitempty"`
}

func (p patch) against(read metav1.Object) []byte {
	p.Metadata.ResourceVersion = read.GetResourceVersion()
	data, _ := json.Marshal(p) // Strings, times and quantities always encode.
	return data
}

func (c *Controller) takeClaim(ctx context.Context, f facts) (*corev1.PersistentVolumeClaim, error) {
	var p patch
	p.Spec.VolumeName = marks.VolumeName(f.owner.Node, f.claim.UID)
	p.Metadata.Annotations = map[string]string{marks.TwinAnnotation: f.place().String()}
	claim, err := c.options.Host.VolumeClaims().Patch(ctx, f.claim, types.MergePatchType, p.against(f.claim))
	switch {
	case err != nil:
		return nil, hostFault(err, "write a claim")
	case claim.Spec.VolumeName == "":
		return nil, fault.Wait(fault.HostError, "the host's admission takes the volumeName off claim %q", f.name)
	default:
		return c.claims.Observe(claim), nil
	}
}

func (c *Controller) createVolume(ctx context.Context, f facts) (*corev1.PersistentVolume, error) {
	wanted := translate.PlaceholderVolume(f.claim, f.place(), f.reclaimPolicy())
	if uid := f.firstRecord(); uid != "" {
		wanted.Annotations[marks.TwinUIDAnnotation] = uid
	}
	volume, err := c.options.Host.Volumes().Create(ctx, wanted)
	return volume, hostFault(err, "create a volume")
}

// tryTwin asks the remote whether it would take the twin of a claim that is still free.
func (c *Controller) tryTwin(ctx context.Context, f facts) error {
	if !f.isFree() {
		return nil
	}
	wanted, err := c.wantedTwin(f)
	if err != nil {
		return err
	}
	// Another workload of the node may have made it just now.
	if err := c.options.Remote.VolumeClaims().TryCreate(ctx, wanted); !apierrors.IsAlreadyExists(err) {
		return c.remoteFault(err, "creating", wanted.Namespace)
	}
	return nil
}

func (c *Controller) createTwin(ctx context.Context, f facts) (*corev1.PersistentVolumeClaim, error) {
	wanted, err := c.wantedTwin(f)
	if err != nil {
		return nil, err
	}
	// The anchor does not own the twin. That it lists the resource keeps farnode's rights in a namespace which the config drops.
	if _, err := c.options.Anchors.Ensure(ctx, wanted.Namespace, marks.VolumeClaimResource); err != nil {
		return nil, err
	}
	twin, err := c.options.Remote.VolumeClaims().Create(ctx, wanted)
	if err == nil {
		c.options.Events.Note(f.claim, "TwinCreated", fmt.Sprintf("its data goes to claim %s on remote %q", cluster.Key(twin), f.owner.Node))
	}
	return twin, c.remoteFault(err, "creating", wanted.Namespace)
}

// recordTwin keeps on the placeholder which twin is the one, on which remote it was seen, and how large it is.
func (c *Controller) recordTwin(ctx context.Context, f facts) (*corev1.PersistentVolume, error) {
	var p patch
	uid, remote := string(f.twin.UID), c.options.Remote.Fingerprint()
	p.Metadata.Annotations = map[string]string{marks.TwinUIDAnnotation: uid, marks.RemoteAnnotation: remote}
	p.Spec.Capacity = f.capacity()
	hasSize := p.Spec.Capacity == nil || p.Spec.Capacity.Storage().Equal(*f.volume.Spec.Capacity.Storage())
	if hasSize && f.recordedUID() == uid && f.volume.Annotations[marks.RemoteAnnotation] == remote {
		return f.volume, nil
	}
	volume, err := c.options.Host.Volumes().Patch(ctx, f.volume, types.MergePatchType, p.against(f.volume))
	return volume, hostFault(err, "write a volume")
}

func (c *Controller) remoteFault(err error, verb, namespace string) error {
	if err == nil || apierrors.IsConflict(err) {
		return err
	}
	return c.options.Remote.Fault(err, verb, marks.VolumeClaimResource, namespace)
}

// hostFault gives words to a refusal, which somebody must mend. Any other error passes by itself.
func hostFault(err error, doing string) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fault.Wait(fault.HostError, "farnode cannot %s on the host: %v", doing, err)
	}
	return err
}
