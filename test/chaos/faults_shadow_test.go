package chaos

import (
	"math/rand/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/chaos/check"
)

// deleteShadow returns a fault that deletes a shadow, gracefully or by force. kubectl names a policy, and the host's controllers do not.
func (s *installation) deleteShadow(policy *metav1.DeletionPropagation) func(*rand.Rand) bool {
	return func(random *rand.Rand) bool {
		shadows := s.workloads.list(func(o *check.Object) bool {
			// The story of a job that is suspended waits for its pod to run.
			played, err := scriptOf(o)
			return o.Labels[check.RoleLabel] == check.Worker && !o.Deleting() && err == nil && !played.Suspends
		})
		if len(shadows) == 0 {
			return false
		}
		shadow := oneOf(random, shadows...)
		options := metav1.NewPreconditionDeleteOptions(string(shadow.UID))
		options.PropagationPolicy, options.GracePeriodSeconds = policy, oneOf(random, nil, new(int64(0)))
		return s.struck(s.user.of(podKind, shadow.Namespace).Delete(s.ctx, shadow.Name, *options))
	}
}
