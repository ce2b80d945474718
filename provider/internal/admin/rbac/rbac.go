// Package rbac derives what farnode may do on each cluster from its config, and says why.
// join, doctor, the chart, the kustomize base and the docs all take their RBAC from here.
package rbac

import (
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Right is one RBAC rule. It has one API group.
type Right struct {
	rbacv1.PolicyRule
	// Namespace is where it is needed. Empty means everywhere.
	Namespace string
	// Why is what farnode does with it.
	Why string
	// Optional says that only that stops without it, and pods still run.
	Optional bool
	// Plugin is set if only a plugin needs it.
	Plugin string
}

func right(group, resources, verbs, why string) Right {
	return Right{PolicyRule: rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}, Why: why}
}

func (r Right) named(names ...string) Right { r.ResourceNames = names; return r }

func (r Right) in(namespace string) Right { r.Namespace = namespace; return r }

func (r Right) optional() Right { r.Optional = true; return r }

func (r Right) of(plugin string) Right { r.Plugin = plugin; return r.optional() }

// Namespaces returns those that the rights are needed in, sorted. An empty one stands for all.
func Namespaces(all []Right) (namespaces []string) {
	for _, r := range all {
		namespaces = append(namespaces, r.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Rules returns the rules for one of Namespaces, each once.
func Rules(all []Right, namespace string) (rules []rbacv1.PolicyRule) {
	for _, r := range all {
		if r.Namespace == namespace && !slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool { return reflect.DeepEqual(rule, r.PolicyRule) }) {
			rules = append(rules, r.PolicyRule)
		}
	}
	return rules
}

// String is like "get, list rayjobs.ray.io".
func (r Right) String() string {
	var resources []string
	for _, resource := range r.Resources {
		name, sub, _ := strings.Cut(resource, "/")
		resources = append(resources, strings.TrimSuffix(strings.TrimSuffix(name+"."+r.APIGroups[0], ".")+"/"+sub, "/"))
	}
	return strings.Join(r.Verbs, ", ") + " " + strings.Join(resources, ", ")
}
