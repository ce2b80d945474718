package kinds

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestTheServicesOfAJobsOperatorAreKnownByName(t *testing.T) {
	all, err := Builtin()
	if err != nil {
		t.Fatal(err)
	}
	job := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": "j"}, "spec": map[string]any{"network": map[string]any{"subdomain": "ring"}},
	}}
	names := []string{"j", "j-db", "j-master-0", "j-ps-12", "j-worker-0-db", "jj-master-0", "j-head-svc", "j-x1y2z-head-svc", "ring"}
	for plugin, want := range map[string]string{
		"pytorch": "j-master-0", "tensorflow": "j-master-0 j-ps-12", "ray": "j-head-svc j-x1y2z-head-svc", "jobset": "j ring",
		"xgboost": "j-master-0", "paddle": "j-master-0", "jax": "",
	} {
		d := all[slices.IndexFunc(all, func(d *Definition) bool { return d.Plugin == plugin })]
		made := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !d.MakesService(job, name) })
		if got := strings.Join(made, " "); got != want {
			t.Errorf("%s: got %q, want %q", plugin, got, want)
		}
		for _, name := range made {
			// The job j-x1y2z may have that one.
			if got, want := d.NeedsService(job, name), name != "j-x1y2z-head-svc"; got != want {
				t.Errorf("%s: needing %s is %t", plugin, name, got)
			}
		}
	}
}

func TestAMistakeUnderSharingIsNamed(t *testing.T) {
	for want, sharing := range map[string]Sharing{
		"sharing.jobLabels[0]":       {JobLabels: []string{"a b"}},
		"sharing.serviceSuffixes[1]": {ServiceSuffixes: []string{"", "("}},
	} {
		if err := (&Definition{Sharing: sharing}).compileSharing(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}
