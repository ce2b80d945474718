package hostquota

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

func runningOf(shadows []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(shadows), func(pod *corev1.Pod) bool { return kinds.PodOutcome(pod) != kinds.Unfinished })
}

// origin is one of a job's groups of pods, as what a shadow may have come from.
type origin struct {
	scope
	containers []corev1.Container
	each       pool.Amounts
	// unseen counts those of its pods that no shadow has been taken for.
	unseen int64
	// isSingle is true of a head, a driver or a submitter, which no autoscaler adds.
	isSingle bool
}

// runningDemand returns what a job's pods take on the remote now.
// A shadow does not show its pod's scope, so each is put in that of the group which it is most like.
func (p *planner) runningDemand(j *job) demand {
	alike := map[string][]*corev1.Pod{}
	for _, shadow := range runningOf(j.shadows) {
		sizes := shadow.Annotations[marks.ResourcesAnnotation]
		alike[sizes] = append(alike[sizes], shadow)
	}
	d := demand{}
	if len(alike) == 0 {
		return d
	}
	origins := p.originsOf(j.groups)
	for _, sizes := range slices.Sorted(maps.Keys(alike)) {
		original := placement.AsOnRemote(alike[sizes][0])
		if original == nil {
			continue
		}
		each := p.hostNames.Apply(pool.PodDemand(&corev1.Pod{Spec: *p.admitted(original.Spec)}))
		nearest := nearestOf(origins, original.Spec.Containers, each)
		for range alike[sizes] {
			o := slices.MinFunc(nearest, byLikelihood)
			o.unseen--
			d.add(o.scope, each)
		}
	}
	return d
}

// originsOf returns at least one.
func (r rules) originsOf(groups []kinds.PodGroup) (origins []*origin) {
	if len(groups) == 0 {
		groups = []kinds.PodGroup{{}}
	}
	for _, g := range groups {
		spec := r.admitted(g.Spec)
		origins = append(origins, &origin{
			scope: pool.ScopeOf(spec), containers: spec.Containers, each: pool.PodDemand(&corev1.Pod{Spec: *spec}),
			unseen: g.Count, isSingle: g.Count == 1,
		})
	}
	return origins
}

func nearestOf(origins []*origin, containers []corev1.Container, each pool.Amounts) []*origin {
	byDistance := func(a, b *origin) int { return cmp.Compare(a.distance(containers, each), b.distance(containers, each)) }
	best := slices.MinFunc(origins, byDistance)
	return slices.DeleteFunc(slices.Clone(origins), func(o *origin) bool { return byDistance(o, best) > 0 })
}

// distance adds up by how many percent each amount differs, and 100 for each container that a pod lacks.
// No exact match can be asked for, since the remote's admission may add to a pod.
func (o *origin) distance(containers []corev1.Container, each pool.Amounts) (percent int64) {
	for _, wanted := range o.containers {
		if !slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.Name == wanted.Name }) {
			percent += 100
		}
	}
	gaps := maps.Clone(each)
	gaps.Add(o.each, -1)
	for name, gap := range gaps {
		percent += 100 * max(gap, -gap) / max(each[name], o.each[name], 1)
	}
	return percent
}

// byLikelihood orders groups whose pods look the same: first those that still lack a pod, and then those that can grow.
func byLikelihood(a, b *origin) int {
	rank := func(o *origin) int {
		switch {
		case o.unseen > 0:
			return 0
		case !o.isSingle:
			return 1
		default:
			return 2
		}
	}
	return cmp.Compare(rank(a), rank(b))
}
