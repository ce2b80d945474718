package rbac

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Host returns all that farnode needs on the host. own is the namespace where it stores what is its own.
func Host(c *config.Config, own string, definitions []*kinds.Definition) (all []Rule) {
	for _, set := range HostRuleSets(c, own) {
		all = append(all, set.neededBy(c)...)
	}
	for _, account := range c.Network.HostAPI {
		all = append(all, HostAccount(account))
	}
	for _, d := range definitions {
		all = append(all, HostKind(c.NodeName, d)...)
	}
	return all
}

// HostRuleSets lists every rule on the host that is not a kind's or a listed account's, with the configs that need it.
// It must return them all whatever c says, since the chart is generated from one call: c only gives the names in the rules.
func HostRuleSets(c *config.Config, own string) []RuleSet {
	return []RuleSet{
		{Rules: baseRules(c.NodeName, c.Host.LeaseNamespace)},
		{
			Rules:  []Rule{rule("", "secrets", "get list watch", "Copy those that workloads name. Each is read and watched by its name")},
			OnlyIn: &NamespaceList{Key: "host.namespaces", When: Condition{Unset: []Key{"host.namespaceSelector"}}},
		},
		{
			Rules: certificateRules(cmp.Or(c.KubeletAPI.SignerName, DefaultSigner)),
			When:  Condition{Unset: []Key{"kubeletAPI.certFile", "kubeletAPI.selfSigned"}},
		},
		{
			Rules: webhookRules(c.NodeName),
			When:  Condition{Set: []Key{"webhook.enabled"}},
		},
		{
			Rules: []Rule{rule(discoveryv1.GroupName, "endpointslices", "list watch", "Find the pods of a listed Service that is headless")},
			When:  Condition{Set: []Key{"network.hostServices"}},
		},
		{
			Rules: []Rule{rule(discoveryv1.GroupName, "endpointslices", "get list watch create update delete", "Lead Services to forwarded pods")},
			When:  Inbound,
		},
		{Rules: networkPolicyRules(), When: Condition{Unset: []Key{"networkPolicies.ignore"}}},
		{
			Rules: []Rule{rule(networkingv1.GroupName, "networkpolicies", "list watch", "Let inbound open nothing that one of them closes")},
			When:  Condition{Set: []Key{"network.inbound", "networkPolicies.ignore"}},
		},
		{Rules: HostQuotaRules(), When: Condition{Set: []Key{"host.enforceQuota"}}},
		{Rules: hostVolumeRules(), When: Provision},
		// Every config gets this one, so that a reload can turn the export on, and so that kustomize has a Role to add to.
		{Rules: []Rule{LogPositions(c.NodeName).in(own)}},
		exportSecretRules("logs.export.headersSecret", c, own, "Send its keys as headers with the exported logs"),
		exportSecretRules("logs.export.tlsSecret", c, own, "Trust the receiver of the exported logs, and show it a certificate"),
		{Rules: []Rule{hostAPIKeyRule(c.NodeName).in(own), apiServerEndpointsRule()}, When: HostAPI},
	}
}

// Inbound holds for the configs that let farnode write EndpointSlices.
var Inbound = Condition{Set: []Key{"network.inbound"}}

// DefaultSigner signs the serving certificate unless the config names another.
const DefaultSigner = certificatesv1.KubeletServingSignerName

