// Package rbac derives what farnode may do on each cluster from its config, and says why.
// join, doctor, the chart, the kustomize base and the docs all take their RBAC from here:
// add a rule to host.go or remote.go, and run make generate.
package rbac

import (
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Rule is one RBAC rule, with where and why farnode needs it. It has one API group.
type Rule struct {
	rbacv1.PolicyRule
	// Namespace is where it is needed. Empty means everywhere.
	Namespace string
	// Why is what farnode does with it.
	Why string
	// Optional says that pods still run without it.
	Optional bool
	// Plugin is set if only a plugin needs it.
	Plugin string
}

// rule takes resources and verbs as words between spaces.
func rule(group, resources, verbs, why string) Rule {
	policy := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
	return Rule{PolicyRule: policy, Why: why}
}

func (r Rule) named(names ...string) Rule {
	r.ResourceNames = names
	return r
}

func (r Rule) in(namespace string) Rule {
	r.Namespace = namespace
	return r
}

func (r Rule) optional() Rule {
	r.Optional = true
	return r
}

func (r Rule) forPlugin(name string) Rule {
	r.Plugin = name
	return r.optional()
}

func (r Rule) withVerbs(verbs []string) Rule {
	r.Verbs = verbs
	return r
}

// inEach returns the rules once for each namespace.
func inEach(namespaces []string, rules []Rule) (all []Rule) {
	for _, namespace := range namespaces {
		for _, r := range rules {
			all = append(all, r.in(namespace))
		}
	}
	return all
}

// Namespaces returns those that the rules are needed in, sorted. An empty one stands for all.
func Namespaces(rules []Rule) (namespaces []string) {
	for _, r := range rules {
		namespaces = append(namespaces, r.Namespace)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// Plugins returns the names of those that one of the rules is for, sorted.
func Plugins(rules []Rule) (names []string) {
	for _, r := range rules {
		if r.Plugin != "" {
			names = append(names, r.Plugin)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// PolicyRules returns what the role in one of Namespaces holds, each rule once.
func PolicyRules(rules []Rule, namespace string) (role []rbacv1.PolicyRule) {
	for _, r := range rules {
		repeated := slices.ContainsFunc(role, func(other rbacv1.PolicyRule) bool { return reflect.DeepEqual(other, r.PolicyRule) })
		if r.Namespace == namespace && !repeated {
			role = append(role, r.PolicyRule)
		}
	}
	return role
}

// String is like "get, list rayjobs.ray.io".
func (r Rule) String() string {
	var resources []string
	for _, resource := range r.Resources {
		name, subresource, _ := strings.Cut(resource, "/")
		if group := r.APIGroups[0]; group != "" {
			name += "." + group
		}
		if subresource != "" {
			name += "/" + subresource
		}
		resources = append(resources, name)
	}
	return strings.Join(r.Verbs, ", ") + " " + strings.Join(resources, ", ")
}
