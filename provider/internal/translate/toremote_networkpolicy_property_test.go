package translate

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

// endpoint is a pod of one cluster, or with no namespace an address outside it.
type endpoint struct {
	namespace string
	labels    labels.Set
	address   string
}

// evaluator judges TCP connections as the API's documentation says that a network plugin must.
// Every pod calls its port 80 http.
type evaluator struct {
	policies   []*networkingv1.NetworkPolicy
	namespaces func(string) (labels.Set, bool)
}

func (e evaluator) allows(direction networkingv1.PolicyType, pod, other endpoint, port int32) bool {
	isolated := false
	for _, p := range e.policies {
		if p.Namespace != pod.namespace || !Selects(&p.Spec.PodSelector, pod.labels) || !slices.Contains(p.Spec.PolicyTypes, direction) {
			continue
		}
		isolated = true
		rules := p.Spec.Egress
		if direction == networkingv1.PolicyTypeIngress {
			rules = nil
			for _, rule := range p.Spec.Ingress {
				rules = append(rules, egressRule{To: rule.From, Ports: rule.Ports})
			}
		}
		for _, rule := range rules {
			isPeer := len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(peer policyPeer) bool { return e.isPeer(p, peer, other) })
			isPort := len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(allowed policyPort) bool { return hasTCPPort(allowed, port) })
			if isPeer && isPort {
				return true
			}
		}
	}
	return !isolated
}

func (e evaluator) isPeer(p *networkingv1.NetworkPolicy, peer policyPeer, other endpoint) bool {
	if peer.IPBlock != nil {
		has := func(cidr string) bool {
			return netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(other.address))
		}
		return has(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, has)
	}
	inNamespace := other.namespace == p.Namespace
	if set, _ := e.namespaces(other.namespace); peer.NamespaceSelector != nil {
		inNamespace = other.namespace != "" && Selects(peer.NamespaceSelector, set)
	}
	return inNamespace && Selects(peer.PodSelector, other.labels)
}

func hasTCPPort(allowed policyPort, port int32) bool {
	switch {
	case *allowed.Protocol != corev1.ProtocolTCP:
		return false
	case allowed.Port == nil:
		return true
	case allowed.Port.Type == intstr.String:
		return allowed.Port.StrVal == "http" && port == 80
	default:
		return allowed.Port.IntVal <= port && port <= ptr.Deref(allowed.EndPort, allowed.Port.IntVal)
	}
}

// policyDice makes random labels and policies. With exact, it leaves out all that a twin may have to drop between two copies.
type policyDice struct {
	*rand.Rand
	exact bool
}

func oneOf[T any](d policyDice, all ...T) T { return all[d.IntN(len(all))] }

func upTo[T any](d policyDice, most int, next func() T) (list []T) {
	for range d.IntN(most + 1) {
		list = append(list, next())
	}
	return list
}

func (d policyDice) key() string {
	if !d.exact && d.IntN(6) == 0 {
		return "kueue.x-k8s.io/queue-name"
	}
	return oneOf(d, "app", "tier")
}

func (d policyDice) labels() labels.Set {
	return labels.Set{d.key(): oneOf(d, "x", "y"), d.key(): oneOf(d, "x", "y")}
}

func (d policyDice) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: upTo(d, 2, func() metav1.LabelSelectorRequirement {
		r := oneOf(d, metav1.LabelSelectorRequirement{Operator: "In", Values: []string{"x"}}, metav1.LabelSelectorRequirement{Operator: "Exists"},
			metav1.LabelSelectorRequirement{Operator: "NotIn", Values: []string{"x"}}, metav1.LabelSelectorRequirement{Operator: "DoesNotExist"})
		r.Key = d.key()
		return r
	})}
}

