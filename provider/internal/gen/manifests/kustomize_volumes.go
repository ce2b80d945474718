package main

import (
	"cmp"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
)

// kustomizeVolumes writes the component for volumes.provision.
func kustomizeVolumes(plan install.Plan) (files, error) {
	const dir, policyFile = "manifests/kustomize/volumes/", "policy.yaml"
	rules, rulesErr := addedRules(plan, "", func(c *config.Config) { c.Volumes.Provision = true })
	plan.Sharing = install.OwnPolicies
	policies := plan.VolumePolicies()
	kustomization, componentErr := component{Patches: rules, Resources: []string{policyFile}, Replacements: renames(policies)}.
		file("What a config with volumes.provision needs.")
	policy, err := yamlFile("", policies...)
	return files{dir + "kustomization.yaml": kustomization, dir + policyFile: policy}, cmp.Or(rulesErr, componentErr, err)
}
