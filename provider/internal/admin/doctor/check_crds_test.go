package doctor

import (
	"testing"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/kinds"
)

var toy = &kinds.Definition{Plugin: "toy", Resource: kinds.Resource{Group: "example.com", Version: "v1", Kind: "Toy", Plural: "toys"}}

func TestBothClustersMustServeTheVersionInUse(t *testing.T) {
	v1, v2 := []string{"v1"}, []string{"v2"}
	for want, state := range map[string]kindState{
		"warn: the host lacks":                {},
		"FAIL: the host lacks":                {askedFor: true},
		"FAIL: the host serves*farnode knows": {onHost: v2},
		"skip: *the remote cannot be asked":   {onHost: v1},
		"warn: the remote lacks":              {onHost: v1, remoteAsked: true},
		"FAIL: *the remote serves only [v2]":  {onHost: v1, onRemote: v2, remoteAsked: true},
		"ok: *give --remote-context":          {onHost: v1, onRemote: v1, remoteAsked: true},
	} {
		state.kind = crds.Kind{toy}
		expect(t, want, judgeCRD(state, ""))
	}
}

func toyCRD(t *testing.T, fields string) *kinds.CRD {
	t.Helper()
	crd, err := kinds.ReadCRD("crd.yaml", []byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {
  group: example.com, names: {kind: Toy},
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: {`+fields+`}}}}]}}`), toy.Resource)
	if err != nil {
		t.Fatal(err)
	}
	return crd
}

func TestTheClusterWithTheOlderCRDIsNamed(t *testing.T) {
	for want, c := range map[string]struct{ host, remote string }{
		"ok: *the same fields":                {"a: {}", "a: {}"},
		"warn: the remote's CRD is older*: b": {"a: {}, b: {}", "a: {}"},
		"warn: the host's CRD is older*: b":   {"a: {}", "a: {}, b: {}"},
	} {
		v1 := []string{"v1"}
		state := kindState{kind: crds.Kind{toy}, onHost: v1, onRemote: v1, remoteAsked: true}
		state.hostCRD, state.remoteCRD = toyCRD(t, c.host), toyCRD(t, c.remote)
		expect(t, want, judgeCRD(state, ""))
	}
}
