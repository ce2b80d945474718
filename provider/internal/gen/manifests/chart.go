package main

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

const chartDir = "manifests/helm/farnode/"

// chart writes the templates that hold what admin/install and admin/rbac say. It makes the objects of a plan
// that has placeholders for values, and prints each placeholder as the Helm expression that it stands for.
func chart(plan install.Plan) (files, error) {
	builtin := plan.Definitions
	setPlaceholders(&plan)
	objects := plan.Host()
	deployment := ofKind(objects, "Deployment")
	err := unstructured.SetNestedField(deployment.Object, checksumPlaceholder,
		"spec", "template", "metadata", "annotations", marks.ChecksumAnnotation)
	if err != nil {
		return nil, err
	}

	helpers := newTemplate()
	helpers.define("farnode.name", func() { helpers.line(substitute(install.Name(nodePlaceholder))) })
	helpers.define("farnode.labels", func() { helpers.yaml(install.Labels(nodePlaceholder)) })
	helpers.define("farnode.builtinKinds", func() { helpers.yaml(chartKinds(builtin)) })
	helpers.define("farnode.flytePlugins", func() { helpers.line(strings.Join(config.FlytePlugins(), " ")) })
	helpers.define("farnode.restartKeys", func() { helpers.line(strings.Join(config.RestartKeys(), " ")) })
	helpers.define("farnode.rules", func() { writeRules(helpers, &plan.Config) })
	helpers.define("farnode.deployment", func() { helpers.yaml(deployment) })

	budget := newTemplate()
	budget.documents(ofKind(objects, "PodDisruptionBudget"))

	key := newTemplate()
	key.block("if and "+strings.Join(testsOf(rbac.HostAPI), " "), func() { key.documents(plan.HostAPISecret()) })

	policies := newTemplate()
	policies.define("farnode.policies", func() {
		policies.documents(plan.BasePolicies()...)
		policies.block(`range $resource := include "farnode.ownResources" $ | fromJsonArray`, func() { policies.documents(plan.KindPolicies()...) })
		policies.block("if and "+strings.Join(testsOf(rbac.Inbound), " "), func() { policies.documents(plan.InboundPolicies()...) })
		policies.block("if and "+strings.Join(testsOf(rbac.Provision), " "), func() { policies.documents(plan.VolumePolicies()...) })
	})

	return files{
		chartDir + "templates/_generated.tpl":        helpers.text.Bytes(),
		chartDir + "templates/disruptionbudget.yaml": budget.text.Bytes(),
		chartDir + "templates/hostapi.yaml":          key.text.Bytes(),
		chartDir + "templates/_policies.tpl":         policies.text.Bytes(),
	}, nil
}

func ofKind(objects []install.Object, kind string) install.Object {
	return objects[slices.IndexFunc(objects, func(o install.Object) bool { return o.GetKind() == kind })]
}

// chartKind has the same fields as a kind definition's file, so that the templates treat both alike.
type chartKind struct {
	Plugin    string           `json:"plugin"`
	Resource  kinds.Resource   `json:"resource"`
	PodOwners []kinds.Resource `json:"podOwners,omitempty"`
}

func chartKinds(definitions []*kinds.Definition) (all []chartKind) {
	for _, d := range definitions {
		all = append(all, chartKind{d.Plugin, d.Resource, d.PodOwners})
	}
	return all
}
