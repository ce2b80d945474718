// Package placement decides which workloads belong to this node, and what room it offers.
package placement

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// NamespaceLabels reads the labels of a host namespace. It is called only if the config selects by them.
type NamespaceLabels func(ctx context.Context, namespace string) (labels.Set, error)

// Policy is what the config says about who and what may use the node.
type Policy struct {
	config     *config.Config
	node       translate.NodeLabels
	namespaces NamespaceLabels
}

// NewPolicy returns the policy of a config.
func NewPolicy(c *config.Config, namespaces NamespaceLabels) *Policy {
	return &Policy{c, translate.LabelsOf(c), namespaces}
}

// Config returns the config that the policy comes from.
func (p *Policy) Config() *config.Config { return p.config }

// Labels returns the labels by which workloads select the node.
func (p *Policy) Labels() translate.NodeLabels { return p.node }

// Choice is what a workload's selectors and the config say about this node.
type Choice struct {
	// Wanted says that the workload asks for this node, or is routed to it.
	Wanted bool
	// Exclusive says that no other node could take it, so that this one must answer for it.
	Exclusive bool
	// Refusal is a terminal fault that says why it cannot run here.
	Refusal error
}

// Pod judges a pod, bound or not.
func (p *Policy) Pod(ctx context.Context, pod *corev1.Pod) (choice Choice, err error) {
	if !OptedIn(p.node, pod) {
		return Choice{}, nil
	}
	selection := p.node.Select(&pod.Spec)
	choice = Choice{Wanted: selection.Matches, Exclusive: selection.Cluster == p.config.NodeName || pod.Spec.NodeName != ""}
	if !choice.Wanted && pod.Spec.NodeName != "" {
		return Choice{true, true, fault.Refuse("the pod is bound to node %q, but its selectors ask for another", p.config.NodeName)}, nil
	}
	return p.ifAllowed(ctx, pod.Namespace, choice)
}

// OptedIn reports whether a pod asks for some virtual node. A DaemonSet's pod never does.
func OptedIn(node translate.NodeLabels, pod *corev1.Pod) bool {
	return !BelongsToHost(pod) && (node.Select(&pod.Spec).OptedIn || translate.ToleratesNode(&pod.Spec))
}

// BelongsToHost reports whether a pod is a shadow or a DaemonSet's, neither of which is ever forwarded.
func BelongsToHost(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return marks.IsShadow(pod) || controller != nil && controller.Kind == "DaemonSet"
}

// Resource judges a custom resource.
func (p *Policy) Resource(ctx context.Context, d *kinds.Definition, object *unstructured.Unstructured) (choice Choice, err error) {
	specs := translate.PodSpecs(d, object.Object)
	for _, key := range []string{marks.ClusterLabel, marks.PoolLabel} {
		if value, ok := object.GetLabels()[key]; ok {
			specs = append(specs, &corev1.PodSpec{NodeSelector: map[string]string{key: value}})
		}
	}
	optedIn, matches, clusters, pools := false, true, sets.New[string](), sets.New[string]()
	for _, spec := range specs {
		s := p.node.Select(spec)
		optedIn, matches = optedIn || s.OptedIn, matches && s.Matches
		clusters.Insert(s.Cluster)
		pools.Insert(s.Pool)
	}
	named := clusters.Delete("").Has(p.config.NodeName)
	switch {
	case !matches && (named || pools.Delete("").Len() > 1 && pools.Has(p.config.Pool)):
		return Choice{true, true, fault.Refuse("its parts select different clusters or pools (%v), but it can run on one cluster only",
			sets.List(clusters.Union(pools).Delete("")))}, nil
	case !matches:
		return Choice{}, nil
	case optedIn:
		return p.ifAllowed(ctx, object.GetNamespace(), Choice{Wanted: true, Exclusive: named})
	}
	return p.Routed(ctx, d.Plugin, object)
}

// Routed does not want an object from a namespace that may not use the node: nobody asked to send it here.
func (p *Policy) Routed(ctx context.Context, plugin string, object metav1.Object) (Choice, error) {
	for _, route := range p.config.RoutesFor(plugin) {
		if !selects(route.Selector, object.GetLabels()) || len(route.Namespaces) > 0 && !route.Namespaces.Match(object.GetNamespace()) {
			continue
		}
		if ok, err := p.namespaceMatches(ctx, route.NamespaceSelector, object.GetNamespace()); err != nil {
			return Choice{}, err
		} else if ok {
			choice, err := p.ifAllowed(ctx, object.GetNamespace(), Choice{Wanted: true})
			return Choice{Wanted: choice.Wanted && choice.Refusal == nil}, err
		}
	}
	return Choice{}, nil
}

func (p *Policy) ifAllowed(ctx context.Context, namespace string, choice Choice) (Choice, error) {
	if !choice.Wanted {
		return choice, nil
	}
	err := p.Admits(ctx, namespace)
	if err != nil && !fault.IsTerminal(err) {
		return Choice{}, err
	}
	choice.Refusal = err
	return choice, nil
}

// Admits returns a terminal fault if a host namespace may not use the node. Whatever creates
// something on the remote must ask: a record proves nothing, as a user may have written it.
func (p *Policy) Admits(ctx context.Context, namespace string) (err error) {
	host, remote := p.config.Host, p.config.Remote
	allowed := len(host.Namespaces) == 0 && host.NamespaceSelector == nil || host.Namespaces.Match(namespace)
	if !allowed && host.NamespaceSelector != nil {
		if allowed, err = p.namespaceMatches(ctx, host.NamespaceSelector, namespace); err != nil {
			return err
		}
	}
	switch {
	case !allowed:
		return fault.Refuse("namespace %q may not use node %q; see host.namespaces and host.namespaceSelector in farnode's config",
			namespace, p.config.NodeName)
	case len(remote.Namespaces) > 0 && !slices.Contains(remote.Namespaces, namespace):
		return fault.Refuse("namespace %q may not use node %q, as it is not in remote.namespaces in farnode's config", namespace, p.config.NodeName)
	}
	return nil
}

func (p *Policy) namespaceMatches(ctx context.Context, selector *metav1.LabelSelector, namespace string) (bool, error) {
	if selector == nil {
		return true, nil
	}
	set, err := p.namespaces(ctx, namespace)
	if err != nil {
		return false, fault.Wait(fault.HostError, "farnode cannot read namespace %q on the host: %v", namespace, err)
	}
	return selects(selector, set), nil
}

// selects is true for a nil selector.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(set)
}
