package install

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// IsOpenShift reports whether the host serves the API group of security context constraints.
func IsOpenShift(ctx context.Context, host *cluster.Host) (bool, error) {
	err := host.Core.CoreV1().RESTClient().Get().AbsPath("/apis/security.openshift.io").Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
