package kinds

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Children are the objects that an operator creates to run a job. The host refuses them for a job that is forwarded.
type Children struct {
	// Resources are as in jobs.batch. The default is pods and the definition's PodOwners.
	Resources []string `json:"resources"`
	// Selector is a label selector that all of them meet. It spares other objects the comparison with each job.
	Selector string `json:"selector"`
	// NameLabel holds the job's name, for children whose controller is not the job.
	NameLabel string `json:"nameLabel"`
	// SameName lists the kinds, among PodOwners, of which the operator takes over any object that has the job's name.
	SameName []string `json:"sameName"`
}

// ChildResources returns the resources of the children.
func (d *Definition) ChildResources() (resources []schema.GroupResource) {
	for _, name := range d.Children.Resources {
		resources = append(resources, schema.ParseGroupResource(name))
	}
	if len(resources) > 0 {
		return resources
	}
	for _, r := range append([]Resource{PlainPod.Resource}, d.PodOwners...) {
		resources = append(resources, r.GVR().GroupResource())
	}
	return resources
}

// Makes reports whether the kind's operator makes objects of a resource to run one of the kind.
func (d *Definition) Makes(r Resource) bool {
	isPodOwner := slices.ContainsFunc(d.PodOwners, func(owner Resource) bool { return owner.String() == r.String() })
	return isPodOwner || slices.Contains(d.ChildResources(), r.GVR().GroupResource())
}

// ChildSelector returns the selector of the children, which is empty if the definition gives none.
func (d *Definition) ChildSelector() *metav1.LabelSelector {
	selector, _ := metav1.ParseToLabelSelector(d.Children.Selector) // checkChildren has parsed it.
	return selector
}

func (d *Definition) checkChildren() error {
	for _, name := range d.Children.Resources {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("children.resources: %q is not a resource such as pods or jobs.batch", name)
		}
	}
	for _, kind := range d.Children.SameName {
		if !slices.ContainsFunc(d.PodOwners, func(owner Resource) bool { return owner.Kind == kind }) {
			return fmt.Errorf("children.sameName: %q is not a kind under podOwners", kind)
		}
	}
	if _, err := metav1.ParseToLabelSelector(d.Children.Selector); err != nil {
		return fmt.Errorf("children.selector: %w", err)
	}
	if label := d.Children.NameLabel; label != "" && len(validation.IsQualifiedName(label)) > 0 {
		return fmt.Errorf("children.nameLabel: %q is not the key of a label", label)
	}
	return nil
}
