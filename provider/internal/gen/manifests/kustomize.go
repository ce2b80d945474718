package main

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/marks"
)

type selector struct {
	Kind          string `json:"kind"`
	Namespace     string `json:"namespace,omitempty"`
	Name          string `json:"name,omitempty"`
	FieldPath     string `json:"fieldPath,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
}

// part is which piece of a string to replace. The zero part is all of it.
type part struct {
	Delimiter string `json:"delimiter,omitempty"`
	Index     int    `json:"index,omitempty"`
}

type target struct {
	Select     selector `json:"select"`
	FieldPaths []string `json:"fieldPaths"`
	Options    part     `json:"options,omitzero"`
}

type replacement struct {
	Source  selector `json:"source"`
	Targets []target `json:"targets"`
}

type component struct {
	APIVersion   string        `json:"apiVersion"`
	Kind         string        `json:"kind"`
	Resources    []string      `json:"resources,omitempty"`
	Patches      []patch       `json:"patches,omitempty"`
	Replacements []replacement `json:"replacements,omitempty"`
}

type patch struct {
	Target selector `json:"target"`
	Patch  string   `json:"patch"`
}

func (c component) file(about string) ([]byte, error) {
	c.APIVersion, c.Kind = "kustomize.config.k8s.io/v1alpha1", "Component"
	text, err := yaml.Marshal(c)
	return append([]byte(notice+"# "+about+"\n"), text...), err
}

// renames put the node's name, from the overlay's ConfigMap, in every place of the objects that has it.
func renames(objects []install.Object) []replacement {
	rename := replacement{Source: selector{Kind: "ConfigMap", FieldPath: "metadata.labels.[" + marks.InstallLabel + "]"}}
	for _, object := range objects {
		rename.Targets = append(rename.Targets, targetsIn(object)...)
	}
	return []replacement{rename}
}

// kustomize writes a base for the node NODE, and a component that puts the real name in every place that has it.
func kustomize(plan install.Plan) (files, error) {
	plan.Sharing = install.OwnPolicies
	// An overlay generates the ConfigMap.
	objects := slices.DeleteFunc(plan.Host(), func(o install.Object) bool { return o.GetKind() == "ConfigMap" })
	if err := restartByItself(ofKind(objects, "Deployment")); err != nil {
		return nil, err
	}
	base, err := yamlFile("# The RBAC rules are those of the default config, with every built-in plugin.\n", objects...)
	if err != nil {
		return nil, err
	}
	about := "Names the base's objects after the label " + marks.InstallLabel + " of the overlay's ConfigMap."
	node, err := component{Replacements: renames(objects)}.file(about)
	if err != nil {
		return nil, err
	}
	namespace, err := yamlFile("", plan.HostNamespace())
	return files{
		"manifests/kustomize/base/farnode.yaml":       base,
		"manifests/kustomize/example/namespace.yaml":  namespace,
		"manifests/kustomize/node/kustomization.yaml": node,
	}, err
}

// restartByItself replaces the checksum: kustomize can hash only a whole file, so farnode has to tell when it needs a restart.
func restartByItself(deployment install.Object) error {
	unstructured.RemoveNestedField(deployment.Object, "spec", "template", "metadata", "annotations", marks.ChecksumAnnotation)
	path := []string{"spec", "template", "spec", "containers"}
	containers, _, err := unstructured.NestedSlice(deployment.Object, path...)
	if err != nil {
		return err
	}
	container := containers[0].(map[string]any)
	container["args"] = append(container["args"].([]any), "--exit-for-restart")
	return unstructured.SetNestedSlice(deployment.Object, containers, path...)
}

// targetsIn returns the places in an object that hold the node's name.
func targetsIn(object install.Object) (targets []target) {
	paths := map[part][]string{}
	findPlaceholders(object.Object, "", paths)
	// The object's own name goes last, since the other targets select it by that.
	const ownName = "metadata.name"
	last := partOf(object.GetName())
	paths[last] = append(slices.DeleteFunc(paths[last], func(path string) bool { return path == ownName }), ownName)
	parts := slices.SortedFunc(maps.Keys(paths), func(a, b part) int { return cmp.Compare(a.Index, b.Index) })
	parts = append(slices.DeleteFunc(parts, func(p part) bool { return p == last }), last)
	selects := selector{Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
	for _, p := range parts {
		targets = append(targets, target{Select: selects, FieldPaths: paths[p], Options: p})
	}
	return targets
}

func partOf(text string) part {
	if text == placeholder {
		return part{}
	}
	return part{"-", slices.Index(strings.Split(text, "-"), placeholder)}
}

func findPlaceholders(value any, path string, found map[part][]string) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			step := key
			if strings.Contains(key, ".") {
				step = "[" + key + "]"
			}
			findPlaceholders(value[key], path+"."+step, found)
		}
	case []any:
		for i, item := range value {
			findPlaceholders(item, path+"."+strconv.Itoa(i), found)
		}
	case string:
		if slices.Contains(strings.Split(value, "-"), placeholder) {
			found[partOf(value)] = append(found[partOf(value)], path[1:])
		}
	}
}

// remoteRole is for an owner who has no farnode binary.
func remoteRole(plan install.Plan) (files, error) {
	plan.Config.Remote.Namespace = "any"
	plan.RemoteAccount = marks.Manager
	objects := plan.Remote(rbac.Remote(&plan.Config, plan.Definitions))
	for _, object := range objects {
		object.SetNamespace("")
		object.SetLabels(nil)
		if subjects, _ := object.Object["subjects"].([]any); len(subjects) > 0 {
			delete(subjects[0].(map[string]any), "namespace")
		}
	}
	data, err := yamlFile("# All that farnode needs on the remote, with every built-in plugin. "+
		"Apply it in the namespace that farnode may use.\n"+
		"# docs/reference/rbac.md says what each rule is for.\n", objects...)
	return files{"manifests/remote/role.yaml": data}, err
}
