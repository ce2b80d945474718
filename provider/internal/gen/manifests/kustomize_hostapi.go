package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
)

// kustomizeHostAPI writes the component for network.hostAPI. The accounts' Roles are the overlay's, since only it knows them.
func kustomizeHostAPI(plan install.Plan) (files, error) {
	const dir, objectsFile = "manifests/kustomize/host-api/", "objects.yaml"
	account := config.HostAccount{Namespace: "elsewhere", ServiceAccount: "any"}
	listing := plan
	listing.Config.Network.HostAPI = []config.HostAccount{account}
	base := plan.Host()
	added := slices.DeleteFunc(listing.Host(), func(o install.Object) bool {
		isInBase := slices.ContainsFunc(base, func(other install.Object) bool { return other.String() == o.String() })
		return isInBase || o.GetNamespace() == account.Namespace
	})
	rules, rulesErr := addedRules(plan, plan.Namespace, func(c *config.Config) { *c = listing.Config })
	replacements := renames(added)
	// The one rule that the patch adds names the Secret too.
	replacements[0].Targets = append(replacements[0].Targets, target{
		Select:     roleIn(plan.Namespace),
		FieldPaths: []string{fmt.Sprintf("rules.%d.resourceNames.0", len(rulesIn(plan, plan.Namespace)))},
		Options:    partOf(plan.HostAPISecret().GetName()),
	})
	kustomization, componentErr := component{Patches: rules, Resources: []string{objectsFile}, Replacements: replacements}.
		file("What a config with network.hostAPI needs, but for the Roles in its accounts' namespaces: see example/west/accounts.yaml.")
	objects, err := yamlFile("", added...)
	return files{dir + "kustomization.yaml": kustomization, dir + objectsFile: objects}, cmp.Or(rulesErr, componentErr, err)
}
