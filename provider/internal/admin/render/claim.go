package render

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

var claimKind = corev1.SchemeGroupVersion.WithKind(marks.VolumeClaimKind)

// twinNames returns translate.Rules.TwinName for one object. It knows no claim's UID.
func (r *Renderer) twinNames(host *unstructured.Unstructured, owner marks.Owner) func(namespace, claim string) string {
	if !r.Config.Volumes.Provision {
		return nil
	}
	var noted []string
	return func(namespace, claim string) string {
		if !slices.Contains(noted, claim) {
			noted = append(noted, claim)
			r.note(host, "it uses the twin of claim %q, unless that has a volume on the host; the end of the twin's name will differ", claim)
		}
		return owner.TwinName(marks.Source{NamespacedName: types.NamespacedName{Namespace: namespace, Name: claim}})
	}
}

// claim prints the twin that a PersistentVolumeClaim would get.
func (r *Renderer) claim(host *unstructured.Unstructured) error {
	claim, err := readTwinSource[corev1.PersistentVolumeClaim](r, host)
	if err != nil {
		return err
	}
	if remote, isMapped := r.Config.Mappings.Claims.Lookup(claim.Namespace, claim.Name); isMapped {
		r.note(host, "it gets no twin, since mappings.claims leads it to %q", remote)
		return nil
	}
	if claim.Spec.VolumeName != "" && marks.TakenBy(claim) == "" {
		return fmt.Errorf("%s: it names the host's volume %q, and farnode moves no data", title(host), claim.Spec.VolumeName)
	}
	rules := r.twinRules()
	rules.TwinName = r.twinNames(host, rules.Owner)
	twin, err := rules.ClaimTwin(claim, false)
	if err != nil {
		return fmt.Errorf("%s: %w", title(host), err)
	}
	r.note(host, "the host's class decides whether it gets a twin, and one of farnode's own that is not mapped leads to the remote's default; "+
		"that is not shown")
	twin.SetGroupVersionKind(claimKind)
	return r.printTwin(host, twin)
}
