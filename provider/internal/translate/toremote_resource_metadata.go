package translate

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Names also stand in labels and annotations, where no CRD shows them. A definition lists those that its operator reads.
// Those that a batch scheduler reads are the same for every kind, and are listed here.
var (
	queueKeys = []string{
		"volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "kai.scheduler/queue", "yunikorn.apache.org/queue",
	}
	podGroupKeys = []string{"scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name", "scheduling.x-k8s.io/pod-group"}
	// picksNodes matches the JSON in taskGroupsKey if it gives YuniKorn's placeholder pods a choice of nodes.
	picksNodes = regexp.MustCompile(`(?i)"(nodeSelector|affinity)"\s*:\s*\{\s*"`)
)

const taskGroupsKey = "yunikorn.apache.org/task-groups"

// eachMetadataMap visits the labels and the annotations in every metadata at or below a value, but for those inside pod specs.
func eachMetadataMap(value any, visit func(entries map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachMetadataMap(item, visit)
		}
	case map[string]any:
		if _, isPodSpec := value["containers"]; isPodSpec {
			return
		}
		metadata, _ := value["metadata"].(map[string]any)
		for _, field := range []string{"labels", "annotations"} {
			if entries, isMap := metadata[field].(map[string]any); isMap {
				visit(entries)
			}
		}
		for _, field := range value {
			eachMetadataMap(field, visit)
		}
	}
}

// schedulerEntries returns the labels and annotations that speak to a batch scheduler, each once, with its key in Tail.
// It leaves out those that the definition has a reference for.
func schedulerEntries(d *kinds.Definition, object map[string]any) (found []kinds.Place) {
	keys := slices.Concat(queueKeys, podGroupKeys, []string{taskGroupsKey})
	add := func(entry kinds.Place) {
		isListed := func(ref kinds.Reference) bool { return slices.ContainsFunc(ref.Path.Find(object), entry.IsAt) }
		isNew := slices.Contains(keys, entry.Tail) && !slices.ContainsFunc(found, entry.IsAt)
		if isNew && !slices.ContainsFunc(d.References, isListed) {
			found = append(found, entry)
		}
	}
	addFrom := func(entries map[string]any) {
		for _, key := range keys {
			if value, has := entries[key]; has {
				add(kinds.Place{Value: value, Parent: entries, Key: key, Tail: key})
			}
		}
	}
	eachMetadataMap(object, addFrom)
	for _, path := range d.ChildMetadata {
		for _, place := range path.Find(object) {
			entries, _ := place.Value.(map[string]any)
			addFrom(entries)
		}
	}
	for _, pod := range d.Pods {
		for _, path := range slices.Concat(pod.Labels, pod.Annotations) {
			for _, place := range path.Find(object) {
				entries, _ := place.Value.(map[string]any)
				addFrom(entries)
			}
		}
		for _, path := range slices.Concat(pod.LabelKeys, pod.AnnotationKeys) {
			for _, place := range path.Find(object) {
				add(place)
			}
		}
	}
	return found
}

// schedulerKeys handles the labels and annotations that speak to a batch scheduler.
func (n *renamer) schedulerKeys(d *kinds.Definition, object map[string]any) {
	for _, entry := range schedulerEntries(d, object) {
		value, _ := entry.Value.(string)
		switch {
		case slices.Contains(queueKeys, entry.Tail):
			n.reference(kinds.Reference{To: kinds.Queue}, entry)
		case slices.Contains(podGroupKeys, entry.Tail):
			n.podGroup(entry, value)
		case picksNodes.MatchString(value):
			n.refuse("%s cannot be forwarded with a nodeSelector or an affinity, which are about the host's nodes; "+
				"leave those out, or have an overlay write it for the remote", entry.Tail)
		}
	}
}

// queue returns the remote's queue for a name, or none. A queue of the same name there may be missing, or be somebody else's share.
func (n *renamer) queue(host string) string {
	remote, found := n.rules.Config.Mappings.Queues.Lookup(n.namespace, host)
	if !found {
		n.notes = append(n.notes, fmt.Sprintf("queue %q is not in mappings.queues, so the copy names none", host))
	}
	return remote
}

// podGroup leaves out a name that is not mapped. Its pods would wait for ever for that group, or join somebody else's.
func (n *renamer) podGroup(entry kinds.Place, host string) {
	if _, found := n.rules.Config.Mappings.PodGroups.Lookup(n.namespace, host); found {
		n.reference(kinds.Reference{To: kinds.SchedulingGroup}, entry)
		return
	}
	n.notes = append(n.notes, fmt.Sprintf("PodGroup %q is not in mappings.podGroups, so %s is left out", host, entry.Tail))
	delete(entry.Parent, entry.Key)
}

// nodeLabel refuses the key of a label that only virtual nodes have. The operator would look for it on the remote's nodes for ever.
func (n *renamer) nodeLabel(key string) {
	if marks.Ours(key) {
		n.refuse("the node label %q cannot be forwarded: only the host's virtual nodes have it, and the whole job goes to remote %q; "+
			"name a label of the remote's nodes", key, n.node())
	}
}

// nodeLabelKeys rewrites the keys of node labels that stand outside any pod spec.
func (w rewriter) nodeLabelKeys(d *kinds.Definition, object map[string]any) {
	for _, ref := range d.References {
		if ref.To != kinds.NodeLabel {
			continue
		}
		for _, place := range ref.Path.Find(object) {
			editNames(ref, place, func(key *string, _ ...string) { w.label(key) })
		}
	}
}
