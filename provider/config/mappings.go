package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Mappings list the objects on the remote that workloads may use.
type Mappings struct {
	ServiceAccounts Map `json:"serviceAccounts,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	// DefaultServiceAccount is for accounts that no entry matches. If it is empty, they are refused.
	DefaultServiceAccount string `json:"defaultServiceAccount" needsValue:"true"`

	// Secrets and ConfigMaps that match are taken from the remote, and not copied.
	Secrets    Map `json:"secrets,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	ConfigMaps Map `json:"configMaps,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	// StorageClasses that do not match keep their names.
	StorageClasses Map `json:"storageClasses,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	// Schedulers that do not match stay on the host, and the remote's default scheduler places the pods.
	Schedulers Map `json:"schedulers,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	// Queues are those of a batch scheduler, such as Volcano. One that does not match is left out of a job's copy.
	Queues Map `json:"queues,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`

	// A workload that names one of these and matches no entry is refused, but for a claim with volumes.provision.
	Claims                 Map `json:"claims,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	PriorityClasses        Map `json:"priorityClasses,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	RuntimeClasses         Map `json:"runtimeClasses,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	ResourceClaims         Map `json:"resourceClaims,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	ResourceClaimTemplates Map `json:"resourceClaimTemplates,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	PodGroups              Map `json:"podGroups,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	// Networks are those of Multus, and must match too. One in another namespace is written as NAMESPACE/NAME.
	Networks Map `json:"networks,omitempty" patchMergeKey:"namespace,name" patchOrder:"first"`
	// Objects are those of other kinds that a custom resource names, such as a TrainingRuntime.
	Objects []ObjectMapping `json:"objects,omitempty" patchMergeKey:"kind,namespace,name" patchOrder:"first"`
}

// ObjectMapping is a Mapping for the objects of one kind.
type ObjectMapping struct {
	Kind string `json:"kind"`
	// Namespace and Name are patterns for the host's side. An empty Namespace matches any.
	Namespace string `json:"namespace,omitempty" needsValue:"true"`
	Name      string `json:"name"`
	// Remote is the name on the remote. Nil keeps the name.
	Remote *string `json:"remote,omitempty" needsValue:"true"`
}

func (o ObjectMapping) mapping() Mapping { return Mapping{o.Namespace, o.Name, o.Remote} }

// ObjectsOf returns the entries of Objects for a kind.
func (m *Mappings) ObjectsOf(kind string) (entries Map) {
	for _, entry := range m.Objects {
		if entry.Kind == kind {
			entries = append(entries, entry.mapping())
		}
	}
	return entries
}

func (m *Mappings) checkObjects() error {
	var all Map
	for i, entry := range m.Objects {
		if entry.Kind == "" {
			return fmt.Errorf("mappings.objects[%d] has no kind", i)
		}
		all = append(all, entry.mapping())
	}
	return all.check("objects", false)
}

// Map turns names on the host into names on the remote. The first entry that matches wins.
type Map []Mapping

// Mapping is one entry of a Map.
type Mapping struct {
	// Namespace and Name are patterns for the host's side. An empty Namespace matches any.
	Namespace string `json:"namespace,omitempty" needsValue:"true"`
	Name      string `json:"name"`
	// Remote is the name on the remote. Nil keeps the name. For a class, a scheduler or a network, an empty one means none.
	Remote *string `json:"remote,omitempty" needsValue:"true"`
}

// Lookup returns the remote's name for name, as a workload in the host's namespace uses it.
func (m Map) Lookup(namespace, name string) (remote string, found bool) {
	for _, entry := range m {
		inNamespace := entry.Namespace == "" || matches(entry.Namespace, namespace)
		if inNamespace && matches(entry.Name, name) {
			if entry.Remote == nil {
				return name, true
			}
			return *entry.Remote, true
		}
	}
	return "", false
}

// Patterns are names that may hold *, ? and [a-z].
type Patterns []string

// Match reports whether any pattern matches name.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool { return matches(pattern, name) })
}

func matches(pattern, name string) bool {
	ok, err := path.Match(pattern, name)
	return ok && err == nil
}

func (m *Mappings) check() error {
	// A class may map to none, but an object must map to one.
	const class, object = true, false
	var account error
	if m.DefaultServiceAccount != "" {
		account = checkValue("mappings.defaultServiceAccount", m.DefaultServiceAccount, validation.IsDNS1123Subdomain)
	}
	return cmp.Or(
		account,
		m.ServiceAccounts.check("serviceAccounts", object),
		m.Secrets.check("secrets", object),
		m.ConfigMaps.check("configMaps", object),
		m.Claims.check("claims", object),
		m.ResourceClaims.check("resourceClaims", object),
		m.ResourceClaimTemplates.check("resourceClaimTemplates", object),
		m.PodGroups.check("podGroups", object),
		m.StorageClasses.check("storageClasses", class),
		m.PriorityClasses.check("priorityClasses", class),
		m.RuntimeClasses.check("runtimeClasses", class),
		// These names may have a prefix and a slash, as a label's key does.
		m.Schedulers.checkBy(content.IsLabelKey, "schedulers", class),
		m.Queues.checkBy(content.IsLabelKey, "queues", class),
		m.Networks.checkBy(content.IsLabelKey, "networks", class),
		m.checkObjects(),
	)
}

func (m Map) check(field string, mayBeNone bool) error {
	return m.checkBy(validation.IsDNS1123Subdomain, field, mayBeNone)
}

func (m Map) checkBy(rule func(string) []string, field string, mayBeNone bool) error {
	var errs []error
	for i, entry := range m {
		where := fmt.Sprintf("mappings.%s[%d]", field, i)
		errs = append(errs, require(entry.Name != "", "%s has no name", where), checkPatterns(where, entry.Namespace, entry.Name))
		if entry.Remote == nil {
			continue
		}
		if *entry.Remote != "" || !mayBeNone {
			errs = append(errs, checkValue(where+".remote", *entry.Remote, rule))
		}
	}
	return cmp.Or(errs...)
}
