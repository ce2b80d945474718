package workload

import (
	"io"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
)

func TestWhatTheStateOfAWatchMeansForAWorkload(t *testing.T) {
	jobs := schema.GroupVersionResource{Group: "ray.io", Version: "v1", Resource: "rayjobs"}
	missing := cluster.State{Err: apierrors.NewNotFound(jobs.GroupResource(), "")}
	for name, c := range map[string]struct {
		state               cluster.State
		unwatched, recorded bool
		want                fault.Reason
	}{
		"it is current":                   {state: cluster.State{Listed: true}},
		"it is being filled":              {want: fault.CacheBehind},
		"there will be none":              {unwatched: true},
		"the CRD is missing":              {state: missing, want: fault.MissingCRD},
		"the CRD went with the copy":      {state: missing, recorded: true},
		"it is forbidden":                 {state: cluster.State{Err: apierrors.NewForbidden(jobs.GroupResource(), "", io.EOF)}, want: fault.RemoteForbidden},
		"no answer to it ends a workload": {state: cluster.State{Err: apierrors.NewBadRequest("no")}, want: fault.RemoteError},
	} {
		got := unlessCRDWent(facts{recorded: c.recorded}, judgeWatch(&cluster.Remote{Name: "east"}, jobs, "ml", !c.unwatched, c.state))
		if got.reason != c.want || got.isRefusal() {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
