package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const defaultAccount = "default"

// renamer turns the names in one workload into the remote's.
//
// The name of a copied Secret depends on all the keys that the workload uses, so a workload is
// visited twice: first to gather them, then to write. See Rules.rename.
type renamer struct {
	rules     Rules
	namespace string
	writing   bool
	// found, if set, is told of each Secret and ConfigMap, which is then neither gathered nor renamed. See Rules.finder.
	found func(mention)

	uses  []*use
	notes []string
	err   error
}

// use is what has been gathered about one Secret or ConfigMap. whole says that some field reads all of its keys.
type use struct {
	Need
	whole bool
}

func (u *use) add(m mention) {
	u.whole = u.whole || len(m.keys) == 0
	u.Keys = append(u.Keys, m.keys...)
	if m.optional {
		return
	}
	u.Required = true
	if !m.keysOptional {
		u.RequiredKeys = append(u.RequiredKeys, m.keys...)
	}
}

// rename runs visit to gather and, if nothing is refused, again to write.
func (r Rules) rename(hostNamespace string, visit func(*renamer)) (needs []Need, notes []string, err error) {
	n := &renamer{rules: r, namespace: hostNamespace}
	visit(n)
	if n.err != nil {
		return nil, nil, n.err
	}
	for _, u := range n.uses {
		if u.whole {
			u.Keys = nil
		}
		u.Keys, u.RequiredKeys = sorted(u.Keys), sorted(u.RequiredKeys)
		needs = append(needs, u.Need)
	}
	n.writing = true
	visit(n)
	return needs, sorted(n.notes), n.err
}

func sorted(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}

func (n *renamer) refuse(format string, args ...any) {
	if n.err == nil {
		n.err = n.rules.refuse(format, args...)
	}
}

func (n *renamer) set(name *string, remote string) {
	if n.writing {
		*name = remote
	}
}

func (n *renamer) node() string { return n.rules.Config.NodeName }

// copied handles the name of a Secret or ConfigMap. No keys means all.
func (n *renamer) copied(kind marks.ReferenceKind, name *string, optional *bool, keys ...string) {
	if *name == "" {
		return
	}
	m := mention{kind: kind, name: name, optional: ptr.Deref(optional, false), keys: keys}
	if n.found != nil {
		n.found(m)
		return
	}
	onRemote := n.rules.Config.Mappings.Secrets
	if kind == marks.ConfigMap {
		onRemote = n.rules.Config.Mappings.ConfigMaps
	}
	if remote, found := onRemote.Lookup(n.namespace, *name); found {
		if marks.IsGenerated(remote) {
			n.refuse("%s %q is a copy that farnode made for another workload", kind, remote)
		}
		n.set(name, remote)
		return
	}
	u := n.useOf(kind, *name)
	if n.writing {
		*name = n.rules.Owner.ReferenceName(n.namespace, u.Reference)
		return
	}
	u.add(m)
}

// PullKeys are all that a kubelet reads of an image pull secret, sorted.
var PullKeys = []string{corev1.DockerConfigKey, corev1.DockerConfigJsonKey}

// pullSecret declares the whole Secret, as does a volume with no items. usedNeeds then narrows it.
func (n *renamer) pullSecret(name *string) {
	var keys []string
	if n.found != nil {
		keys = PullKeys
	}
	n.copied(marks.Secret, name, new(true), keys...)
}

func (n *renamer) useOf(kind marks.ReferenceKind, name string) *use {
	for _, u := range n.uses {
		if u.Kind == kind && u.Name == name {
			return u
		}
	}
	u := &use{Need: Need{Reference: marks.Reference{Kind: kind, Name: name}}}
	n.uses = append(n.uses, u)
	return u
}

// named handles the name of any target. keys apply to Secrets and ConfigMaps.
func (n *renamer) named(to kinds.Target, name *string, keys ...string) {
	if *name == "" {
		return
	}
	m := n.rules.Config.Mappings
	switch to {
	case kinds.Secret:
		n.copied(marks.Secret, name, nil, keys...)
	case kinds.PullSecret:
		n.pullSecret(name)
	case kinds.ConfigMap:
		n.copied(marks.ConfigMap, name, nil, keys...)
	case kinds.ServiceAccount:
		n.set(name, n.account(*name))
	case kinds.PersistentVolumeClaim:
		n.claim(name)
	case kinds.PriorityClass:
		n.mapped(to, "priorityClasses", m.PriorityClasses, name)
	case kinds.RuntimeClass:
		n.mapped(to, "runtimeClasses", m.RuntimeClasses, name)
	case kinds.ResourceClaim:
		n.mapped(to, "resourceClaims", m.ResourceClaims, name)
	case kinds.ResourceClaimTemplate:
		n.mapped(to, "resourceClaimTemplates", m.ResourceClaimTemplates, name)
	case kinds.SchedulingGroup:
		n.mapped(to, "podGroups", m.PodGroups, name)
	case kinds.Scheduler:
		n.set(name, n.scheduler(*name))
	case kinds.Queue:
		n.set(name, n.queue(*name))
	case kinds.NodeLabel:
		n.nodeLabel(*name)
	case kinds.StorageClass:
		n.storageClass(name)
	}
}

// optional does what named does for a pointer field, and unsets the field if the name is mapped to none.
func (n *renamer) optional(to kinds.Target, name **string) {
	if *name == nil || **name == "" {
		return
	}
	n.named(to, *name)
	if **name == "" {
		*name = nil
	}
}

// mapped handles a name that the config must map, under mappings.<field>.
func (n *renamer) mapped(to kinds.Target, field string, m config.Map, name *string) {
	remote, found := m.Lookup(n.namespace, *name)
	if !found {
		n.refuse("%s %q is not mapped to remote %q for namespace %q; add it to mappings.%s in farnode's config",
			to, *name, n.node(), n.namespace, field)
		return
	}
	n.set(name, remote)
}

// account returns the remote's service account for one of the host.
func (n *renamer) account(host string) string {
	m := n.rules.Config.Mappings
	remote, found := m.ServiceAccounts.Lookup(n.namespace, host)
	remote = cmp.Or(remote, m.DefaultServiceAccount)
	if remote == "" {
		n.mapped(kinds.ServiceAccount, "serviceAccounts", nil, &host)
	}
	if !found && host != defaultAccount {
		n.notes = append(n.notes, fmt.Sprintf("service account %q is not in mappings.serviceAccounts, so the workload runs as %q", host, remote))
	}
	if n.isOwnAccount(remote) {
		n.refuse("service account %q leads to %q, which is farnode's own account on remote %q; map it to another", host, remote, n.node())
	}
	return remote
}

// scheduler returns the remote's scheduler for a name, or none for its default one. No scheduler would take a pod with a name
// that the remote lacks, and nothing would say so.
func (n *renamer) scheduler(host string) string {
	if host == corev1.DefaultSchedulerName {
		return host
	}
	remote, found := n.rules.Config.Mappings.Schedulers.Lookup(n.namespace, host)
	// GKE gives every pod such a name, so no user expects it to arrive.
	if !found && !strings.HasPrefix(host, "gke.io/") {
		n.notes = append(n.notes, fmt.Sprintf("scheduler %q is not in mappings.schedulers, "+
			"so the remote's default scheduler places each pod by itself", host))
	}
	return remote
}

func (n *renamer) isOwnAccount(remote string) bool {
	return n.rules.Account == types.NamespacedName{Namespace: n.rules.Namespace(n.namespace), Name: remote}
}
