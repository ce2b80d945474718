// These tests hold the search for unknown fields to the real CRDs: it must miss nothing, and refuse no job by mistake.

package kinds

import (
	"slices"
	"strings"
	"testing"
)

func realCRD(t *testing.T, r Resource) *CRD {
	t.Helper()
	crd, err := ReadCRD("crd.yaml", read(t, crdFile(t, r)), r)
	if err != nil {
		t.Fatal(err)
	}
	return crd
}

func TestKubeRaysNewerFieldsAreFoundByADefinitionThatLacksThem(t *testing.T) {
	d := *builtins(t)["RayJob.v1"]
	isNewer := func(p Path) bool {
		return slices.ContainsFunc([]string{".storage.", ".collectorOptions.", ".ingressOptions.", ".labelRefs"},
			func(part string) bool { return strings.Contains(p.text, part) })
	}
	d.References = slices.DeleteFunc(slices.Clone(d.References), func(r Reference) bool { return isNewer(r.Path) })
	for _, list := range []*[]Path{&d.PodFields.Env, &d.PodFields.SecurityContext, &d.Rewrites.Images} {
		*list = slices.DeleteFunc(slices.Clone(*list), isNewer)
	}
	var report Report
	report.CheckCRD(&d, realCRD(t, d.Resource))
	var got []string
	for _, finding := range slices.Concat(report.Problems, report.Warnings) {
		got = append(got, strings.TrimPrefix(strings.Fields(finding)[0], "spec.rayClusterSpec."))
	}
	want := []string{
		"gcsFaultToleranceOptions.storage.claimName", "gcsFaultToleranceOptions.storage.storageClassName",
		"headGroupSpec.ingressOptions.tls[].secretName", "historyServerOptions.collectorOptions.env",
		"historyServerOptions.collectorOptions.image", "historyServerOptions.collectorOptions.securityContext", "workerGroupSpecs[].labelRefs",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// singleFields returns, for each field of a schema, a value that sets only that. The key of each map looks like a reference.
func singleFields(s schemaNode, cs covers) (values []any) {
	switch {
	case s.Schema == nil, cs.endWith(everything):
		return nil
	case s.item().Schema != nil:
		for _, item := range singleFields(s.item(), cs.intoItems()) {
			values = append(values, []any{item})
		}
		return values
	case s.value().Schema != nil:
		s.Schema = new(*s.Schema)
		s.Properties = nil
		s.SetProperty("secretName", *s.value().Schema)
	case s.Properties == nil:
		return []any{s.full()}
	}
	for name := range s.Properties {
		for _, value := range singleFields(s.field(name), cs.into(name)) {
			values = append(values, map[string]any{name: value})
		}
	}
	return values
}

// A job has no schema with it, so there a map looks like a struct, and a struct with few fields set like another.
func TestNoJobThatARealCRDAllowsIsRefusedForAnUnknownField(t *testing.T) {
	for name, d := range builtins(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			specs := singleFields(realCRD(t, d.Resource).versionOf(d).schema.field("spec"), d.covers().into("spec"))
			if len(specs) == 0 {
				t.Fatal("the CRD has no fields")
			}
			for _, spec := range specs {
				if found := d.Suspects(map[string]any{"spec": spec}); found != nil {
					t.Errorf("%v is taken for an unknown field; list it under harmless", wheres(found))
				}
			}
		})
	}
}

// People who installed a definition for a RayCluster before it was built in keep it, and so must keep their clusters.
func TestNothingOfAnOlderKubeRayIsUnknown(t *testing.T) {
	released, err := Parse("released.yaml", read(t, "testdata/released-raycluster.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range []*Definition{builtins(t)["RayJob.v1"], builtins(t)["RayService.v1"], released} {
		file := kubeRay.file(t, "config/crd/bases/ray.io_"+d.Resource.Plural+".yaml")
		crd, err := ReadCRD("crd.yaml", read(t, file), d.Resource)
		if err != nil {
			t.Fatal(err)
		}
		if found := d.SuspectsIn(crd); found != nil {
			t.Errorf("%s: %v", d.Resource, wheres(found))
		}
	}
}

func TestKubeflowsStatusesFitTheCRDsThatRequireReplicaStatuses(t *testing.T) {
	for name, d := range builtins(t) {
		if d.Resource.GVR().GroupVersion().String() != "kubeflow.org/v1" {
			continue
		}
		// As training-operator had it up to 1.6.
		crd := realCRD(t, d.Resource)
		fields := crd.versionOf(d).schema.Properties
		status := fields["status"]
		fields["status"] = *status.WithRequired("conditions", "replicaStatuses")
		var report Report
		report.CheckCRD(d, crd)
		if report.Problems != nil {
			t.Errorf("%s: %q", name, report.Problems)
		}
	}
}

// What the built-in definitions list is the best sample there is of how operators name such fields.
func TestEveryReferenceAndPodFieldOfABuiltInKindWouldBeFoundWithoutItsLine(t *testing.T) {
	for name, d := range builtins(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			full, bare := realCRD(t, d.Resource).fullObject(d), *d
			bare.References, bare.PodFields, bare.Rewrites.Images = nil, PodFields{}, nil
			found := wheres(bare.Suspects(full))
			listed := slices.Concat(withoutEach(d.handled(), slices.Concat(bare.handled(), d.PodFields.Resources)), d.Rewrites.Images)
			for _, path := range listed {
				for _, place := range path.Find(full) {
					where := strings.ReplaceAll(place.Where, "[0]", "[]")
					isFound := func(suspect string) bool {
						return strings.HasPrefix(where, suspect) || strings.HasPrefix(suspect, where)
					}
					if !slices.ContainsFunc(found, isFound) {
						t.Errorf("%s is not found", where)
					}
				}
			}
		})
	}
}
