package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/kinds"
)

const multusNetworks = "k8s.v1.cni.cncf.io/networks"

// networkAnnotations name the NetworkAttachmentDefinitions by which Multus gives a pod its interfaces. A remote without
// Multus would ignore them, and one with it would attach whatever has the name there. So they are mapped, like claims.
var networkAnnotations = []string{multusNetworks, "v1.multus-cni.io/default-network"}

// mapNetworks returns the value of one of networkAnnotations for the remote. It is empty if no network is left.
func (r Rules) mapNetworks(hostNamespace, key, value string) (string, error) {
	n := renamer{rules: r, namespace: hostNamespace, writing: true}
	mapped, err := editNetworks(value, func(name string) string {
		name = strings.TrimPrefix(name, hostNamespace+"/")
		n.mapped("NetworkAttachmentDefinition", "networks", r.Config.Mappings.Networks, &name)
		return name
	})
	if err != nil {
		mapped = value
		n.refuse("the annotation %s %v", key, err)
	}
	if n.err != nil {
		return "", n.err
	}
	return mapped, nil
}

// mapJobNetworks does the same wherever a custom resource has annotations for its pods.
func (r Rules) mapJobNetworks(d *kinds.Definition, object map[string]any, hostNamespace string) error {
	// Several of a kind's pods may take their annotations from one map.
	seen := sets.New[string]()
	for _, place := range podAnnotationPlaces(d, object) {
		value, isText := place.Value.(string)
		if !isText || !slices.Contains(networkAnnotations, place.Tail) || seen.Has(place.Where) {
			continue
		}
		seen.Insert(place.Where)
		mapped, err := r.mapNetworks(hostNamespace, place.Tail, value)
		if err != nil {
			return err
		}
		if mapped == "" {
			delete(place.Parent, place.Key)
		} else {
			place.Set(mapped)
		}
	}
	return nil
}

// podAnnotationPlaces returns each annotation of an object's pods, with its key as the Tail.
func podAnnotationPlaces(d *kinds.Definition, object map[string]any) (places []kinds.Place) {
	addEntries := func(where string, value any) {
		entries, _ := value.(map[string]any)
		for _, key := range sets.List(sets.KeySet(entries)) {
			places = append(places, kinds.Place{Where: where + "." + key, Value: entries[key], Parent: entries, Key: key, Tail: key})
		}
	}
	for _, pod := range d.Pods {
		for _, place := range pod.Template.Find(object) {
			template, _ := place.Value.(map[string]any)
			metadata, _ := template["metadata"].(map[string]any)
			addEntries(place.Where+".metadata.annotations", metadata["annotations"])
		}
		for _, path := range pod.Annotations {
			for _, place := range path.Find(object) {
				addEntries(place.Where, place.Value)
			}
		}
		for _, path := range pod.AnnotationKeys {
			places = append(places, path.Find(object)...)
		}
	}
	return places
}

// editNetworks renames each network in a list, which Multus takes as "NAME@INTERFACE, ..." or as JSON.
// A name may start with a namespace and a slash. An empty one leaves the network out.
func editNetworks(list string, rename func(string) string) (string, error) {
	if strings.ContainsAny(list, `[{"`) {
		return editJSONNetworks(list, rename)
	}
	var kept []string
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		name, _, _ := strings.Cut(item, "@")
		if name == "" {
			continue
		}
		if renamed := rename(name); renamed != "" {
			kept = append(kept, renamed+strings.TrimPrefix(item, name))
		}
	}
	return strings.Join(kept, ","), nil
}

func editJSONNetworks(list string, rename func(string) string) (string, error) {
	var networks, kept []map[string]any
	if json.Unmarshal([]byte(list), &networks) != nil {
		return "", errors.New("is not a JSON list of networks")
	}
	for _, network := range networks {
		if err := checkNetworkKeys(network); err != nil {
			return "", err
		}
		name, _ := network["name"].(string)
		if name == "" {
			return "", errors.New("lists a network with no name")
		}
		if namespace, _ := network["namespace"].(string); namespace != "" {
			name = namespace + "/" + name
		}
		if name = rename(name); name == "" {
			continue
		}
		delete(network, "namespace")
		network["name"] = name
		if namespace, rest, hasNamespace := strings.Cut(name, "/"); hasNamespace {
			network["namespace"], network["name"] = namespace, rest
		}
		kept = append(kept, network)
	}
	if len(kept) == 0 {
		return "", nil
	}
	data, err := json.Marshal(kept)
	return string(data), err
}

// checkNetworkKeys refuses another spelling of the keys that are mapped. Multus ignores case, and would read that one too.
func checkNetworkKeys(network map[string]any) error {
	for _, key := range sets.List(sets.KeySet(network)) {
		for _, mapped := range []string{"name", "namespace"} {
			if key != mapped && strings.EqualFold(key, mapped) {
				return fmt.Errorf("has the key %q; write it as %q", key, mapped)
			}
		}
	}
	return nil
}
