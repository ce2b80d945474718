package bridge

import "os"

// ownNamespaceFile is in every pod that has a service account's token.
const ownNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// ownNamespace is where farnode stores on the host what is its own: the namespace of its pod,
// or host.leaseNamespace if it reaches the host by a kubeconfig.
func (b *bridge) ownNamespace() string {
	if b.config.Host.Kubeconfig == "" {
		if name, err := os.ReadFile(ownNamespaceFile); err == nil {
			return string(name)
		}
	}
	return b.config.Host.LeaseNamespace
}
