package translate

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// An API server takes a field that its version or its feature gates do not know, and stores the pod without it.
// It never puts another value in its place, other than the default. So this file looks for whatever was sent and is
// absent or at its default afterwards. What was added or has another value is the work of the remote's admission.

// Dropped names the fields of a pod that were sent, and that the remote did not store.
type Dropped struct {
	// Lost change what runs.
	Lost []string
	// Adjusted are the remote's to decide.
	Adjusted []string
}

// sameAsUnset are the values that ask for no more than leaving the field out does.
var sameAsUnset = map[string][]any{
	"hostUsers":                {true},
	"nodeAffinityPolicy":       {string(corev1.NodeInclusionPolicyHonor)},
	"nodeTaintsPolicy":         {string(corev1.NodeInclusionPolicyIgnore)},
	"optional":                 {false},
	"privileged":               {false},
	"procMount":                {string(corev1.DefaultProcMount)},
	"readOnlyRootFilesystem":   {false},
	"recursiveReadOnly":        {string(corev1.RecursiveReadOnlyDisabled), string(corev1.RecursiveReadOnlyIfPossible)},
	"runAsNonRoot":             {false},
	"seLinuxChangePolicy":      {string(corev1.SELinuxChangePolicyRecursive)},
	"setHostnameAsFQDN":        {false},
	"shareProcessNamespace":    {false},
	"supplementalGroupsPolicy": {string(corev1.SupplementalGroupsPolicyMerge)},
}

// adjustable are the fields from which admission takes something away as it rewrites them: where a pod is placed,
// how much it gets, the probes that a mesh takes over, and the commands and variables that a secret injector wraps.
var adjustable = []string{
	"affinity.nodeAffinity", "dnsConfig", "imagePullSecrets", "nodeSelector", "priorityClassName", "schedulingGates", "tolerations",
	"containers.args", "containers.command", "containers.env.value", "containers.env.valueFrom",
	"containers.livenessProbe", "containers.readinessProbe", "containers.startupProbe",
	"containers.resources.limits", "containers.resources.requests",
}

// DroppedFields compares a pod that was sent with what the remote made of it.
func DroppedFields(sent, stored *corev1.Pod) (dropped Dropped, err error) {
	spec := sent.Spec.DeepCopy()
	dropIdleLabelKeys(spec, sent.Labels)
	gaps, err := gapsBetween(spec, &stored.Spec)
	if err != nil || len(gaps) == 0 {
		return dropped, err
	}
	newer, err := newerFields(spec)
	for _, g := range gaps {
		if g.adjusted && !slices.Contains(newer, g.path) {
			dropped.Adjusted = append(dropped.Adjusted, "spec."+g.path)
		} else {
			dropped.Lost = append(dropped.Lost, "spec."+g.path)
		}
	}
	return dropped, err
}

// dropIdleLabelKeys takes out the keys that would add nothing to a selector, since it has them or the pod has no such label.
func dropIdleLabelKeys(spec *corev1.PodSpec, podLabels map[string]string) {
	eachPodTerm(spec, func(t *corev1.PodAffinityTerm) {
		isIdle := func(key string) bool {
			_, labelled := podLabels[key]
			isKey := func(r metav1.LabelSelectorRequirement) bool { return r.Key == key }
			return !labelled || t.LabelSelector == nil || slices.ContainsFunc(t.LabelSelector.MatchExpressions, isKey)
		}
		t.MatchLabelKeys = slices.DeleteFunc(t.MatchLabelKeys, isIdle)
		t.MismatchLabelKeys = slices.DeleteFunc(t.MismatchLabelKeys, isIdle)
	})
}

// A gap is something that one pod spec has and another lacks.
type gap struct {
	path     string
	adjusted bool
}

func gapsBetween(sent, stored *corev1.PodSpec) ([]gap, error) {
	sent = sent.DeepCopy()
	// A mesh may turn a container into a native sidecar, or back.
	sent.Containers = withoutNamesOf(sent.Containers, stored.InitContainers)
	sent.InitContainers = withoutNamesOf(sent.InitContainers, stored.Containers)
	eachContainer(sent, func(c *corev1.Container) {
		// It only matters in a resize, which a remote that drops it refuses.
		c.ResizePolicy = nil
		c.Env = lastOfEachName(c.Env)
	})
	from, fromErr := runtime.DefaultUnstructuredConverter.ToUnstructured(sent)
	to, toErr := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	return specPlace{}.inFields(from, to), nil
}

