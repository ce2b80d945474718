package cli

import (
	"strings"
	"testing"
)

const toyCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: toys.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Toy, plural: toys}
  versions:
  - name: v1
    served: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size]
            properties:
              size: {type: integer, default: 1}
              loginSecret: {type: string}
              groups:
                type: array
                items: {type: object, properties: {id: {type: string}, template: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
          status:
            type: object
            properties: {phase: {type: string, enum: [Done, Broken]}, message: {type: string}}
`

func TestCheckComparesADefinitionWithItsCRDAndASample(t *testing.T) {
	check := func(file, old, replacement string) rendering {
		files := map[string]string{"definition": toyDefinition, "crd": toyCRD, "sample": toySample}
		files[file] = strings.Replace(files[file], old, replacement, 1)
		inNewDir(t, files)
		return farnode(t, "plugin check definition --crd crd --sample sample")
	}
	const passes = `Toy t: pods at spec.groups[0].template Toy t: its number of pods is 1 Toy t: a Secret at spec.loginSecret Toy t: its status reads as succeeded plugin "toy" passes`
	check("crd", "", "{apiVersion: v1, kind: Namespace}\n---\n").mustHold(t, passes)
	check("definition", "path: spec.groups,", `path: "spec.groups[]",`).mustHold(t, passes)
	check("definition", "", "").mustHold(t, "it lists no drivers")
	check("definition", "references", "drivers: [role=head]\nreferences").mustHold(t, "the shadows of its drivers stay: role=head", passes)
	check("definition", "references", "#").mustHold(t, "warning: spec.loginSecret may pick a node, name an object", "passes")

	for _, c := range []struct{ file, old, replacement, want string }{
		{"definition", "plural: toys", "plural: toyz", `the CRD's plural is "toys"`},
		{"definition", "version: v1,", "version: v2,", "the CRD serves the versions [v1], not v2"},
		{"definition", "kind: Toy", "kind: Game", "crd has no CRD for kind Game"},
		{"definition", "groups[].template", "groups.template", "the CRD has no spec.groups.template"},
		{"definition", "{template:", "{spec:", "spec.groups[0].template has no containers"},
		{"definition", "key: id", "key: name", "the CRD has no spec.groups[].name"},
		{"definition", `status.phase == "Done"`, `status.state == "Done"`, "the CRD has no status.state"},
		{"definition", "{message:", "{why:", "statuses.waiting: the CRD has no status.why"},
		{"definition", "pods:", "#", "spec.groups[].template.spec is a pod spec that pods does not list"},
		{"definition", "references", "drivers: ['role head']\nreferences", `drivers[0]: "role head" is not a label selector`},
		{"definition", "references", "drivers: ['']\nreferences", "drivers[0] is empty"},
		{"crd", "[Done, Broken]", "[Done]", "statuses.failed: status.phase in body should be one of"},
		{"crd", "Namespaced", "Cluster", "only namespaced kinds"},
		{"crd", "subresources", "#", "no status subresource"},
		{"crd", "{type: integer, default: 1}", "{$ref: '#/a'}", "may not hold $ref"},
		{"crd", "openAPIV3Schema", "other", "no readable schema"},
		{"sample", "loginSecret: s", "size: large", "Toy t: spec.size in body must be of type integer"},
		{"sample", "loginSecret: s", "colour: red", "Toy t: the CRD has no spec.colour"},
		{"sample", "kind: Toy", "kind: Game", "sample holds no Toy of example.com/v1"},
		{"sample", "{id: a, template: {spec: {containers: [{name: c, image: i}]}}}", "", "no path under pods leads to anything"},
	} {
		check(c.file, c.old, c.replacement).mustFail(t, c.want)
	}
}

func TestCheckCallsARuntimePlugin(t *testing.T) {
	inNewDir(t, map[string]string{"text.wasm": "text", "down.yaml": runtimeHeader + "plugin: down\ngrpc: unix://" + t.TempDir() + "/s"})
	for args, want := range map[string]string{
		"":                     "give a plugin's file",
		"text.wasm":            "compiling the module",
		"text.wasm --sample a": "farnode render runs a plugin",
		"text.wasm down.yaml":  `unexpected argument "down.yaml"; see farnode plugin check --help`,
		"down.yaml":            `plugin "down" failed: its sidecar at unix://`,
	} {
		farnode(t, "plugin check "+args).mustFail(t, want)
	}
}
