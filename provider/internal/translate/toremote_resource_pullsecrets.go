package translate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// withPullSecrets gives a pod spec that names no pull secrets those of its account.
func withPullSecrets(spec *corev1.PodSpec, host Admitter) error {
	if len(spec.ImagePullSecrets) > 0 {
		return nil
	}
	account, err := host.Account(accountIn(spec))
	spec.ImagePullSecrets = slices.Clone(account.ImagePullSecrets)
	return err
}

// withSharedPullSecrets does the same for a kind that has one list of pull secrets for all its pods.
func withSharedPullSecrets(d *kinds.Definition, object map[string]any, host Admitter) error {
	namesPullSecret := func(r kinds.Reference) bool {
		return r.To == kinds.PullSecret && slices.ContainsFunc(r.Path.Find(object), isSet)
	}
	if slices.ContainsFunc(d.References, namesPullSecret) {
		return nil
	}
	var names []string
	for _, pod := range d.Pods {
		if slices.ContainsFunc(podSpecs(pod, object), func(p podPart) bool { return p.spec["imagePullSecrets"] != nil }) {
			continue
		}
		account, err := host.Account(accountOf(pod, object))
		if err != nil {
			return err
		}
		for _, secret := range account.ImagePullSecrets {
			if !slices.Contains(names, secret.Name) {
				names = append(names, secret.Name)
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return unstructured.SetNestedStringSlice(object, names, d.PullSecrets.Fields()...)
}

func accountOf(pod kinds.Pod, object map[string]any) string {
	for _, path := range pod.Accounts {
		for _, place := range path.Find(object) {
			if name, _ := place.Value.(string); name != "" {
				return name
			}
		}
	}
	return defaultAccount
}
