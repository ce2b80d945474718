package rbac

import (
	"cmp"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Host returns all that farnode needs on the host.
func Host(c *config.Config, definitions []*kinds.Definition) []Right {
	all := Always(c.NodeName, c.Host.LeaseNamespace)
	for _, namespace := range tenants(c) {
		all = append(all, Secrets().in(namespace))
	}
	if api := c.KubeletAPI; api.CertFile == "" && !api.SelfSigned {
		all = append(all, Certificates(cmp.Or(api.SignerName, certificatesv1.KubeletServingSignerName))...)
	}
	if c.Webhook.Enabled {
		all = append(all, Webhook(c.NodeName)...)
	}
	for _, d := range definitions {
		all = append(all, HostKind(d)...)
	}
	return all
}

// tenants are the namespaces whose Secrets may be asked for: all, unless the config lists each by name.
func tenants(c *config.Config) []string {
	listed := c.Host.Namespaces
	if len(listed) == 0 || c.Host.NamespaceSelector != nil || slices.ContainsFunc(listed, func(p string) bool { return strings.ContainsAny(p, `*?[\`) }) {
		return []string{""}
	}
	return listed
}

// Always are the rights on the host that no setting changes.
func Always(node, leaseNamespace string) []Right {
	const leases = "coordination.k8s.io"
	return []Right{
		right("", "nodes", "create", "Register the node"),
		right("", "nodes", "get watch update", "Keep the node and its taints").named(node),
		right("", "nodes/status", "patch", "Report conditions and capacity").named(node),
		right("", "nodes", "list", "Tell whether a real node has the labels that a pod selects"),
		right(leases, "leases", "create", "Start the node's heartbeat").in(corev1.NamespaceNodeLease),
		right(leases, "leases", "get update", "Renew the heartbeat").named(node).in(corev1.NamespaceNodeLease),
		right(leases, "leases", "create", "Start the election of a leader").in(leaseNamespace),
		right(leases, "leases", "get update", "Hold the lead").named(marks.LeaderLease(node)).in(leaseNamespace),
		right("", "pods", "get list watch", "Find the pods that ask for the node, and follow those on it"),
		right("", "pods/binding", "create", "Bind them to the node"),
		right("", "pods", "patch delete", "Record each copy, and finish a deletion as a kubelet does"),
		right("", "pods/status", "update", "Mirror status"),
		right("", "pods", "create", "Make shadows, and dry runs that show what the host's webhooks add"),
		right("", "events", "get create update patch", "Say why something waits, and mirror the remote's events"),
		right("", "configmaps", "get list watch", "Copy those that workloads name, and read the client CA in `kube-system`"),
		right("", "services", "get list watch", "Copy those that select forwarded pods"),
		right("", "serviceaccounts", "get", "Find the pull secrets of a custom resource's pods"),
		right("", "namespaces", "get", "Learn the host's identity from `kube-system`, and match namespace selectors"),
		right("authentication.k8s.io", "tokenreviews", "create", "Authenticate callers of the kubelet API"),
		right("authorization.k8s.io", "subjectaccessreviews", "create", "Authorize them"),
	}
}

// Secrets is the right to the tenants' Secrets.
func Secrets() Right {
	return right("", "secrets", "get list watch", "Copy those that workloads name. Each is read and watched by its name")
}

// Certificates are the rights with which farnode gets its serving certificate from a signer.
func Certificates(signer string) []Right {
	const group = certificatesv1.GroupName
	return []Right{
		right(group, "certificatesigningrequests", "get create", "Ask for a serving certificate"),
		right(group, "certificatesigningrequests/approval", "update", "Approve that request. Without this, a person does").optional(),
		right(group, "signers", "approve", "Approve it for this signer").named(signer).optional(),
	}
}

// Webhook are the rights for webhook.enabled.
func Webhook(node string) []Right {
	const group, resource = "admissionregistration.k8s.io", "mutatingwebhookconfigurations"
	return []Right{
		right(group, resource, "create", "Register the webhook"),
		right(group, resource, "get list watch update delete", "Keep it current, and owned by the node").named(marks.WebhookConfiguration(node)),
	}
}

// HostKind are the rights on the host for one kind of custom resource.
func HostKind(d *kinds.Definition) []Right {
	r := d.Resource
	all := []Right{
		right(r.Group, r.Plural, "get list watch patch delete", "Claim and follow jobs, and delete a lost one for `onLost: Delete`").of(d.Plugin),
		right(r.Group, r.Plural+"/status", "update", "Mirror their status").of(d.Plugin),
		right("apiextensions.k8s.io", "customresourcedefinitions", "list watch", "Notice when the kind's CRD arrives").named(r.String()).of(d.Plugin),
	}
	for _, owner := range d.PodOwners {
		all = append(all, right(owner.Group, owner.Plural, "get", "Notice pods that an operator on the host made for a forwarded job").of(d.Plugin))
	}
	return all
}
