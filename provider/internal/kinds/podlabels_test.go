package kinds

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

func TestASelectorMayMatchTheComingPodsOfTheJobThatItDescribes(t *testing.T) {
	d := &Definition{Plugin: "nightly", Resource: Resource{Group: "example.com"}}
	d.Sharing.JobLabels = []string{"ray.io/cluster", "spark-app-selector"}
	job := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"labels": map[string]any{"role": "trainer"}}}}
	job.SetName("tune")
	for selector, want := range map[string]bool{
		"role=trainer":                             true,
		"role=database":                            false,
		"ray.io/node-type=head":                    true,
		"xray.io/node-type=head":                   false,
		"spark-role=driver":                        true,
		"sparkle=yes":                              false,
		"ray.io/cluster=tune":                      true,
		"ray.io/cluster=tune-x7k2p":                true,
		"ray.io/cluster=tuner":                     false,
		"ray.io/cluster=tune,app=postgres":         false,
		"ray.io/cluster=other,example.com/role=db": false,
	} {
		set, err := labels.ConvertSelectorToLabelsMap(selector)
		if err != nil {
			t.Fatal(err)
		}
		if got := d.MayBeSelected(job, set); got != want {
			t.Errorf("%s: got %t", selector, got)
		}
	}
}
