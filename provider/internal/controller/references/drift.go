package references

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// The watch of the copies shows no content, and an edit on the remote leaves their marks as they are.
// So a copy is read whenever it has a version that farnode has neither written nor read.

// repairInterval paces the repairs of a copy that something on the remote keeps changing.
const repairInterval = 30 * time.Second

// storedCopy is a copy as the remote has it, with a digest in place of its content.
type storedCopy struct {
	*metav1.PartialObjectMetadata
	digest     string
	secretType corev1.SecretType
	immutable  bool
}

func storedSecret(s *corev1.Secret, err error) (storedCopy, error) {
	if err != nil {
		return storedCopy{}, err
	}
	held := content{secretType: s.Type, binary: s.Data}
	return storedCopy{&metav1.PartialObjectMetadata{ObjectMeta: s.ObjectMeta}, held.digest(), s.Type, ptr.Deref(s.Immutable, false)}, nil
}

func storedConfigMap(m *corev1.ConfigMap, err error) (storedCopy, error) {
	if err != nil {
		return storedCopy{}, err
	}
	held := content{text: m.Data, binary: m.BinaryData}
	return storedCopy{&metav1.PartialObjectMetadata{ObjectMeta: m.ObjectMeta}, held.digest(), "", ptr.Deref(m.Immutable, false)}, nil
}

// digest stands for all that a pod can read. It never leaves memory.
func (c *content) digest() string {
	data, _ := json.Marshal(corev1.ConfigMap{Data: c.text, BinaryData: c.binary}) // Strings and bytes always encode.
	return marks.Digest(32, string(c.secretType), string(data))
}

// goodCopy is the last version of a copy that is known to be right.
type goodCopy struct {
	uid     types.UID
	version string
	// revision is the source's. digest is that of what the remote made of it, which its webhooks may have changed.
	revision, digest string
}

func goodCopyOf(stored storedCopy, source *content) goodCopy {
	return goodCopy{stored.UID, stored.ResourceVersion, source.revision(), stored.digest}
}

// accepts reports whether a copy holds its source's content, or what the remote's admission makes of that.
func (g goodCopy) accepts(stored storedCopy, source *content) bool {
	asAdmitted := g.revision == source.revision() && g.digest == stored.digest
	return asAdmitted || stored.digest == source.digest()
}

// actionFor adds what the content says to what the marks say. A copy that was replaced may have no mark left, but keeps its UID.
func (g goodCopy) actionFor(stored storedCopy, kind marks.ReferenceKind, owner marks.Owner, source *content) action {
	chosen := actionFor(stored.PartialObjectMetadata, kind, owner, source)
	isReplaced := chosen == leaveForeign && stored.UID == g.uid
	isEdited := chosen == leaveCurrent && !g.accepts(stored, source)
	if !isReplaced && !isEdited && chosen != update {
		return chosen
	}
	if isFixed := stored.immutable || stored.secretType != source.secretType; isFixed && !g.accepts(stored, source) {
		return recreate
	}
	return update
}

// isIntact reports whether a copy whose marks are current still has its content. The caller holds the entry's lock.
func (c *Controller) isIntact(ctx context.Context, key copyKey, e *entry, cached metav1.Object, source *content) (bool, error) {
	if e.good.uid == cached.GetUID() && e.good.version == cached.GetResourceVersion() {
		return true, nil
	}
	s := c.stores[key.kind]
	stored, err := s.readCopy(ctx, key.NamespacedName)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, c.options.Remote.Fault(err, "reading", s.resource, key.Namespace)
	}
	if e.good.actionFor(stored, key.kind, c.options.Rules().Owner, source) != leaveCurrent {
		return false, nil
	}
	e.good = goodCopyOf(stored, source)
	return true, nil
}

// paceRepair returns a fault if a copy has been put right too often of late. A change of the source never waits.
func (c *Controller) paceRepair(key copyKey, e *entry, stored storedCopy, source *content) error {
	if isRepair := e.good.revision == source.revision() && !e.good.accepts(stored, source); !isRepair {
		return nil
	}
	if wait := c.repairs.Wait(key); wait > 0 {
		c.queue.AddAfter(key, wait)
		return fault.Wait(fault.CopyChanged, "something on remote %q keeps changing it, so farnode puts it right only every %s",
			c.options.Remote.Name, repairInterval)
	}
	c.repairs.Note(key)
	return nil
}

// isContested picks the fault of paceRepair.
func isContested(err error) bool {
	f := fault.As(err)
	return f != nil && f.Reason == fault.CopyChanged
}
