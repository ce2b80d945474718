package untaken

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/marks"
)

// maxNames bounds the nodes that one message lists.
const maxNames = 12

// Explain says why no node takes a workload. It is nil if one does, or itself says why not.
// mayUse reports whether the workload's namespace may use a node. The others are not named, nor told from nodes that do not exist.
func Explain(a Ask, nodes []Node, mayUse func(Node) bool) *fault.Fault {
	if AnyLooksAfter(a, nodes) {
		return nil
	}
	var usable, selected []Node
	for _, n := range nodes {
		isUsable := n.Publishes && mayUse(n)
		if isUsable {
			usable = append(usable, n)
		}
		if mayBeUsable := isUsable || !n.Publishes; mayBeUsable && a.Selects(n.Labels) {
			selected = append(selected, n)
		}
	}
	if len(selected) == 0 {
		return explainNoMatch(a, usable)
	}
	return explainSelected(a, selected)
}

// explainSelected names the cause that is the most likely to pass, and the nodes that have it.
func explainSelected(a Ask, selected []Node) *fault.Fault {
	var down, unwatched, off []string
	for _, n := range selected {
		switch {
		case n.Down:
			down = append(down, n.Name)
		case slices.Contains(n.Unwatched, a.Definition.Resource.String()):
			unwatched = append(unwatched, n.Name)
		default:
			off = append(off, n.Name)
		}
	}
	switch {
	case len(down) > 0:
		return fault.Wait(fault.NodeDown, "it selects %s, and no farnode is running for %s; farnode doctor %s says why",
			a.Selector(), firstFew(down), down[0])
	case len(unwatched) > 0:
		return fault.Wait(fault.HostError, "it selects %s, and the host does not let %s watch %s; farnode doctor %s prints the rule",
			a.Selector(), firstFew(unwatched), a.Definition.Resource, unwatched[0])
	default:
		return fault.Wait(fault.PluginOff, "it selects %s, and the plugin %q, which forwards the kind %s, is off on %s; "+
			"add it to enabledPlugins in the node's config, as with farnode join %s --enabled-plugins LIST, where LIST has all that are to be on",
			a.Selector(), a.Definition.Plugin, a.Object.Kind, firstFew(off), off[0])
	}
}

func explainNoMatch(a Ask, usable []Node) *fault.Fault {
	lack := fmt.Sprintf("it selects %s, and namespace %q may use no such node", a.Selector(), a.Object.Namespace)
	if len(usable) == 0 {
		return fault.Wait(fault.NoSuchNode, "%s, nor any other; see host.namespaces in farnode's config", lack)
	}
	var names []string
	for _, n := range usable {
		if pool := n.Labels[marks.PoolLabel]; pool != "" {
			names = append(names, fmt.Sprintf("%s (pool %s)", n.Name, pool))
		} else {
			names = append(names, n.Name)
		}
	}
	for _, r := range a.requirements() {
		if meant := likelyMeant(r, usable); meant != "" {
			return fault.Wait(fault.NoSuchNode, "%s; did you mean %s? It may use %s", lack, meant, firstFew(names))
		}
	}
	return fault.Wait(fault.NoSuchNode, "%s%s. It may use %s", lack, labelsOfNamed(a, usable), firstFew(names))
}

// likelyMeant returns a requirement with its key or its value put right, or "".
func likelyMeant(r corev1.NodeSelectorRequirement, nodes []Node) string {
	_, name, _ := strings.Cut(r.Key, "/")
	if key := marks.Prefix + spelling.Nearest(name, labelNames); key != r.Key && key != marks.Prefix {
		return key
	}
	if r.Operator != corev1.NodeSelectorOpIn {
		return ""
	}
	known := valuesOf(r.Key, nodes)
	for _, value := range r.Values {
		if slices.Contains(known, value) {
			continue
		}
		// A node's name under the pool's key, or the other way round, or either under a key that farnode does not have.
		for _, key := range []string{marks.ClusterLabel, marks.PoolLabel} {
			if slices.Contains(valuesOf(key, nodes), value) {
				return key + "=" + value
			}
		}
		if nearest := spelling.Nearest(value, known); nearest != "" {
			return r.Key + "=" + nearest
		}
	}
	return ""
}

// labelsOfNamed is for a right name beside another label. It says what that node has.
func labelsOfNamed(a Ask, nodes []Node) string {
	for _, n := range nodes {
		namesIt := func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == marks.ClusterLabel && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, n.Name)
		}
		if !slices.ContainsFunc(a.requirements(), namesIt) {
			continue
		}
		has := marks.ClusterLabel + "=" + n.Name
		if pool := n.Labels[marks.PoolLabel]; pool != "" {
			has += ", " + marks.PoolLabel + "=" + pool
		}
		return fmt.Sprintf("; node %q has only %s", n.Name, has)
	}
	return ""
}

func valuesOf(key string, nodes []Node) (values []string) {
	for _, n := range nodes {
		if value, has := n.Labels[key]; has {
			values = append(values, value)
		}
	}
	return values
}

func firstFew(names []string) string {
	if len(names) <= maxNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
}
