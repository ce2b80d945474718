package kinds

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestASuspensionCountsOnceTheOperatorHasActedOnIt(t *testing.T) {
	builtin, err := Builtin()
	if err != nil {
		t.Fatal(err)
	}
	confirmed := map[string]any{
		"conditions": []any{
			map[string]any{"type": "Suspended", "status": "True"}, map[string]any{"type": "RayClusterSuspended", "status": "True"},
		},
		"jobDeploymentStatus": "Suspended", "applicationState": map[string]any{"state": "SUSPENDED"},
	}
	for _, d := range builtin {
		confirms := func(generation int64, status map[string]any) bool {
			job := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}, "status": status}}
			job.SetGeneration(generation)
			return d.ConfirmsSuspension(job)
		}
		// A DaskJob and a LeaderWorkerSet cannot be suspended, and nothing shows that a schedule's last run is over.
		canConfirm := d.Plugin != "raycronjob" && d.Plugin != "scheduledspark"
		canSuspend := d.Plugin != "dask" && d.Plugin != "leaderworkerset"
		if canSuspend && (confirms(2, nil) || confirms(2, confirmed) != canConfirm || confirms(1, nil) != canConfirm) {
			t.Errorf("%s is read wrongly", d.Resource)
		}
	}
}
