package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// HostAccount is a service account of the host whose forwarded pods talk to the host's API server.
type HostAccount struct {
	Namespace      string `json:"namespace"`
	ServiceAccount string `json:"serviceAccount"`
}

// String is the account as NAMESPACE/NAME.
func (a HostAccount) String() string { return a.Namespace + "/" + a.ServiceAccount }

// ListsAccount reports whether the pods of a host's service account talk to the host's API server.
func (n Network) ListsAccount(hostNamespace, serviceAccount string) bool {
	return slices.Contains(n.HostAPI, HostAccount{hostNamespace, serviceAccount})
}

// ListsAccountIn reports whether any account of a host namespace is listed.
func (n Network) ListsAccountIn(hostNamespace string) bool {
	return slices.ContainsFunc(n.HostAPI, func(a HostAccount) bool { return a.Namespace == hostNamespace })
}

func (c *Config) checkHostAPI() error {
	var errs []error
	for i, account := range c.Network.HostAPI {
		where := fmt.Sprintf("network.hostAPI[%d]", i)
		key := c.keyThatExcludes(account.Namespace)
		errs = append(errs,
			account.check(where),
			require(slices.Index(c.Network.HostAPI, account) == i, "%s: %s is listed twice", where, account),
			require(key == "", "%s.namespace: %q is not in %s, so no pod of %s could use the node", where, account.Namespace, key, account))
	}
	return cmp.Or(errs...)
}

// keyThatExcludes names the list that keeps a host namespace from the node, if the config alone shows that one does.
func (c *Config) keyThatExcludes(namespace string) string {
	listDecides := len(c.Host.Namespaces) > 0 && c.Host.NamespaceSelector == nil
	switch {
	case listDecides && !c.Host.Namespaces.Match(namespace):
		return "host.namespaces"
	case len(c.Remote.Namespaces) > 0 && !slices.Contains(c.Remote.Namespaces, namespace):
		return "remote.namespaces"
	}
	return ""
}

func (a HostAccount) check(where string) error {
	return cmp.Or(
		require(a.Namespace != "" && a.ServiceAccount != "", "%s needs a namespace and a serviceAccount", where),
		require(!strings.ContainsAny(a.String(), "*?["), "%s: %q is a pattern; list each account by its name", where, a),
		checkValue(where+".namespace", a.Namespace, validation.IsDNS1123Label),
		checkValue(where+".serviceAccount", a.ServiceAccount, validation.IsDNS1123Subdomain))
}
