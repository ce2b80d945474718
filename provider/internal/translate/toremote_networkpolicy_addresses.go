package translate

import (
	"net/netip"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
)

// privateRanges are those from which clusters take the addresses of their pods, Services and nodes.
// The same address is something else on each cluster.
var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("fc00::/7"),
}

// addressBlock is a parsed ipBlock.
type addressBlock struct {
	cidr   netip.Prefix
	except []netip.Prefix
}

func parseBlock(block *networkingv1.IPBlock) (addressBlock, error) {
	var prefixes []netip.Prefix
	for _, text := range append([]string{block.CIDR}, block.Except...) {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return addressBlock{}, err
		}
		prefixes = append(prefixes, prefix.Masked())
	}
	return addressBlock{cidr: prefixes[0], except: prefixes[1:]}, nil
}

func (a addressBlock) peer() policyPeer {
	block := &networkingv1.IPBlock{CIDR: a.cidr.String()}
	for _, except := range a.except {
		block.Except = append(block.Except, except.String())
	}
	return policyPeer{IPBlock: block}
}

// hasEveryPrivateAddress reports whether a block takes in any cluster of its address family, and so means the same on each.
func (a addressBlock) hasEveryPrivateAddress() bool {
	return !slices.ContainsFunc(privateRanges, func(private netip.Prefix) bool {
		whole := holds(a.cidr, private) && !slices.ContainsFunc(a.except, private.Overlaps)
		return private.Addr().Is4() == a.cidr.Addr().Is4() && !whole
	})
}

func holds(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Overlaps(inner)
}

func anyHolds(all []netip.Prefix, inner netip.Prefix) bool {
	return slices.ContainsFunc(all, func(outer netip.Prefix) bool { return holds(outer, inner) })
}

// addresses returns the part of an ipBlock that means the same on the remote, if there is any.
func (b *twinBuilder) addresses(where string, written *networkingv1.IPBlock) []policyPeer {
	const remedy = "which are others on the remote; see networkPolicies.sharedCIDRs in farnode's config"
	block, err := parseBlock(written)
	switch {
	case err != nil:
		b.note("%s is left out: %v", where, err)
		return nil
	case block.hasEveryPrivateAddress() || b.isShared(block.cidr):
		return []policyPeer{block.peer()}
	case anyHolds(privateRanges, block.cidr):
		b.note("%s is left out, as it has only private addresses, %s", where, remedy)
		return nil
	}
	for _, private := range privateRanges {
		if holds(block.cidr, private) && !anyHolds(block.except, private) {
			block.except = append(block.except, private)
		}
	}
	if len(block.except) > len(written.Except) {
		b.note("%s loses its private addresses, %s", where, remedy)
	}
	return []policyPeer{block.peer()}
}

func (b *twinBuilder) isShared(cidr netip.Prefix) bool {
	return b.rules.Config.Remote.Routed || slices.ContainsFunc(b.rules.Config.NetworkPolicies.SharedCIDRs, func(text string) bool {
		shared, err := netip.ParsePrefix(text)
		return err == nil && holds(shared, cidr)
	})
}