func (d policyDice) peer() policyPeer {
	if !d.exact && d.IntN(3) == 0 {
		return policyPeer{IPBlock: oneOf(d, []*networkingv1.IPBlock{
			{CIDR: "0.0.0.0/0"}, {CIDR: "0.0.0.0/0", Except: []string{"10.0.0.0/16"}}, {CIDR: "0.0.0.0/0", Except: []string{"192.0.2.0/24"}},
			{CIDR: "128.0.0.0/1"}, {CIDR: "172.16.0.0/16"}, {CIDR: "10.0.0.0/8"}, {CIDR: "192.0.2.0/24"},
		}...)}
	}
	namespaces := oneOf(d, d.selector(), namespaceNamed(oneOf(d, "a", "b", "borrowed", "kube-system")))
	return oneOf(d, policyPeer{PodSelector: d.selector()}, policyPeer{NamespaceSelector: namespaces},
		policyPeer{PodSelector: d.selector(), NamespaceSelector: namespaces})
}

func (d policyDice) port() policyPort {
	const tcp = corev1.ProtocolTCP
	return oneOf(d, portRange(tcp, 53, 53), portRange(tcp, 80, 80), portRange(tcp, 9000, 9000), portRange(tcp, 10000, 30000),
		portRange(corev1.ProtocolUDP, 80, 80), policyPort{Protocol: new(tcp)}, policyPort{Protocol: new(tcp), Port: new(intstr.FromString("http"))})
}

func (d policyDice) policy() *networkingv1.NetworkPolicy {
	const in, out = networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", d.Uint32()), Namespace: oneOf(d, "a", "b")},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *d.selector(), PolicyTypes: oneOf(d, [][]networkingv1.PolicyType{{in}, {out}, {in, out}}...),
			Ingress: upTo(d, 2, func() networkingv1.NetworkPolicyIngressRule {
				return networkingv1.NetworkPolicyIngressRule{From: upTo(d, 2, d.peer), Ports: upTo(d, 2, d.port)}
			}),
			Egress: upTo(d, 2, func() egressRule { return egressRule{To: upTo(d, 2, d.peer), Ports: upTo(d, 2, d.port)} }),
		},
	}
}

// counterpart is an endpoint of the remote, and the one of the host that it stands for.
type counterpart struct {
	host, remote endpoint
	// ports maps the remote's to the host's. If it is nil, each port stands for itself.
	ports map[int32]int32
}

// policyWorld is a host with random policies, and a remote with their twins.
type policyWorld struct {
	host, remote   evaluator
	copies, others []counterpart
}

const hostAddress, remoteAddress = "10.0.0.5", "172.16.0.5"

func newPolicyWorld(d policyDice) policyWorld {
	rules := eastRules()
	// A copy has another value for this label than its pod.
	rules.JobLabels = []string{"tier"}
	rules.Config.Network.HostServices = []config.HostService{{Namespace: "b", Name: "store"}}
	namespaces := map[string]labels.Set{}
	for _, name := range []string{"a", "b", "kube-system"} {
		namespaces[name] = labels.Merge(d.labels(), labels.Set{corev1.LabelMetadataName: name})
	}
	w := policyWorld{remote: evaluator{namespaces: labelsByName}, host: evaluator{
		policies:   upTo(d, 4, d.policy),
		namespaces: func(name string) (labels.Set, bool) { return namespaces[name], namespaces[name] != nil },
	}}
	store := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "b", Name: "store"}, Spec: corev1.ServiceSpec{
		Selector: labels.Set{"app": "x"}, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(9000)}},
	}}
	context := PolicyContext{
		NamespaceLabels: w.host.namespaces, Routes: []RelayRoute{{RelayPort: 20001, Service: store, Port: HostServicePort{Number: 80}}},
	}
	for range 5 {
		// Some work is in a shared remote namespace, and some in its namesake, as while the config moves it.
		pod := &metav1.ObjectMeta{Namespace: oneOf(d, "a", "b"), Labels: d.labels()}
		copied := &metav1.ObjectMeta{Namespace: oneOf(d, "borrowed", "borrowed", pod.Namespace), Labels: rules.podLabels(pod.Labels)}
		rules.Owner.Stamp(copied, "Pod", marks.SourceOf(pod))
		own := slices.DeleteFunc(slices.Clone(w.host.policies), func(p *networkingv1.NetworkPolicy) bool { return p.Namespace != pod.Namespace })
		if rules.CheckPolicies(own, nil, pod, copied) == nil {
			context.Work = append(context.Work, Placement{pod.Namespace, copied.Namespace})
			w.copies = append(w.copies, counterpart{
				host: endpoint{pod.Namespace, pod.Labels, hostAddress}, remote: endpoint{copied.Namespace, copied.Labels, remoteAddress},
			})
		}
	}
	for _, at := range context.Work {
		for _, policy := range w.host.policies {
			if context.Namespace = at.Remote; policy.Namespace == at.Host && HasTwin(policy) {
				w.remote.policies = append(w.remote.policies, rules.NetworkPolicy(policy, context).Object)
			}
		}
	}
	w.others = othersOnTheRemote(d, rules.Owner)
	return w
}

