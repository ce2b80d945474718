package translate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// A pod that an operator makes without a template would miss its mapped account, its pull secrets, the overlays and the host aliases.
// So its template is written out before translation. It gets its image only afterwards, as it would from the operator.

func impliedTemplate(implied *kinds.Implied) map[string]any {
	return map[string]any{"spec": runtime.DeepCopyJSON(implied.Spec)}
}

// addImpliedPods writes out the templates that an object leaves to its operator.
func addImpliedPods(d *kinds.Definition, object map[string]any) error {
	for _, pod := range d.Pods {
		if pod.Implied == nil || len(pod.Template.Find(object)) > 0 {
			continue
		}
		if pod.Implied.Image(object) == "" {
			continue
		}
		if err := unstructured.SetNestedField(object, impliedTemplate(pod.Implied), pod.Template.Fields()...); err != nil {
			return err
		}
	}
	return nil
}

// unwrittenPods tells of the implied pods that are left to the operator, and refuses one that would miss its mapped account.
func (n *renamer) unwrittenPods(d *kinds.Definition, object map[string]any) {
	for _, template := range d.UnwrittenPods(object) {
		if n.account(defaultAccount) != defaultAccount {
			n.refuse("without %s the operator makes that pod by itself, and runs it as the account %q of remote %q; "+
				"give it that template, or lead to that account with mappings.serviceAccounts in farnode's config", template, defaultAccount, n.node())
		}
		n.notes = append(n.notes, fmt.Sprintf("without %s the operator makes that pod by itself, so it gets no pull secret and no overlay", template))
	}
}

// finishImpliedPods gives those templates their image. One for which there is none is left to the operator again.
func finishImpliedPods(d *kinds.Definition, copied map[string]any) {
	for _, pod := range d.Pods {
		if pod.Implied == nil {
			continue
		}
		for _, place := range pod.Template.Find(copied) {
			container := containerWithoutImage(place.Value, firstContainer(pod.Implied.Spec)["name"])
			if container == nil {
				continue
			}
			image := pod.Implied.Image(copied)
			if image == "" {
				delete(place.Parent, place.Key)
			} else {
				container["image"] = image
				sharePullSecrets(d, copied, pod.Implied.ImageFrom.Find(copied)[0], place)
			}
		}
	}
}

// sharePullSecrets gives a template those of the pod spec whose image it has got, if that image stands in one.
func sharePullSecrets(d *kinds.Definition, copied map[string]any, image, template kinds.Place) {
	spec, _ := template.Value.(map[string]any)["spec"].(map[string]any)
	for _, source := range wholeSpecs(d, copied) {
		if !strings.HasPrefix(image.Where, source.where+".") {
			continue
		}
		secrets, _ := source.spec["imagePullSecrets"].([]any)
		for _, secret := range secrets {
			own, _ := spec["imagePullSecrets"].([]any)
			if !slices.ContainsFunc(own, func(other any) bool { return reflect.DeepEqual(other, secret) }) {
				spec["imagePullSecrets"] = append(own, runtime.DeepCopyJSONValue(secret))
			}
		}
	}
}

// firstContainer is for a spec that kinds has checked.
func firstContainer(spec map[string]any) map[string]any {
	return spec["containers"].([]any)[0].(map[string]any)
}

func containerWithoutImage(template, name any) map[string]any {
	fields, _ := template.(map[string]any)
	spec, _ := fields["spec"].(map[string]any)
	containers, _ := spec["containers"].([]any)
	for _, item := range containers {
		if container, _ := item.(map[string]any); container["name"] == name && container["image"] == nil {
			return container
		}
	}
	return nil
}
