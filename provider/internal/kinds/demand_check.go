package kinds

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// countsPods matches the name of a field that is likely to say how many pods a template makes.
var countsPods = regexp.MustCompile(`(?i)^(\w*replicas|replicaCount|instances|parallelism)$`)

// checkCounts warns of a template beside a number of replicas that its Demand does not read.
func (r *Report) checkCounts(d *Definition, object map[string]any) {
	for i, pod := range d.Pods {
		expressions := strings.Join(pod.Demand.expressions(), " ")
		fields := pod.countFields(object)
		if len(fields) == 0 || slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(expressions, field) }) {
			continue
		}
		r.Warnings = appendNew(r.Warnings, fmt.Sprintf(
			"%s has %s beside it, which pods[%d].demand.count does not read; a job would get room and quota for too few pods",
			pod.path(), strings.Join(fields, " and "), i))
	}
}

// countFields returns those on the way from a group to its template.
func (p Pod) countFields(object map[string]any) (found []string) {
	_, rest := p.groupPath()
	for _, site := range p.sites(object) {
		fields, _ := site.group.Value.(map[string]any)
		for _, next := range rest {
			for _, name := range slices.Sorted(maps.Keys(fields)) {
				if countsPods.MatchString(name) && name != next {
					found = appendNew(found, name)
				}
			}
			fields, _ = fields[next].(map[string]any)
		}
	}
	return found
}

// demandPaths returns the fields that a pod's Demand reads.
func (p Pod) demandPaths() (paths []Path) {
	group, _ := p.groupPath()
	for _, text := range p.Demand.expressions() {
		paths = append(paths, fieldsReadIn(group, text)...)
	}
	return paths
}

func (r *Report) checkSampleDemand(d *Definition, name string, sample map[string]any) {
	groups, err := d.PodGroups(sample)
	if err != nil {
		r.problem("%s: %v", name, err)
		return
	}
	var pods int64
	for _, group := range groups {
		pods += group.Count
	}
	r.note("%s: its number of pods is %d", name, pods)
}
