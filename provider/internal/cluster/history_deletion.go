package cluster

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// maxEarlierVersions bounds the walk back to a copy's deletion.
const maxEarlierVersions = 10

// DeletedUnfinished reports whether the earlier versions of a copy show that it had not ended when it was deleted.
// Once the remote no longer has them, the answer is what it seems.
func (r *Remote) DeletedUnfinished(ctx context.Context, d *kinds.Definition, copied *unstructured.Unstructured, seems bool) (bool, error) {
	api := r.Custom(d.Resource.GVR())
	for range maxEarlierVersions {
		earlier, err := api.before(ctx, copied)
		if errors.Is(err, ErrNoHistory) {
			return seems, nil
		}
		if earlier == nil {
			return seems, err
		}
		if d.Outcome(earlier) == kinds.Unfinished {
			return true, nil
		}
		if earlier.GetDeletionTimestamp() == nil {
			return false, nil
		}
		copied = earlier
	}
	return seems, nil
}
