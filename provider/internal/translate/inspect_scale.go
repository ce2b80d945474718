package translate

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// ScaledDown returns the groups of which a copy asks for fewer pods than its host object, as after the remote's autoscaler has
// lowered them. Where it asks for more, the shadows say so.
func ScaledDown(d *kinds.Definition, host, copied *unstructured.Unstructured) marks.Scaled {
	asked, hostErr := d.PodGroups(host.Object)
	has, copyErr := d.PodGroups(copied.Object)
	// A group is known by its place, which says nothing once an overlay or the remote has added or removed one.
	samePlaces := slices.EqualFunc(asked, has, func(a, b kinds.PodGroup) bool { return a.Where == b.Where })
	if hostErr != nil || copyErr != nil || !samePlaces {
		return marks.Scaled{}
	}
	counts := map[string]int64{}
	for i, group := range has {
		if group.Count < asked[i].Count {
			counts[group.Where] = group.Count
		}
	}
	if len(counts) == 0 {
		return marks.Scaled{}
	}
	return marks.Scaled{Generation: host.GetGeneration(), Counts: counts}
}

// lowerToScale gives a host object's groups the counts on its record, unless its spec has changed since.
func lowerToScale(groups []kinds.PodGroup, host *unstructured.Unstructured) {
	record := marks.RecordOf(host)
	if !record.HasCopy() || record.Scaled.Generation != host.GetGeneration() {
		return
	}
	for i, group := range groups {
		if count, isLower := record.Scaled.Counts[group.Where]; isLower {
			groups[i].Count = min(group.Count, max(count, 0))
		}
	}
}
