package translate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// withoutDeclinedTokens turns the token off for pods whose account on the host turns it off. The remote's account would not know.
func withoutDeclinedTokens(pod kinds.Pod, object map[string]any, host Admitter) error {
	if slices.ContainsFunc(pod.NeedsToken.Find(object), isSet) {
		return nil
	}
	if pod.Container != "" {
		declined, err := declinesToken(host, accountOf(pod, object))
		if err != nil || !declined {
			return err
		}
		if err := ensureContainer(pod, object); err != nil {
			return err
		}
	}
	for _, part := range podSpecs(pod, object) {
		var hostErr error
		err := part.edit(func(spec *corev1.PodSpec) {
			var declined bool
			declined, hostErr = declinesToken(host, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, accountOf(pod, object)))
			if declined && spec.AutomountServiceAccountToken == nil {
				spec.AutomountServiceAccountToken = new(false)
			}
		})
		if err := cmp.Or(err, hostErr); err != nil {
			return err
		}
	}
	return nil
}

func declinesToken(host Admitter, name string) (bool, error) {
	account, err := host.Account(name)
	return err == nil && !ptr.Deref(account.AutomountServiceAccountToken, true), err
}
