package kinds

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

func TestAJobAccountsForItsOperatorsLabelsAndForASelectorThatNamesIt(t *testing.T) {
	d := &Definition{Plugin: "nightly", Resource: Resource{Group: "example.com"}}
	d.Sharing.JobLabels = []string{"ray.io/cluster", "spark-app-selector"}
	job := &unstructured.Unstructured{}
	job.SetName("tune")
	for selector, want := range map[string]string{
		"ray.io/node-type=head":  "",
		"xray.io/node-type=head": "xray.io/node-type",
		"spark-role=driver":      "",
		"sparkle=yes":            "sparkle",

		"ray.io/cluster=tune,app.kubernetes.io/name=kuberay":  "",
		"ray.io/cluster=tuner,app.kubernetes.io/name=kuberay": "app.kubernetes.io/name",
		"statefulset.kubernetes.io/pod-name=tune-0":           "",
		"statefulset.kubernetes.io/pod-name=db-0":             "statefulset.kubernetes.io/pod-name",
	} {
		set, err := labels.ConvertSelectorToLabelsMap(selector)
		if err != nil {
			t.Fatal(err)
		}
		if got := d.ForeignLabel(job, set); got != want {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
	}
}
