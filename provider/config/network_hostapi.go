package config

import "slices"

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