func othersOnTheRemote(d policyDice, owner marks.Owner) []counterpart {
	dns := labels.Set{"k8s-app": "kube-dns"}
	// To the host, a stranger's pod is nobody's, at an address that could be any of its own.
	stranger := endpoint{address: hostAddress}
	anotherHosts := labels.Merge(d.labels(), marks.Owner{Host: "another", Node: owner.Node}.PodLabels("a"))
	return []counterpart{
		{host: stranger, remote: endpoint{"borrowed", d.labels(), remoteAddress}},
		{host: stranger, remote: endpoint{"a", d.labels(), remoteAddress}},
		{host: stranger, remote: endpoint{"kube-system", d.labels(), remoteAddress}},
		{host: stranger, remote: endpoint{"borrowed", anotherHosts, remoteAddress}},
		{host: endpoint{address: "192.0.2.7"}, remote: endpoint{address: "192.0.2.7"}},
		{endpoint{"kube-system", dns, hostAddress}, endpoint{"kube-system", dns, remoteAddress}, map[int32]int32{53: 53}},
		{
			endpoint{"b", labels.Merge(d.labels(), labels.Set{"app": "x"}), hostAddress},
			endpoint{"borrowed", owner.Labels(marks.RelayKind), remoteAddress}, map[int32]int32{20001: 9000},
		},
	}
}

// compare returns the first connection of a copy that the remote allows and the host does not, or with exact the other way round too.
func (w policyWorld) compare(direction networkingv1.PolicyType, pod, other counterpart, exact bool) error {
	ports := other.ports
	if ports == nil {
		ports = map[int32]int32{53: 53, 80: 80, 9000: 9000, 25000: 25000}
	} else if direction == networkingv1.PolicyTypeIngress {
		return nil
	}
	for remotePort, hostPort := range ports {
		onHost := w.host.allows(direction, pod.host, other.host, hostPort)
		onRemote := w.remote.allows(direction, pod.remote, other.remote, remotePort)
		if onHost != onRemote && (onRemote || exact) {
			return fmt.Errorf("%s of %v with %v on port %d: host %t, remote %t", direction, pod, other, remotePort, onHost, onRemote)
		}
	}
	return nil
}

func (w policyWorld) check(direction networkingv1.PolicyType, exact bool) error {
	for _, pod := range w.copies {
		for i, other := range slices.Concat(w.copies, w.others) {
			if err := w.compare(direction, pod, other, exact && i < len(w.copies)); err != nil {
				return err
			}
		}
	}
	for _, other := range w.others {
		if !w.remote.allows(direction, other.remote, endpoint{address: "198.51.100.1"}, 1) {
			return fmt.Errorf("a twin isolates %v, which is not a copy", other.remote)
		}
	}
	return nil
}

func TestTwinsAllowNoMoreThanTheHostsPoliciesAndAsMuchBetweenCopies(t *testing.T) {
	for seed := range uint64(1000) {
		d := policyDice{rand.New(rand.NewPCG(seed, 0)), seed%3 == 0}
		w := newPolicyWorld(d)
		for _, direction := range []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress} {
			if err := w.check(direction, d.exact); err != nil {
				t.Fatalf("seed %d: %v\nthe host has:\n%s", seed, err, must(yaml.Marshal(w.host.policies)))
			}
		}
	}
}
