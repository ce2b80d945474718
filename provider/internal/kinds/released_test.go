package kinds

import "testing"

// Earlier releases had people install this file, and it wins over the built-in definition. It must never change.
func TestTheReleasedDefinitionOfRayClusterStillWorks(t *testing.T) {
	d, err := Parse("raycluster.yaml", read(t, "testdata/released-raycluster.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	crd, err := ReadCRD("crd.yaml", read(t, kubeRay.file(t, "config/crd/bases/ray.io_rayclusters.yaml")), d.Resource)
	if err != nil {
		t.Fatal(err)
	}
	var report Report
	report.CheckCRD(d, crd)
	for _, problem := range report.Problems {
		t.Error(problem)
	}
}
