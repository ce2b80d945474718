package translate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// A kind with a runtime has only overrides of its pods. layOut makes them look like templates, so that translation needs to
// know nothing of them. fitOverrides then cuts them down to what the CRD has room for, and says what that leaves out.

func (r Rules) layOut(d *kinds.Definition, object map[string]any) error {
	if !d.HasRuntime() {
		return nil
	}
	outline := r.Outline
	if outline == nil {
		outline = new(d.GuessedOutline(object))
	}
	if err := d.LayOut(object, *outline); err != nil {
		return fault.Refuse("%v", err)
	}
	return nil
}

// likeCopy returns a host job with its overrides in the places that they have in its copy.
func likeCopy(d *kinds.Definition, host, copied *unstructured.Unstructured) *unstructured.Unstructured {
	if !d.HasRuntime() {
		return host
	}
	host = host.DeepCopy()
	_ = d.LayOut(host.Object, d.OutlineOf(copied.Object)) // Translation refuses a job for which it fails.
	return host
}

// withinFieldsOf returns the rules for a kind that may have no room for aliases, or to turn service links off.
// Its own Services are then found through the remote's DNS, and its kubelet gives it their variables.
func (r Rules) withinFieldsOf(d *kinds.Definition) Rules {
	r.OwnServices = slices.Clone(r.OwnServices)
	for i, s := range r.OwnServices {
		if s.InDNS && !d.Carries("hostAliases") {
			r.OwnServices[i].Address, r.OwnServices[i].Ports = "", nil
		}
		if !d.Carries("enableServiceLinks") {
			r.OwnServices[i].Ports = nil
		}
	}
	return r
}

// lossWithout has the fields that farnode adds to a pod by itself, and what it means to go without each.
var lossWithout = map[string]string{
	"automountServiceAccountToken": "get a token of their account on the remote, though that on the host declines one",
	"enableServiceLinks":           "get variables for all Services of the shared remote namespace",
	"hostAliases":                  "cannot find by name the Services that other pods get aliases for",
	"imagePullSecrets":             "get only the pull secrets of their runtime, or of their account on the remote",
}

// fitOverrides finishes the overrides of a copy. It returns notes.
func (r Rules) fitOverrides(d *kinds.Definition, host *unstructured.Unstructured, copied map[string]any) (notes []string, err error) {
	if !d.HasRuntime() {
		return nil, nil
	}
	// The host's CRD has what the job sets, even if the definition is older.
	written := sets.New[string]()
	for _, override := range d.Overrides(host.Object) {
		written.Insert(unlistedFields(override)...)
	}
	overrides := d.Overrides(copied)
	for _, override := range overrides {
		if err := finishContainer(override, d.Runtime.Pod(override.Name), copied); err != nil {
			return nil, err
		}
		for _, field := range slices.DeleteFunc(unlistedFields(override), written.Has) {
			if loss, isOwn := lossWithout[field]; isOwn {
				notes = append(notes, fmt.Sprintf("%s has no room for %s, so its pods %s", override.Form.List(), field, loss))
				delete(override.Spec, field)
			} else if err := r.refuse("%s has no room for %s, which an overlay, a plugin or the host's admission gives its pods; "+
				"set that in the runtime on remote %q, and leave this kind out of overlays or admitOnHost in farnode's config",
				override.Form.List(), field, r.Config.NodeName); err != nil {
				return nil, err
			}
		}
	}
	return append(notes, reachNote(overrides)), r.refuseWithoutAliases(d, host.GetNamespace(), copied)
}

func reachNote(overrides []kinds.OverrideAt) string {
	names := sets.New[string]()
	for _, override := range overrides {
		names.Insert(override.Name)
	}
	return fmt.Sprintf("its runtime is the remote's, and of its pods only [%s] get the mapped account and the overlays; "+
		"name any other in an override", strings.Join(sets.List(names), " "))
}

// unlistedFields returns those of an override that its form does not list. A container's are as in containers[].image.
func unlistedFields(override kinds.OverrideAt) (fields []string) {
	form := override.Form.Override
	for _, field := range slices.Sorted(maps.Keys(override.Spec)) {
		if !slices.Contains(form.Fields, field) && !override.Form.HoldsNamesIn(field) {
			fields = append(fields, field)
		}
	}
	for _, list := range []string{"initContainers", "containers"} {
		for _, container := range mapsIn(override.Spec[list]) {
			for _, field := range slices.Sorted(maps.Keys(container)) {
				if field != "name" && !slices.Contains(form.ContainerFields, field) {
					fields = append(fields, list+"[]."+field)
				}
			}
		}
	}
	return fields
}

func mapsIn(list any) (all []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			all = append(all, fields)
		}
	}
	return all
}

// finishContainer moves the main container's variables to where the kind wants them. If that leaves only its name,
// the container is left out, since the runtime may call it something else.
func finishContainer(override kinds.OverrideAt, pod kinds.RuntimePod, copied map[string]any) error {
	var kept []any
	for _, container := range mapsIn(override.Spec["containers"]) {
		isMain := container["name"] == pod.Container
		if isMain && !pod.Env.IsZero() {
			if err := setVariables(copied, pod.Env, mapsIn(container["env"])); err != nil {
				return fault.Refuse("%s: %v", pod.Env, err)
			}
			delete(container, "env")
		}
		if !isMain || len(container) > 1 {
			kept = append(kept, container)
		}
	}
	override.Spec["containers"] = kept
	if len(kept) == 0 {
		delete(override.Spec, "containers")
	}
	return nil
}

// setVariables replaces those of the same name in the list at path, and appends the others.
func setVariables(object map[string]any, path kinds.Path, variables []map[string]any) error {
	if len(variables) == 0 {
		return nil
	}
	found, _, _ := unstructured.NestedFieldNoCopy(object, path.Fields()...)
	all := mapsIn(found)
	for _, variable := range variables {
		if at := slices.IndexFunc(all, func(other map[string]any) bool { return other["name"] == variable["name"] }); at >= 0 {
			all[at] = variable
		} else {
			all = append(all, variable)
		}
	}
	list := make([]any, len(all))
	for i, variable := range all {
		list[i] = variable
	}
	return unstructured.SetNestedSlice(object, list, path.Fields()...)
}

// refuseWithoutAliases refuses a job that is seen to need an alias. Without it, the name would lead nowhere, or to somebody else's Service.
func (r Rules) refuseWithoutAliases(d *kinds.Definition, hostNamespace string, copied map[string]any) error {
	if d.Carries("hostAliases") {
		return nil
	}
	for _, address := range Addresses(d, hostNamespace, copied) {
		if !slices.ContainsFunc(r.aliases(), func(alias HostAlias) bool { return alias.Service == address.Service }) {
			continue
		}
		if err := r.refuse("it names the Service %s, which pods on remote %q find only by hostAliases, and a %s has no room for those; "+
			"rewrites.addresses in farnode's config can replace the name", address.Service, r.Config.NodeName, d.Resource.Kind); err != nil {
			return err
		}
	}
	return nil
}
