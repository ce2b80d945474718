package render

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/translate"
)

// exampleAddress is reserved for documentation (RFC 5737). The aliases count up from it.
var exampleAddress = netip.MustParseAddr("192.0.2.1")

// aliases returns those of the Services that the config lists by name, and notes what only the clusters know.
func (r *Renderer) aliases(host *unstructured.Unstructured) (aliases []translate.HostAlias) {
	network := r.Config.Network
	var services []types.NamespacedName
	for _, entry := range network.HostServices {
		switch {
		case !entry.IsFor(host.GetNamespace()):
		case strings.ContainsAny(entry.Name, rbac.PatternCharacters):
			r.note(host, "it also gets an alias for each Service that matches %s; only the host knows those, so they are not shown", entry)
		default:
			services = append(services, types.NamespacedName{Namespace: entry.Namespace, Name: entry.Name})
		}
	}
	slices.SortFunc(services, func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	address, domain := exampleAddress, cmp.Or(network.HostDomain, config.DefaultDomain)
	for _, service := range slices.Compact(services) {
		aliases = append(aliases, translate.HostAlias{Service: service, Address: address.String(), Domain: domain})
		address = address.Next()
	}
	if len(aliases) > 0 {
		r.note(host, "the addresses in hostAliases are examples, since the remote picks them; "+
			"this takes each listed Service to exist, and the host's domain to be %s", domain)
	}
	return aliases
}

// hostAPI has examples for what only a running farnode knows.
func (r *Renderer) hostAPI() translate.HostAPI {
	return translate.HostAPI{
		Address: "198.51.100.1", Domain: cmp.Or(r.Config.Network.HostDomain, config.DefaultDomain),
		CA: "-----BEGIN CERTIFICATE-----\n...\n-----END CERTIFICATE-----\n",
	}
}
