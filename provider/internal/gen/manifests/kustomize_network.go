package main

import (
	"cmp"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
)

// kustomizeNetwork writes a component for each key of the network that needs more than the base has.
func kustomizeNetwork(plan install.Plan) (files, error) {
	const policyFile = "policy.yaml"
	outboundRules, err := addedRules(plan, "", func(c *config.Config) { c.Network.HostServices = []config.HostService{{}} })
	if err != nil {
		return nil, err
	}
	inboundRules, err := addedRules(plan, "", func(c *config.Config) { c.Network.Inbound = true })
	if err != nil {
		return nil, err
	}
	plan.Sharing = install.OwnPolicies
	policies := plan.InboundPolicies()
	outbound, outboundErr := component{Patches: outboundRules}.file("What a config with network.hostServices needs.")
	inbound, inboundErr := component{Patches: inboundRules, Resources: []string{policyFile}, Replacements: renames(policies)}.
		file("What a config with network.inbound needs.")
	policy, err := yamlFile("", policies...)
	return files{
		"manifests/kustomize/host-services/kustomization.yaml": outbound,
		"manifests/kustomize/inbound/kustomization.yaml":       inbound,
		"manifests/kustomize/inbound/" + policyFile:            policy,
	}, cmp.Or(outboundErr, inboundErr, err)
}

// addedRules returns the patch that gives the base's Role in a namespace, or its ClusterRole, what a setting needs.
func addedRules(plan install.Plan, namespace string, set func(*config.Config)) ([]patch, error) {
	type operation struct {
		Op    string            `json:"op"`
		Path  string            `json:"path"`
		Value rbacv1.PolicyRule `json:"value"`
	}
	base := rulesIn(plan, namespace)
	set(&plan.Config)
	var operations []operation
	for _, rule := range rulesIn(plan, namespace) {
		if !slices.ContainsFunc(base, func(other rbacv1.PolicyRule) bool { return reflect.DeepEqual(other, rule) }) {
			operations = append(operations, operation{"add", "/rules/-", rule})
		}
	}
	text, err := yaml.Marshal(operations)
	return []patch{{Target: roleIn(namespace), Patch: string(text)}}, err
}

func rulesIn(plan install.Plan, namespace string) []rbacv1.PolicyRule {
	return rbac.PolicyRules(rbac.Host(&plan.Config, plan.Namespace, nil), namespace)
}

// roleIn has no name, so that a component works both before and after the one that names the objects.
func roleIn(namespace string) selector {
	if namespace == "" {
		return selector{Kind: "ClusterRole"}
	}
	return selector{Kind: "Role", Namespace: namespace}
}
