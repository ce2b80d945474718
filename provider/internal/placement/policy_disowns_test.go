package placement

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestWhenAClaimedJobAsksToRunElsewhere(t *testing.T) {
	west, queued := map[string]string{marks.ClusterLabel: "west"}, map[string]string{marks.KueueQueueLabel: "q"}
	d := &kinds.Definition{Plugin: "ray"}
	for name, c := range map[string]struct {
		labels                            map[string]string
		suspended, selected, routed, want bool
	}{
		"it still names the node":         {labels: map[string]string{marks.ClusterLabel: "east"}, selected: true},
		"it names another":                {labels: west, selected: true, want: true},
		"even while it is suspended":      {labels: west, suspended: true, want: true},
		"Kueue has evicted it":            {labels: queued, suspended: true, selected: true},
		"and admitted it to the host":     {labels: queued, want: true},
		"its selector has been removed":   {selected: true, want: true},
		"but a route still leads here":    {selected: true, routed: true},
		"the route that took it has gone": {},
	} {
		settings := &config.Config{NodeName: "east"}
		if c.routed {
			settings.DefaultFor = []string{"ray"}
		}
		job := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"suspend": c.suspended}}}
		job.SetNamespace("team")
		job.SetLabels(c.labels)
		if got, err := NewPolicy(settings, nil).Disowns(t.Context(), d, job, c.selected); got != c.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}
