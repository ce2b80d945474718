package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
)

const chartDir = "manifests/helm/farnode/"

type placedRule struct {
	Namespace string            `json:"namespace"`
	Rule      rbacv1.PolicyRule `json:"rule"`
}

func placed(all ...rbac.Right) (rules []placedRule) {
	for _, r := range all {
		rules = append(rules, placedRule{r.Namespace, r.PolicyRule})
	}
	return rules
}

// chartKind has the same fields as a kind definition's file, so that the templates treat both alike.
type chartKind struct {
	Plugin    string           `json:"plugin"`
	Resource  kinds.Resource   `json:"resource"`
	PodOwners []kinds.Resource `json:"podOwners,omitempty"`
}

// chartData is what the templates choose from. They fill in the words between at signs.
type chartData struct {
	Notice       string            `json:"notice"`
	Always       []placedRule      `json:"always"`
	Secrets      rbacv1.PolicyRule `json:"secrets"`
	Certificates []placedRule      `json:"certificates"`
	Webhook      []placedRule      `json:"webhook"`
	Kind         []placedRule      `json:"kind"`
	Owner        []placedRule      `json:"owner"`
	Kinds        []chartKind       `json:"kinds"`
	Policies     []install.Object  `json:"policies"`
}

func chart(plan install.Plan) (files, error) {
	const node = "@NODE@"
	resource := kinds.Resource{Group: "@GROUP@", Plural: "@PLURAL@"}
	forKind := placed(rbac.HostKind(&kinds.Definition{Resource: resource, PodOwners: []kinds.Resource{resource}})...)
	data := chartData{
		Notice: notice[2 : len(notice)-1],
		Always: placed(rbac.Always(node, "@LEASES@")...), Secrets: rbac.Secrets().PolicyRule,
		Certificates: placed(rbac.Certificates("@SIGNER@")...), Webhook: placed(rbac.Webhook(node)...),
		Kind: forKind[:len(forKind)-1], Owner: forKind[len(forKind)-1:],
	}
	for _, d := range plan.Definitions {
		data.Kinds = append(data.Kinds, chartKind{d.Plugin, d.Resource, d.PodOwners})
	}
	plan.Namespace, plan.Config.NodeName, plan.Definitions = "@NAMESPACE@", node, nil
	data.Policies = plan.Policies()
	generated, err := indented(data)
	if err != nil {
		return nil, err
	}
	schema, err := valuesSchema()
	return files{chartDir + "generated.json": generated, chartDir + "values.schema.json": schema}, err
}

// valuesSchema puts the config's own schema under the value config, less the keys that the chart sets.
func valuesSchema() ([]byte, error) {
	var values, config map[string]json.RawMessage
	var valueKeys, configKeys map[string]json.RawMessage
	for file, into := range map[string]*map[string]json.RawMessage{
		"values.base.json": &values, filepath.Join(root, "manifests/schema/config.schema.json"): &config,
	} {
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, into)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := errors.Join(json.Unmarshal(values["properties"], &valueKeys), json.Unmarshal(config["properties"], &configKeys)); err != nil {
		return nil, err
	}
	delete(config, "$schema")
	delete(config, "required")
	delete(configKeys, "nodeName")
	// Maps of valid JSON always encode.
	config["properties"], _ = json.Marshal(configKeys)
	valueKeys["config"], _ = json.Marshal(config)
	values["properties"], _ = json.Marshal(valueKeys)
	return indented(values)
}

func indented[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}
