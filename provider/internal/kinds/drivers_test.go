package kinds

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func roleOf(t *testing.T, d *Definition, podLabels string) string {
	t.Helper()
	set, err := labels.ConvertSelectorToLabelsMap(strings.NewReplacer(
		"K/", "training.kubeflow.org/", "J/", "jobset.sigs.k8s.io/", "B/", "batch.kubernetes.io/").Replace(podLabels))
	if err != nil {
		t.Fatal(err)
	}
	return d.DriverRole(set)
}

func TestEachKindThatEndsKnowsItsDrivers(t *testing.T) {
	const master, first, second = "K/job-role=master", "K/replica-type=worker,K/replica-index=0", "K/replica-type=worker,K/replica-index=1"
	const job = "J/replicatedjob-name=node,"
	type pods struct{ drivers, others []string }
	training := pods{[]string{master, first}, []string{second, "K/replica-type=ps,K/replica-index=0"}}
	jobs := pods{
		[]string{job + "J/job-index=0,B/job-completion-index=0", job + "J/job-index=0"},
		[]string{job + "J/job-index=0,B/job-completion-index=1", job + "J/job-index=1,B/job-completion-index=0"},
	}
	cases := map[string]pods{
		"RayJob.v1": {
			[]string{"ray.io/node-type=head", "B/job-name=pi"},
			[]string{"ray.io/node-type=worker", "B/job-name=pi-redis-cleanup,ray.io/node-type=redis-cleanup"},
		},
		"SparkApplication.v1beta2": {[]string{"spark-role=driver"}, []string{"spark-role=executor"}},
		"DaskJob.v1":               {[]string{"dask.org/component=job-runner", "dask.org/component=scheduler"}, []string{"dask.org/component=worker"}},
		"MPIJob.v1":                {[]string{master}, []string{first}},
		"MPIJob.v2beta1":           {[]string{"K/job-role=launcher"}, []string{"K/job-role=worker,K/replica-index=0"}},
		"PyTorchJob.v1":            training, "TFJob.v1": training, "XGBoostJob.v1": training, "PaddleJob.v1": training, "JAXJob.v1": training,
		"JobSet.v1alpha2": jobs, "TrainJob.v1alpha1": jobs,
	}
	for name, d := range builtins(t) {
		c, isListed := cases[name]
		if isListed == d.IsLongLived() {
			t.Errorf("%s: only a kind that ends has drivers, and each of those has", name)
		}
		for _, driver := range c.drivers {
			if roleOf(t, d, driver) == "" {
				t.Errorf("%s: %s is no driver", name, driver)
			}
		}
		if !isListed {
			c.others = []string{"ray.io/node-type=head", "spark-role=driver"}
		}
		for _, other := range c.others {
			if roleOf(t, d, other) != "" {
				t.Errorf("%s: %s is a driver", name, other)
			}
		}
	}
}

func TestOnlyAPodThatReplacesADriverHasItsRole(t *testing.T) {
	const first = "J/job-index=0,B/job-completion-index=0,J/replicatedjob-name="
	for _, c := range []struct {
		kind, one, other string
		same             bool
	}{
		{"RayJob.v1", "ray.io/node-type=head,ray.io/cluster=a", "ray.io/node-type=head,ray.io/cluster=b", true},
		{"RayJob.v1", "ray.io/node-type=head", "B/job-name=pi", false},
		{"JobSet.v1alpha2", first + "node,J/restart-attempt=0", first + "node,J/restart-attempt=1", true},
		{"JobSet.v1alpha2", first + "node", first + "launcher", false},
	} {
		d := builtins(t)[c.kind]
		if same := roleOf(t, d, c.one) == roleOf(t, d, c.other); same != c.same {
			t.Errorf("%s and %s: the same is %t", c.one, c.other, same)
		}
	}
}