// lastOfEachName keeps the variables that a container gets. A webhook that merges them by name leaves no others.
func lastOfEachName(env []corev1.EnvVar) (kept []corev1.EnvVar) {
	last := make(map[string]int, len(env))
	for i, variable := range env {
		last[variable.Name] = i
	}
	for i, variable := range env {
		if last[variable.Name] == i {
			kept = append(kept, variable)
		}
	}
	return kept
}

func withoutNamesOf(containers, others []corev1.Container) []corev1.Container {
	return slices.DeleteFunc(containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(others, func(other corev1.Container) bool { return other.Name == c.Name })
	})
}

// A specPlace is where in a pod spec the comparison is. Its shape is its path without the items of lists.
type specPlace struct{ path, shape string }

func (p specPlace) field(name string) specPlace {
	if p.path == "" {
		return specPlace{name, strings.Replace(name, "initContainers", "containers", 1)}
	}
	return specPlace{p.path + "." + name, p.shape + "." + name}
}

func (p specPlace) gap() gap {
	covers := func(shape string) bool { return strings.HasPrefix(p.shape+".", shape+".") }
	return gap{p.path, slices.ContainsFunc(adjustable, covers)}
}

func (p specPlace) inFields(sent, stored map[string]any) (gaps []gap) {
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		gaps = append(gaps, p.field(name).compare(valueOrUnset(sent, name), valueOrUnset(stored, name))...)
	}
	return gaps
}

func valueOrUnset(fields map[string]any, name string) any {
	if slices.Contains(sameAsUnset[name], fields[name]) {
		return nil
	}
	return fields[name]
}

func (p specPlace) compare(sent, stored any) (gaps []gap) {
	if sent == nil || reflect.DeepEqual(sent, stored) {
		return nil
	}
	switch sent := sent.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		gaps = p.inFields(sent, fields)
	case []any:
		items, _ := stored.([]any)
		gaps = p.inItems(sent, items)
	default:
		if stored == nil {
			return []gap{p.gap()}
		}
	}
	if stored == nil && len(gaps) > 0 {
		// One name does for all that went with it.
		return []gap{{p.path, !slices.ContainsFunc(gaps, func(g gap) bool { return !g.adjusted })}}
	}
	return gaps
}

// inItems gives each item that was sent a stored one of its own, in whatever order admission has left them.
func (p specPlace) inItems(sent, stored []any) (gaps []gap) {
	free := slices.Clone(stored)
	var changed []int
	for i, item := range sent {
		if at := slices.IndexFunc(free, func(other any) bool { return reflect.DeepEqual(item, other) }); at >= 0 {
			free = slices.Delete(free, at, at+1)
		} else {
			changed = append(changed, i)
		}
	}
	for _, i := range changed {
		fields, isObject := sent[i].(map[string]any)
		if !isObject && len(stored) > 0 {
			// A list of words or numbers is one value.
			continue
		}
		item := specPlace{fmt.Sprintf("%s[%s]", p.path, cmp.Or(itemKey(fields), fmt.Sprint(i))), p.shape}
		at, inItem := item.closest(fields, free)
		if at >= 0 {
			free = slices.Delete(free, at, at+1)
		}
		gaps = append(gaps, inItem...)
	}
	return gaps
}

// closest returns the candidate of the same key that lacks least of an item, or -1, and what it lacks.
func (p specPlace) closest(item map[string]any, candidates []any) (at int, gaps []gap) {
	at, gaps = -1, []gap{p.gap()}
	isVolume := p.shape == "volumes"
	if source := volumeSourceOf(item); isVolume && source != "" {
		gaps = []gap{p.field(source).gap()}
	}
	for i, candidate := range candidates {
		fields, isObject := candidate.(map[string]any)
		if !isObject || itemKey(fields) != itemKey(item) {
			continue
		}
		lacks := p.inFields(item, fields)
		if isVolume && len(lacks) > 0 && hasChosenAnotherSource(item, fields) {
			lacks[0].adjusted = true
		}
		if at < 0 || len(lacks) < len(gaps) {
			at, gaps = i, lacks
		}
	}
	return at, gaps
}

// itemKey is empty for an item that only its content tells from others. A mount's name may repeat.
func itemKey(item map[string]any) string {
	for _, field := range []string{"mountPath", "name"} {
		if key, ok := item[field].(string); ok {
			return key
		}
	}
	return ""
}

func volumeSourceOf(volume map[string]any) string {
	for field := range volume {
		if field != "name" {
			return field
		}
	}
	return ""
}

// hasChosenAnotherSource is false for an emptyDir, which is what an API server makes of a source that it does not know.
func hasChosenAnotherSource(sent, stored map[string]any) bool {
	return !slices.Contains([]string{"", "emptyDir", volumeSourceOf(sent)}, volumeSourceOf(stored))
}
