package render

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// An API server cuts a generateName to this length, and adds as many characters as the stand-in has.
const (
	maxPrefixLength = 58
	standInSuffix   = "xxxxx"
)

// named returns the workload as the host would store it: one that has only a generateName gets a name, since translation goes by that.
func (r *Renderer) named(host *unstructured.Unstructured) *unstructured.Unstructured {
	prefix := host.GetGenerateName()
	if host.GetName() != "" || prefix == "" {
		return host
	}
	stored := host.DeepCopy()
	stored.SetName(prefix[:min(len(prefix), maxPrefixLength)] + standInSuffix)
	r.note(host, "the host generates its name, and the copy gets the same; %s stands for it here", stored.GetName())
	return stored
}

// restoreGenerateName undoes that in a copy, so that what is printed is named as what was read.
func restoreGenerateName(host *unstructured.Unstructured, copied map[string]any) {
	if host.GetName() == "" && host.GetGenerateName() != "" {
		printed := unstructured.Unstructured{Object: copied}
		printed.SetName("")
		printed.SetGenerateName(host.GetGenerateName())
	}
}
