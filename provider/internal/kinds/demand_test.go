package kinds

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFaultyDemandIsRejectedWithItsField(t *testing.T) {
	for demand, want := range map[string]string{
		`{count: "group."}`:                           "pods[0].demand.count",
		`{count: '"two"'}`:                            "gives string, not int",
		`{count: replicas}`:                           "undeclared reference",
		`{count: status.replicas}`:                    "undeclared reference",
		`{resources: ["1"]}`:                          "pods[0].demand.resources[0]",
		`{adds: ["{}", ""]}`:                          "pods[0].demand.adds[1]: the expression is missing",
		`{after: "[]"}`:                               "name and after need each other",
		`{variables: [{name: key, expression: "1"}]}`: `the name is "key"`,
		`{variables: [{name: a-b, expression: "1"}]}`: `the name is "a-b"`,
		`{variables: [{name: a, expression: a}]}`:     "pods[0].demand.variables[0]",
	} {
		if _, err := parseWith(t, "pods: [{template: spec.t, demand: "+demand+"}]"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", demand, err, want)
		}
	}
}

func TestADemandSeesTheGroupOfEachTemplate(t *testing.T) {
	job := object(t, `spec: {size: 2, t: {spec: {}}, list: [{size: 3, a: {t: {spec: {}}}}, {size: 4}], roles: {abcde: {spec: {}}}}`)
	for pod, want := range map[string]string{
		`{template: "spec.list[].a.t"}`:                              "spec.list[0].a.t=1",
		`{template: "spec.list[].a.t", demand: {count: group.size}}`: "spec.list[0].a.t=3",
		`{template: spec.t, demand: {count: group.size}}`:            "spec.t=2",
		`{spec: spec.t.spec, demand: {count: spec.size}}`:            "spec.t.spec=2",
		`{template: spec.roles.*, demand: {count: size(key)}}`:       "spec.roles.abcde=5",
		`{spec: spec}`:          "spec=1",
		`{template: spec.no.t}`: "",
		`{template: spec.no.t, container: c, demand: {count: size(key)}}`:                                                              "spec.no.t=2",
		`{template: spec.t, demand: {count: group.typo}}`:                                                                              "spec.t=1 cannot work out the pods of spec.t: count: no such key: typo",
		`{template: spec.t, demand: {count: dyn(null)}}`:                                                                               "spec.t=1 cannot work out the pods of spec.t: count: want a whole number, not null",
		`{template: spec.t, demand: {count: b, variables: [{name: unused, expression: spec.typo}, {name: b, expression: spec.size}]}}`: "spec.t=2",
		`{template: spec.t, demand: {resources: ['{"request": {}}']}}`:                                                                 `spec.t=1 cannot work out the pods of spec.t: resources[0]: unknown field "request"; want requests or limits`,
	} {
		d, err := parseWith(t, "pods: ["+pod+"]")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		groups, err := d.PodGroups(job)
		for _, group := range groups {
			got = append(got, fmt.Sprintf("%s=%d", group.Where, group.Count))
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", pod, got, want)
		}
	}
}

func TestSizesAreReadAsTheJVMWritesThem(t *testing.T) {
	const invalid = -1
	for size, want := range map[string]int64{
		"512m": 512, "1000M": 1000, " 2g ": 2048, "2GB": 2048, "1.5Gi": 1536, "1t": 1 << 20, "2048k": 2, "1048576b": 1, "300": 300,
		"": invalid, "-1g": invalid, "1.5": invalid, "1x": invalid, "8192p": invalid,
	} {
		got, err := jvmMiB(size, "m")
		if err != nil {
			got = invalid
		}
		if got != want {
			t.Errorf("%q: got %d and %v, want %d", size, got, err, want)
		}
	}
}

func TestACheckFindsReplicasThatADefinitionIgnoresOrMisspells(t *testing.T) {
	const fields = "{type: object, properties: {replicas: {type: integer}, template: {type: object}}}"
	for pod, want := range map[string]string{
		`{template: "spec.groups[].template"}`:                                                "spec.groups[].template has replicas beside it",
		`{template: "spec.groups[].template", demand: {count: "2"}}`:                          "pods[0].demand.count does not read",
		`{template: "spec.groups[].template", demand: {count: "group.?replica.orValue(1)"}}`:  "the CRD has no spec.groups[].replica",
		`{template: "spec.groups[].template", demand: {count: "group.?replicas.orValue(1)"}}`: "",
		`{template: spec.head.template}`:                                                      "",
	} {
		d, err := parseWith(t, "pods: ["+pod+"]")
		if err != nil {
			t.Fatal(err)
		}
		crd, err := ReadCRD("crd.yaml", []byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: toys.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Toy, plural: toys}, versions: [{name: v1, served: true, subresources: {status: {}},
  schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true},
  spec: {type: object, properties: {head: {type: object, properties: {template: {type: object}}}, groups: {type: array, items: `+fields+`}}}}}}}]}}`), d.Resource)
		if err != nil {
			t.Fatal(err)
		}
		var report Report
		report.CheckCRD(d, crd)
		got := strings.Join(append(report.Problems, report.Warnings...), "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", pod, got, want)
		}
	}
}
