package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Rules are all that a translation depends on besides the workload.
type Rules struct {
	Config *config.Config
	Owner  marks.Owner
	// Account is farnode's own service account on the remote, if it is one.
	Account types.NamespacedName
	// Former are the remote namespaces that still hold work which an earlier config sent there.
	Former []marks.NamespaceInUse
	// SealKey is empty where no copy is ever sent, as in farnode render.
	SealKey SealKey
	// HostAliases are the host Services that the workload may reach.
	HostAliases []HostAlias
	// HostAPI is the way to the host's API, for the workload's listed accounts.
	HostAPI HostAPI
	// OwnServices are those of the workload's host namespace, in a shared remote namespace.
	OwnServices []OwnService
	// JobLabels are the label keys by which the operators of the enabled kinds find a job's pods.
	JobLabels []string
	// Outline is what the remote has told of a job's runtime. Without it, the job gets the one that its definition expects.
	Outline *kinds.Outline
	// TwinName names the twin of a host PersistentVolumeClaim. It is nil without volumes.provision.
	TwinName func(hostNamespace, claim string) string
	// HasTwin reports whether any node has given a host claim a twin, and IsOwnClass whether a host StorageClass has farnode's provisioner.
	// They are nil without volumes.provision, and where the host is not read.
	HasTwin    func(hostNamespace, claim string) bool
	IsOwnClass func(class string) bool
	// Adapt runs the rewrites, overlays and plugins. It is nil if there are none.
	Adapt Adapt
	// Defaults is nil where no pod is translated.
	Defaults Defaults
	// DefaultTolerations returns those that the host has given a pod. If it is nil, they are Kubernetes' own.
	DefaultTolerations func(host *corev1.Pod) DefaultTolerations

	// excuses, if set, picks the reasons for a refusal that the translation is to pass over.
	excuses func(reason string) bool
	// accountsLeftAlone count as unlisted, whatever network.hostAPI says.
	accountsLeftAlone []string
}

// refuse returns nil for a reason that is excused.
func (r Rules) refuse(format string, args ...any) error {
	if r.excuses != nil && r.excuses(fmt.Sprintf(format, args...)) {
		return nil
	}
	return fault.Refuse(format, args...)
}

// Copy is a translated workload.
type Copy[T any] struct {
	Object T
	// Needs must be on the remote before Object starts.
	Needs []Need
	// Notes are changes that the user may not expect.
	Notes []string
	// UsesHostAPI says that some of its pods are led to the host's API, so that it must wait for HostAPI.Problem to pass.
	UsesHostAPI bool
	// Vacancies are those of a pod's copy. They must be filled before it is created.
	Vacancies Vacancies

	// declared are the needs of all that the host object names, whether Object uses it or not.
	declared []Need
}

// Need is a Secret or ConfigMap to copy.
type Need struct {
	marks.Reference
	// Required says that the workload cannot start without the object, or without one of RequiredKeys.
	Required     bool     `json:"required,omitempty"`
	RequiredKeys []string `json:"requiredKeys,omitempty"`
}

// References returns what a record keeps of needs.
func References(needs []Need) []marks.Reference {
	refs := make([]marks.Reference, len(needs))
	for i, need := range needs {
		refs[i] = need.Reference
	}
	return refs
}

// Namespace returns the remote namespace for a host namespace.
func (r Rules) Namespace(host string) string { return cmp.Or(r.Config.Remote.Namespace, host) }

// NamespaceOf returns the remote namespace of a host workload or a shadow: the one that it names, if this node can have
// sent it there, and else the one for new work.
func (r Rules) NamespaceOf(host metav1.Object) string {
	if len(r.Former) == 0 {
		return r.Namespace(host.GetNamespace())
	}
	named := cmp.Or(marks.RecordOf(host).RemoteNamespace(), host.GetAnnotations()[marks.RemoteNamespaceAnnotation])
	return r.NamespaceFor(host.GetNamespace(), named)
}

// NamespaceFor is NamespaceOf for a host namespace and the remote namespace that a record names.
func (r Rules) NamespaceFor(host, recorded string) string {
	if slices.ContainsFunc(r.Former, func(n marks.NamespaceInUse) bool { return n.Name == recorded && n.Takes(host) }) {
		return recorded
	}
	return r.Namespace(host)
}

// In returns the rules for work in a remote namespace that NamespaceOf has given. For a former one,
// they are those of a config that still leads there.
func (r Rules) In(remoteNamespace string) Rules {
	at := slices.IndexFunc(r.Former, func(n marks.NamespaceInUse) bool { return n.Name == remoteNamespace })
	if at < 0 {
		return r
	}
	r.Config = new(*r.Config)
	r.Config.Remote.Namespace, r.Config.Remote.Namespaces = "", nil
	if r.Former[at].Shared {
		r.Config.Remote.Namespace = remoteNamespace
	}
	return r
}

// hostKeyPrefixes start the labels and annotations that speak to the host alone.
var hostKeyPrefixes = []string{marks.Prefix, marks.KueuePrefix, "kubernetes.io/config."}

// snapshotPrefixes start the annotations in which a tool keeps the whole object, with all that a copy leaves out.
var snapshotPrefixes = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied",
	"kopf.zalando.org/last-handled-configuration",
}

func isHostKey(key string) bool {
	return hasAnyPrefix(key, hostKeyPrefixes) || hasAnyPrefix(key, snapshotPrefixes)
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// without returns a new map that lacks the keys which drop picks.
func without(entries map[string]string, drop func(key string) bool) map[string]string {
	kept := make(map[string]string, len(entries))
	maps.Copy(kept, entries)
	maps.DeleteFunc(kept, func(key, _ string) bool { return drop(key) })
	return kept
}

// eachContainer visits the init containers and the containers.
func eachContainer(spec *corev1.PodSpec, visit func(*corev1.Container)) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			visit(&list[i])
		}
	}
}

func containerNamed(spec *corev1.PodSpec, name string) (found corev1.Container) {
	eachContainer(spec, func(c *corev1.Container) {
		if c.Name == name {
			found = *c
		}
	})
	return found
}
