package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// kustomizeCommonPolicies writes the components that put one common set in the place of each node's own policies.
// The base cannot hold that set, since kustomize refuses an object that two of its overlays bring.
func kustomizeCommonPolicies(plan install.Plan) (files, error) {
	const dir, policyFile = "manifests/kustomize/common-policies/", "policies.yaml"
	const deletion = "{$patch: delete, apiVersion: admissionregistration.k8s.io/v1, kind: Any, metadata: {name: any}}"
	own := plan
	own.Sharing = install.OwnPolicies
	all := files{}
	for subdir, policiesOf := range map[string]func(install.Plan) []install.Object{
		"": install.Plan.BasePolicies, "inbound/": install.Plan.InboundPolicies, "volumes/": install.Plan.VolumePolicies,
	} {
		var names []string
		for _, object := range policiesOf(own) {
			names = append(names, strings.Replace(object.GetName(), placeholder, ".+", 1))
		}
		replaced := selector{
			Kind: "ValidatingAdmissionPolicy(Binding)?", Name: "(" + strings.Join(slices.Compact(names), "|") + ")", LabelSelector: marks.InstallLabel,
		}
		kustomization, componentErr := component{Resources: []string{policyFile}, Patches: []patch{{Target: replaced, Patch: deletion}}}.
			file("For the kustomization that lists the nodes. It puts these policies in the place of each node's own.")
		policies, policiesErr := yamlFile("", policiesOf(plan)...)
		if err := cmp.Or(componentErr, policiesErr); err != nil {
			return nil, err
		}
		all[dir+subdir+"kustomization.yaml"], all[dir+subdir+policyFile] = kustomization, policies
	}
	return all, nil
}