func baseRules(node, leaseNamespace string) []Rule {
	const leases = "coordination.k8s.io"
	return []Rule{
		rule("", "nodes", "create", "Register the node"),
		rule("", "nodes", "get watch update", "Keep the node and its taints").named(node),
		rule("", "nodes/status", "patch", "Report conditions and capacity").named(node),
		rule("", "nodes", "list", "Tell whether a real node has the labels that a pod selects"),
		rule("", "nodes", "watch", "Follow drains for budgets, and the room of a pool's members. Without this, the first to claim wins").optional(),
		rule(leases, "leases", "create", "Start the node's heartbeat").in(corev1.NamespaceNodeLease),
		rule(leases, "leases", "get update", "Renew the heartbeat").named(node).in(corev1.NamespaceNodeLease),
		rule(leases, "leases", "create", "Start the election of a leader").in(leaseNamespace),
		rule(leases, "leases", "get update", "Hold the lead").named(marks.LeaderLease(node)).in(leaseNamespace),
		rule("", "pods", "get list watch", "Find the pods that ask for the node, and follow those on it"),
		rule("", "pods/binding", "create", "Bind them to the node"),
		rule("", "pods", "patch delete", "Record each copy, and finish a deletion as a kubelet does"),
		rule("", "pods/status", "update", "Mirror status"),
		rule("", "pods", "create", "Make shadows, quota pods, and dry runs that show what the host's webhooks add"),
		rule("apps", "daemonsets", "get", "Keep `kubectl logs` and `exec` on a DaemonSet from picking its placeholder").optional(),
		rule("scheduling.k8s.io", "priorityclasses", "list watch", "Order the custom resources that wait").optional(),
		rule("", "events", "get create update patch", "Say why something waits, and mirror the remote's events"),
		rule("", "configmaps", "get list watch", "Copy those that workloads name, and read the client CA in `kube-system`"),
		rule("", "services", "get list watch", "Copy those that select forwarded pods"),
		rule(policyv1.GroupName, "poddisruptionbudgets", "list watch", "Have those that cover forwarded pods hold on the remote").optional(),
		rule("", "serviceaccounts", "get", "Find the pull secrets of a custom resource's pods, and tell whether a token in a Secret is the host's"),
		rule("", "namespaces", "get", "Learn the host's identity from `kube-system` and `kube-public`, and match namespace selectors"),
		rule("authentication.k8s.io", "tokenreviews", "create", "Authenticate callers of the kubelet API"),
		rule("authorization.k8s.io", "subjectaccessreviews", "create", "Authorize them"),
		rule(admissionv1.GroupName, policies, "list watch", "Notice when its own are missing or out of date").optional(),
		rule(rbacv1.GroupName, "clusterroles", "get", "Make it the owner of the policies and the webhook, so that they go with it").
			named(marks.HostRole(node)).optional(),
	}
}

const policies = "validatingadmissionpolicies validatingadmissionpolicybindings"

// keepPolicy can limit create to a name, because farnode creates its policies by server-side apply.
func keepPolicy(name, why string) Rule {
	return rule(admissionv1.GroupName, policies, "create patch delete", why).named(name)
}

// HostRemoval returns the rule that lets farnode delete a policy that is left of a plugin which is off.
func HostRemoval(policy string) Rule {
	return rule(admissionv1.GroupName, policies, "delete", "Remove a policy of a plugin that is turned off").named(policy).optional()
}

func certificateRules(signer string) []Rule {
	const group = certificatesv1.GroupName
	return []Rule{
		rule(group, "certificatesigningrequests", "get create", "Ask for a serving certificate"),
		rule(group, "certificatesigningrequests/approval", "update", "Approve that request. Without this, a person does").optional(),
		rule(group, "signers", "approve", "Approve it for this signer").named(signer).optional(),
	}
}

func webhookRules(node string) []Rule {
	const group, resource = "admissionregistration.k8s.io", "mutatingwebhookconfigurations"
	return []Rule{
		rule(group, resource, "create", "Register the webhook"),
		rule(group, resource, "get list watch update delete", "Keep it current").
			named(marks.WebhookConfiguration(node)),
	}
}

// HostQuotaRules are those without which custom resources escape the host's quotas, and go on as they did before.
func HostQuotaRules() []Rule {
	return []Rule{rule("", "resourcequotas limitranges", "list watch", "Have the host's quotas bind custom resources").optional()}
}

func networkPolicyRules() []Rule {
	return []Rule{
		rule(networkingv1.GroupName, "networkpolicies", "list watch", "Give each a twin on the remote, and open nothing that it closes"),
		rule("", "namespaces", "list watch", "Follow the labels by which a NetworkPolicy selects namespaces"),
	}
}

// HostKind returns the rules on the host for one kind of custom resource.
func HostKind(node string, d *kinds.Definition) []Rule {
	r := d.Resource
	all := []Rule{
		rule(r.Group, r.Plural, "get list watch patch delete", "Claim and follow jobs, and delete one after its TTL or for `onLost: Delete`"),
		rule(r.Group, r.Plural+"/status", "update", "Mirror their status"),
		rule("apiextensions.k8s.io", "customresourcedefinitions", "list watch", "Notice when the kind's CRD arrives").named(r.String()),
		keepPolicy(marks.StatusPolicy(node, r.String()), "Keep the host's operator from writing the status of the node's jobs, and guard their deletion"),
		keepPolicy(marks.ChildrenPolicy(node, r.String()), "Keep it from creating anything for them"),
	}
	for _, owner := range d.PodOwners {
		all = append(all, HostPodOwner(owner))
	}
	for i := range all {
		all[i] = all[i].forPlugin(d.Plugin)
	}
	return all
}

// HostPodOwner returns the rule on the host for a kind that stands between a job and its pods.
func HostPodOwner(owner kinds.Resource) Rule {
	return rule(owner.Group, owner.Plural, "get", "Notice pods that an operator on the host made for a forwarded job")
}
