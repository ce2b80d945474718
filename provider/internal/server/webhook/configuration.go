package webhook

import (
	"cmp"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	configurationResource = "mutatingwebhookconfigurations"
	// hookTimeout is how long a creation waits for a replica that hangs.
	hookTimeout = 3 * time.Second
)

// An entry is named HOOK.REPLICA.farnode.dev.
type entry = registrationv1.MutatingWebhook

// replica is one process's part of the MutatingWebhookConfiguration.
type replica struct {
	installation cluster.Installation
	// address is the host and port at which it serves.
	address string
}

// id stays the same across a restart, so the new process replaces the entries of the old.
func (r replica) id() string { return marks.Digest(8, r.address) }

// entries spells out the server's defaults, so that they equal what is stored.
func (r replica) entries(hooks []hook, caBundle []byte) (entries []entry) {
	node := r.installation.Node
	installed := r.installation.MayCEL("delete", configurationResource, marks.WebhookConfiguration(node))
	for _, h := range hooks {
		due := h.Condition + " && " + installed
		if h.resource != podResource {
			// Under a role that predates the kind, farnode takes no such job, and managedBy would keep the host's operator from it too.
			due += " && " + r.installation.MayWatchCEL(h.resource)
		}
		entries = append(entries, entry{
			Name:                    h.name + "." + r.id() + ".farnode.dev",
			ClientConfig:            registrationv1.WebhookClientConfig{URL: new(r.url(h)), CABundle: caBundle},
			Rules:                   h.rules(),
			NamespaceSelector:       withoutKubeSystem(h.Namespaces),
			ObjectSelector:          cmp.Or(h.Objects, &metav1.LabelSelector{}),
			MatchConditions:         []registrationv1.MatchCondition{{Name: "due", Expression: due}},
			MatchPolicy:             new(registrationv1.Equivalent),
			SideEffects:             new(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(hookTimeout / time.Second)),
			AdmissionReviewVersions: []string{"v1"},
			ReinvocationPolicy:      new(registrationv1.IfNeededReinvocationPolicy),
		})
	}
	return entries
}

func (r replica) url(h hook) string {
	if h.name == graceHookName {
		return "https://" + r.address + gracePath
	}
	// The host shows the URL to the user whose pod it refuses, and lets farnode add no other words.
	return "https://" + r.address + "/routed-to/" + r.installation.Node + "/retry-when-its-farnode-is-up"
}

// among puts the replica's entries in the place of its earlier ones, or else last.
func (r replica) among(stored, own []entry) []entry {
	all := slices.DeleteFunc(slices.Clone(stored), func(e entry) bool { return replicaOf(e) == "" })
	at := slices.IndexFunc(all, r.owns)
	if at < 0 {
		at = len(all)
	}
	return failingClosedLast(slices.Insert(slices.DeleteFunc(all, r.owns), at, own...))
}

// without returns what is to stay once the replica has stopped. The last replica leaves its entries for routed pods, which then refuse.
func (r replica) without(stored []entry) []entry {
	if others := r.among(stored, nil); len(others) > 0 {
		return others
	}
	return slices.DeleteFunc(slices.Clone(stored), func(e entry) bool { return !routesPods(e) })
}

func (r replica) owns(e entry) bool { return replicaOf(e) == r.id() }

// replicaOf returns "" for an entry that no replica keeps.
func replicaOf(e entry) string {
	if parts := strings.Split(e.Name, "."); len(parts) == 4 {
		return parts[1]
	}
	return ""
}

func routesPods(e entry) bool {
	isForPods := len(e.Rules) > 0 && slices.Contains(e.Rules[0].Resources, podResource.Resource)
	return isForPods && !strings.HasPrefix(e.Name, graceHookName+".")
}

// failingClosedLast has a routed pod refused only when every replica has been tried. A job is never refused,
// since the admission policies keep the host's operator from one that lacks managedBy.
func failingClosedLast(entries []entry) []entry {
	var last string
	for _, e := range entries {
		if routesPods(e) {
			last = replicaOf(e)
		}
	}
	for i, e := range entries {
		entries[i].FailurePolicy = new(registrationv1.Ignore)
		if routesPods(e) && replicaOf(e) == last {
			entries[i].FailurePolicy = new(registrationv1.Fail)
		}
	}
	return entries
}

func (h hook) rules() []registrationv1.RuleWithOperations {
	return []registrationv1.RuleWithOperations{{
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Rule: registrationv1.Rule{
			APIGroups:   []string{h.resource.Group},
			APIVersions: []string{h.resource.Version},
			Resources:   []string{h.resource.Resource},
			Scope:       new(registrationv1.NamespacedScope),
		},
	}}
}

func withoutKubeSystem(namespaces *metav1.LabelSelector) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{}
	if namespaces != nil {
		selector = namespaces.DeepCopy()
	}
	selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key:      corev1.LabelMetadataName,
		Operator: metav1.LabelSelectorOpNotIn,
		Values:   []string{metav1.NamespaceSystem},
	})
	return selector
}
