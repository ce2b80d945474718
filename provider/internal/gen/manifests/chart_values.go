package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// chartValues writes the values' schema, and puts join's defaults into a values.yaml that is otherwise written by hand.
func chartValues(plan install.Plan) (files, error) {
	const name = chartDir + "values.yaml"
	values, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		return nil, err
	}
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(ofKind(plan.Host(), "Deployment").Object, &deployment); err != nil {
		return nil, err
	}
	for key, value := range map[string]any{
		"replicas":          plan.Replicas,
		"logFormat":         plan.LogFormat,
		"admissionPolicies": plan.AdmissionPolicies,
		"resources":         deployment.Spec.Template.Spec.Containers[0].Resources,
	} {
		text, err := yaml.Marshal(map[string]any{key: value})
		if err != nil {
			return nil, err
		}
		keyAndItsLines := regexp.MustCompile(`(?m)^` + key + `:.*\n(?: .*\n)*`)
		values = keyAndItsLines.ReplaceAllLiteral(values, text)
	}
	schema, err := valuesSchema()
	return files{name: values, chartDir + "values.schema.json": schema}, err
}

// jsonObject keeps the order of the keys within each of its values.
type jsonObject map[string]json.RawMessage

// valuesSchema puts the config's own schema under the value config, less the keys that the chart sets.
func valuesSchema() ([]byte, error) {
	values, valueKeys, err := readSchema("values.base.json")
	if err != nil {
		return nil, err
	}
	configSchema, configKeys, err := readSchema(filepath.Join(root, "manifests/schema/config.schema.json"))
	if err != nil {
		return nil, err
	}
	delete(configSchema, "$schema")
	delete(configSchema, "required")
	delete(configKeys, "nodeName")
	// Maps of valid JSON always encode.
	configSchema["properties"], _ = json.Marshal(configKeys)
	valueKeys["config"], _ = json.Marshal(configSchema)
	values["properties"], _ = json.Marshal(valueKeys)

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(values)
	return out.Bytes(), err
}

func readSchema(file string) (schema, properties jsonObject, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &schema)
	}
	if err == nil {
		err = json.Unmarshal(schema["properties"], &properties)
	}
	return schema, properties, err
}
