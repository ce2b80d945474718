package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/networkpolicies"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	// clientTime is how long farnode remembers which pod has a client's address.
	clientTime        = 5 * time.Second
	clientsRemembered = 4096
	lookupTimeout     = 5 * time.Second
)

// policies keeps inbound connections from going where the host's NetworkPolicies would not let them.
// The host's network sees only a connection to farnode's pod, so it cannot.
type policies struct {
	host *cluster.Host
	// address is farnode's own, which stands for the address that the target would have on the host.
	address netip.Addr
	cache   *cluster.Cache[*networkingv1.NetworkPolicy]
	clients *cache.LRUExpireCache
}

func newPolicies(o Options) *policies {
	return &policies{host: o.Host, address: o.Gateway.Address(), cache: o.Policies, clients: cache.NewLRUExpireCache(clientsRemembered)}
}

// checkIngress refuses a pod that any policy isolates. farnode cannot enforce its rules, as a Service may hide the client's address.
func (p *policies) checkIngress(pod *corev1.Pod) error {
	state := p.cache.State(pod.Namespace)
	if !state.Listed || apierrors.IsForbidden(state.Err) {
		return errors.New("farnode cannot read the host's NetworkPolicies; farnode doctor prints the missing rules")
	}
	if found := isolating(p.cache.Indexed(pod.Namespace), pod, networkingv1.PolicyTypeIngress); len(found) > 0 {
		return fmt.Errorf("NetworkPolicy %q isolates pod %q, and farnode would open what that closes", found[0].Name, pod.Name)
	}
	return nil
}

// checkEgress refuses a client whose own policies let it reach farnode, but not the target.
func (p *policies) checkEgress(ctx context.Context, client netip.Addr, pod *corev1.Pod, port uint16) error {
	if p.cache.Count(networkpolicies.EgressKey) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	from, err := p.podAt(ctx, client)
	if from == nil {
		return err
	}
	found := isolating(p.cache.Indexed(from.Namespace), from, networkingv1.PolicyTypeEgress)
	if len(found) == 0 {
		return nil
	}
	namespace, err := p.host.Core.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
	if err != nil {
		return err
	}
	to := destination{pod: pod, namespaceLabels: namespace.Labels, address: p.address, port: int32(port)}
	if !slices.ContainsFunc(found, to.isAllowedBy) {
		return fmt.Errorf("the NetworkPolicies of pod %s do not let it reach pod %s", cluster.Key(from), cluster.Key(pod))
	}
	return nil
}

// podAt returns the host pod that has an address of its own, or nil.
func (p *policies) podAt(ctx context.Context, address netip.Addr) (*corev1.Pod, error) {
	if pod, found := p.clients.Get(address); found {
		return pod.(*corev1.Pod), nil
	}
	list, err := p.host.Core.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("status.podIP", address.String()).String(), ResourceVersion: "0",
	})
	if err != nil {
		return nil, fmt.Errorf("farnode cannot tell which pod the client is: %w", err)
	}
	var client *corev1.Pod
	for _, pod := range list.Items {
		if !pod.Spec.HostNetwork && kinds.PodOutcome(&pod) == kinds.Unfinished {
			client = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels}}
		}
	}
	p.clients.Add(address, client, clientTime)
	return client, nil
}

// isolating returns, in the order of their names, the policies of a pod's namespace that limit it in one direction.
func isolating(all []*networkingv1.NetworkPolicy, pod *corev1.Pod, direction networkingv1.PolicyType) (found []*networkingv1.NetworkPolicy) {
	for _, policy := range all {
		if slices.Contains(policy.Spec.PolicyTypes, direction) && translate.Selects(&policy.Spec.PodSelector, pod.Labels) {
			found = append(found, policy)
		}
	}
	slices.SortFunc(found, func(a, b *networkingv1.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// destination is where a connection would go if its pod ran on the host.
type destination struct {
	pod             *corev1.Pod
	namespaceLabels labels.Set
	address         netip.Addr
	port            int32
}

func (d destination) isAllowedBy(policy *networkingv1.NetworkPolicy) bool {
	return slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
		isPeer := func(peer networkingv1.NetworkPolicyPeer) bool { return d.isPeer(peer, policy.Namespace) }
		toPeer := len(rule.To) == 0 || slices.ContainsFunc(rule.To, isPeer)
		toPort := len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, d.isPort)
		return toPeer && toPort
	})
}

func (d destination) isPeer(peer networkingv1.NetworkPolicyPeer, policyNamespace string) bool {
	if block := peer.IPBlock; block != nil {
		contains := func(cidr string) bool {
			prefix, err := netip.ParsePrefix(cidr)
			return err == nil && prefix.Contains(d.address)
		}
		return contains(block.CIDR) && !slices.ContainsFunc(block.Except, contains)
	}
	inNamespace := d.pod.Namespace == policyNamespace
	if peer.NamespaceSelector != nil {
		inNamespace = translate.Selects(peer.NamespaceSelector, d.namespaceLabels)
	}
	return inNamespace && translate.Selects(peer.PodSelector, d.pod.Labels)
}

func (d destination) isPort(port networkingv1.NetworkPolicyPort) bool {
	if ptr.Deref(port.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP {
		return false
	}
	if port.Port == nil {
		return true
	}
	first := resolvePort(*port.Port, d.pod)
	return first <= d.port && d.port <= ptr.Deref(port.EndPort, first)
}
