package placement

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// systemNamespaces are those that Kubernetes and OpenShift reserve, and the one where join puts farnode's accounts.
var systemNamespaces = config.Patterns{"kube-*", "openshift", "openshift-*", marks.Manager}

// Admits returns a terminal fault if a host namespace may not use the node. Whatever creates
// something on the remote must ask: a record proves nothing, as a user may have written it.
func (p *Policy) Admits(ctx context.Context, namespace string) error {
	allowed, err := p.hostAllows(ctx, namespace)
	if err != nil {
		return err
	}
	if !allowed {
		refusal := fault.Refuse("namespace %q may not use node %q; see host.namespaces and host.namespaceSelector in farnode's config",
			namespace, p.config.NodeName)
		refusal.MayBeLifted = p.config.Host.NamespaceSelector != nil
		return refusal
	}
	if listed := p.config.Remote.Namespaces; len(listed) > 0 && !slices.Contains(listed, namespace) {
		return fault.Refuse("namespace %q may not use node %q, as it is not in remote.namespaces in farnode's config",
			namespace, p.config.NodeName)
	}
	if p.leadsToSystemUnasked(namespace) {
		return fault.Refuse("namespace %q may not use node %q, as the remote's namespace of that name is a system's; "+
			"to allow that, list it by name in host.namespaces in farnode's config", namespace, p.config.NodeName)
	}
	return nil
}

// leadsToSystemUnasked reports whether a host namespace would lead to one that holds the remote's own
// components or farnode's account, although the config does not name it. A pattern or a selector does not count.
func (p *Policy) leadsToSystemUnasked(namespace string) bool {
	keepsItsName := p.config.Remote.Namespace == ""
	named := slices.Contains(p.config.Host.Namespaces, namespace) || slices.Contains(p.config.Remote.Namespaces, namespace)
	holdsAccount := p.RemoteAccount != nil && p.RemoteAccount().Namespace == namespace
	isSystem := holdsAccount || systemNamespaces.Match(namespace)
	return keepsItsName && isSystem && !named
}

// hostAllows reports whether a namespace matches the config's names or its selector. With neither, all do.
func (p *Policy) hostAllows(ctx context.Context, namespace string) (bool, error) {
	host := p.config.Host
	switch {
	case host.Namespaces.Match(namespace):
		return true, nil
	case host.NamespaceSelector != nil:
		return p.namespaceMatches(ctx, host.NamespaceSelector, namespace)
	default:
		return len(host.Namespaces) == 0, nil
	}
}

// ifAllowed adds a refusal to the choice of a workload whose namespace may not use the node.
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

// selects is true for a nil selector, and false for one that is not valid.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}
