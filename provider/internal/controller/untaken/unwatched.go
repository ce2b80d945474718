package untaken

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// followUnwatched keeps Offer.Unwatched current until ctx ends. It makes no request while farnode may watch every enabled kind.
func (c *Controller) followUnwatched(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.watchesChanged:
		case <-time.After(recheckTime):
		}
		if unwatched, err := c.readUnwatched(ctx); err == nil {
			offer := c.Offer()
			offer.Unwatched = unwatched
			c.offer.Store(&offer)
		}
	}
}

// readUnwatched leaves out the kinds that the host does not serve. A role that lacks their rules holds up no job.
func (c *Controller) readUnwatched(ctx context.Context) (unwatched []string, err error) {
	for _, followed := range c.options.Followed {
		if followed.TurnedOff || !apierrors.IsForbidden(followed.Cache.State(metav1.NamespaceAll).Err) {
			continue
		}
		served, err := c.isServed(ctx, followed.Definition.Resource)
		if err != nil {
			return nil, err
		}
		if served {
			unwatched = append(unwatched, followed.Definition.Resource.String())
		}
	}
	slices.Sort(unwatched)
	return slices.Compact(unwatched), nil
}

// isServed asks discovery, which is open to every account.
func (c *Controller) isServed(ctx context.Context, r kinds.Resource) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, recheckTime)
	defer cancel()
	var served metav1.APIResourceList
	err := c.options.Host.Core.Discovery().RESTClient().Get().AbsPath("/apis", r.Group, r.Version).Do(ctx).Into(&served)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return slices.ContainsFunc(served.APIResources, func(resource metav1.APIResource) bool { return resource.Name == r.Plural }), err
}
