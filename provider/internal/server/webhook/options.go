package webhook

import (
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
)

// Request is an object that is being created on the host.
type Request struct {
	Resource  schema.GroupVersionResource
	Namespace string
	Object    *unstructured.Unstructured
}

// Hook says which creations the host sends to the webhook.
type Hook struct {
	// Name is a DNS label, unique among the hooks.
	Name      string
	Resources []schema.GroupVersionResource
	// Namespaces and Objects select by label; nil selects all. kube-system is
	// never selected.
	Namespaces, Objects *metav1.LabelSelector
	// NamespacePrefixes, if there are any, select only the namespaces whose
	// names start with one of them.
	NamespacePrefixes []string
	// FailClosed makes the host refuse what the hook selects while the webhook
	// cannot be reached. By default it admits it unchanged.
	FailClosed bool
}

// Options configure a [Server].
type Options struct {
	NodeName string
	// Address is the IP at which the host's API server reaches the webhook.
	Address string
	// Port 0 picks a free port.
	Port  int
	Host  kubernetes.Interface
	Hooks []Hook
	// Mutate changes req.Object in place, or leaves it. If it fails, panics or
	// outlasts ctx, the object is admitted unchanged, with a warning.
	//
	// It may see one object several times, and must have no side effects: dry
	// runs come here too, and callers are not authenticated.
	Mutate func(ctx context.Context, req Request) error
	Log    logrus.FieldLogger
}

func (o *Options) validate() error {
	incomplete := o.NodeName == "" || o.Host == nil || o.Mutate == nil
	if incomplete {
		return errors.New("the node name, host and mutation are all required")
	}
	names := sets.New[string]()
	for _, hook := range o.Hooks {
		if names.Has(hook.Name) {
			return fmt.Errorf("two hooks are named %q", hook.Name)
		}
		names.Insert(hook.Name)
		if err := hook.validate(); err != nil {
			return fmt.Errorf("hook %q: %w", hook.Name, err)
		}
	}
	return nil
}

func (h Hook) validate() error {
	if len(validation.IsDNS1123Label(h.Name)) > 0 {
		return errors.New("its name is not a DNS label")
	}
	if len(h.Resources) == 0 {
		return errors.New("it has no resources")
	}
	if _, err := metav1.LabelSelectorAsSelector(h.Namespaces); err != nil {
		return fmt.Errorf("namespace selector: %w", err)
	}
	if _, err := metav1.LabelSelectorAsSelector(h.Objects); err != nil {
		return fmt.Errorf("object selector: %w", err)
	}
	return nil
}
