package kinds

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PodGroup is the pods that an operator makes of one template.
type PodGroup struct {
	// Where is the place of the template, even of one that the object leaves out.
	Where string
	Count int64
	// Spec is the template's, with what the Demand adds.
	Spec corev1.PodSpec
	// Name and After are those of the Demand.
	Name  string
	After []string
}

// PodGroups returns an object's pods. Where an expression fails, the group is there as far as it is known, with one pod
// unless its count is, and the first such error comes too. A template that is no valid pod is left out, as translation refuses it.
func (d *Definition) PodGroups(object map[string]any) (groups []PodGroup, err error) {
	object, _ = withoutNulls(object).(map[string]any)
	if d.HasRuntime() {
		groups, err = d.runtimeGroups(object)
	}
	for _, pod := range d.Pods {
		if pod.Override != nil {
			continue
		}
		for _, site := range pod.sites(object) {
			group := PodGroup{Where: site.where, Count: 1}
			spec, isMade := pod.specAt(site, object)
			if !isMade || runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &group.Spec) != nil {
				continue
			}
			if failure := pod.applyDemand(&group, site.scope(object)); failure != nil && err == nil {
				err = fmt.Errorf("cannot work out the pods of %s: %w", site.where, failure)
			}
			groups = append(groups, group)
		}
	}
	return groups, err
}

// site is a place where an object has a template, or could have.
type site struct {
	where string
	group Place
	// template is nil if the object leaves it out. It may be a bare spec.
	template map[string]any
}

func (s site) scope(object map[string]any) scope {
	orEmpty := func(value any) any {
		if value == nil {
			return map[string]any{}
		}
		return value
	}
	return scope{"spec": orEmpty(object["spec"]), "group": orEmpty(s.group.Value), "key": s.group.Key}
}

func (p Pod) path() Path {
	if p.Template.IsZero() {
		return p.Spec
	}
	return p.Template
}

// groupPath returns the path to what a Demand knows as group, and the fields that lead on from there to the template.
func (p Pod) groupPath() (group Path, rest []string) {
	steps := p.path().steps
	end := len(steps) - 1
	for i, s := range steps {
		if s.isWildcard() {
			end = i + 1
		}
	}
	for _, s := range steps[:end] {
		if s.items {
			group = group.then("[]", s)
		} else {
			group = group.then("."+s.key, s)
		}
	}
	group.text = strings.TrimPrefix(group.text, ".")
	return group, Path{steps: steps[end:]}.Fields()
}

func (p Pod) sites(object map[string]any) (sites []site) {
	path, rest := p.groupPath()
	groups := path.Find(object)
	switch fields := path.Fields(); {
	case path.IsZero():
		groups = []Place{{Value: object}}
	case len(groups) == 0 && fields != nil:
		groups = []Place{{Where: path.text, Key: fields[len(fields)-1]}}
	}
	for _, group := range groups {
		template, _ := group.Value.(map[string]any)
		for _, field := range rest {
			template, _ = template[field].(map[string]any)
		}
		where := strings.Trim(group.Where+"."+strings.Join(rest, "."), ".")
		sites = append(sites, site{where, group, template})
	}
	return sites
}

// specAt returns the pod spec that the operator starts from, and whether it makes such a pod at all.
func (p Pod) specAt(s site, object map[string]any) (spec map[string]any, isMade bool) {
	spec = s.template
	if !p.Template.IsZero() {
		spec, _ = s.template["spec"].(map[string]any)
	}
	switch {
	case spec != nil:
		return spec, true
	case p.Implied != nil:
		return p.Implied.Spec, p.Implied.isMade(object)
	default:
		return map[string]any{}, p.Container != ""
	}
}

func (p Pod) applyDemand(group *PodGroup, s scope) error {
	if len(group.Spec.Containers) == 0 {
		group.Spec.Containers = []corev1.Container{{Name: p.Container}}
	}
	d := p.Demand
	if d == nil {
		return nil
	}
	s.declare(d.Variables)
	main := max(0, slices.IndexFunc(group.Spec.Containers, func(c corev1.Container) bool { return c.Name == p.Container }))
	return cmp.Or(
		d.setCount(group, s), d.setResources(&group.Spec.Containers[main].Resources, s), d.addTo(&group.Spec, s),
		evaluate(d.name, s, &group.Name), evaluate(d.after, s, &group.After))
}

func (d *Demand) setCount(group *PodGroup, s scope) error {
	text := json.RawMessage("1")
	if err := evaluate(d.count, s, &text); err != nil {
		return err
	}
	count, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("count: want a whole number, not %.40s", text)
	}
	if count < 0 {
		return fmt.Errorf("count: it is %d", count)
	}
	// No cluster has room for more, and sums of counts then cannot overflow.
	group.Count = min(count, math.MaxInt32)
	return nil
}

func (d *Demand) setResources(resources *corev1.ResourceRequirements, s scope) error {
	for _, e := range d.resources {
		var set map[string]corev1.ResourceList
		if err := evaluate(e, s, &set); err != nil {
			return err
		}
		for field, list := range set {
			switch field {
			case "requests":
				resources.Requests = laidOver(resources.Requests, list)
			case "limits":
				resources.Limits = laidOver(resources.Limits, list)
			default:
				return fmt.Errorf("%s: unknown field %q; want requests or limits", e.field, field)
			}
		}
	}
	return nil
}

func laidOver(base, top corev1.ResourceList) corev1.ResourceList {
	if base == nil {
		return top
	}
	maps.Copy(base, top)
	return base
}

func (d *Demand) addTo(spec *corev1.PodSpec, s scope) error {
	for _, e := range d.adds {
		containers, initContainers := spec.Containers, spec.InitContainers
		spec.Containers, spec.InitContainers = nil, nil
		err := evaluate(e, s, spec)
		spec.Containers, spec.InitContainers = joined(containers, spec.Containers), joined(initContainers, spec.InitContainers)
		if err != nil {
			return err
		}
	}
	return nil
}

// joined leaves out an added container whose name is taken, since no pod can have both.
func joined(containers, added []corev1.Container) []corev1.Container {
	taken := map[string]bool{}
	for _, c := range containers {
		taken[c.Name] = c.Name != ""
	}
	return append(containers, slices.DeleteFunc(added, func(c corev1.Container) bool { return taken[c.Name] })...)
}
