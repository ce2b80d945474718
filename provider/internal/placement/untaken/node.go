package untaken

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Offer is what a node takes, and from whom. It is JSON in marks.ServesAnnotation.
type Offer struct {
	// Labels are those that farnode answers to. Somebody may have put more on the Node.
	Labels translate.NodeLabels `json:"labels"`
	// Kinds are the resources of its enabled plugins, and Unwatched those of them that the host serves and does not let it see.
	Kinds     []string `json:"kinds,omitempty"`
	Unwatched []string `json:"unwatched,omitempty"`

	// These are the settings by which placement.Policy admits a namespace.
	Namespaces        config.Patterns       `json:"namespaces,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	RemoteNamespace   string                `json:"remoteNamespace,omitempty"`
	RemoteNamespaces  []string              `json:"remoteNamespaces,omitempty"`
}

// OfferOf returns the offer of a config.
func OfferOf(c *config.Config, enabled []*kinds.Definition) Offer {
	o := Offer{
		Labels: translate.LabelsOf(c), Namespaces: c.Host.Namespaces, NamespaceSelector: c.Host.NamespaceSelector,
		RemoteNamespace: c.Remote.Namespace, RemoteNamespaces: c.Remote.Namespaces,
	}
	for _, d := range enabled {
		o.Kinds = append(o.Kinds, d.Resource.String())
	}
	slices.Sort(o.Kinds)
	o.Kinds = slices.Compact(o.Kinds)
	return o
}

// Annotation returns the value for marks.ServesAnnotation.
func (o Offer) Annotation() string {
	text, err := json.Marshal(o)
	utilruntime.Must(err)
	return string(text)
}

// Admits reports whether a host namespace may use the node.
func (o Offer) Admits(ctx context.Context, namespace string, labelsOf placement.NamespaceLabels) (bool, error) {
	c := &config.Config{
		Host:   config.Host{Namespaces: o.Namespaces, NamespaceSelector: o.NamespaceSelector},
		Remote: config.Remote{Namespace: o.RemoteNamespace, Namespaces: o.RemoteNamespaces},
	}
	err := placement.NewPolicy(c, labelsOf).Admits(ctx, namespace)
	if fault.IsTerminal(err) {
		return false, nil
	}
	return err == nil, err
}

// Sees reports whether the node watches a workload's kind, to take it.
func (o Offer) Sees(a Ask) bool {
	if a.Definition == nil {
		return true
	}
	resource := a.Definition.Resource.String()
	return slices.Contains(o.Kinds, resource) && !slices.Contains(o.Unwatched, resource)
}

// Node is a virtual node.
type Node struct {
	Name string
	Offer
	// Publishes is false for an older release, of whose Offer only the labels are known.
	Publishes bool
	// Down says that the host no longer hears from its farnode. A restart is over before that.
	Down bool
}

// NodesOf returns the virtual ones of the host's nodes, in the order of their names.
func NodesOf(all []corev1.Node) (nodes []Node) {
	for i := range all {
		object := &all[i]
		if object.Labels[marks.ClusterLabel] != object.Name {
			continue
		}
		n := Node{Name: object.Name, Down: placement.NodeCondition(object, corev1.NodeReady).Status == corev1.ConditionUnknown}
		n.Publishes = json.Unmarshal([]byte(object.Annotations[marks.ServesAnnotation]), &n.Offer) == nil
		if !n.Publishes {
			n.Offer = Offer{Labels: translate.NodeLabels(labels.Merge(object.Labels, placement.WithheldLabels(object)))}
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// looksAfter reports whether the node takes a workload, or itself says why not.
func (n Node) looksAfter(a Ask) bool {
	maySee := !n.Publishes || n.Sees(a)
	return !n.Down && maySee && a.Selects(n.Labels)
}

// AnyLooksAfter reports whether Explain would return nil.
func AnyLooksAfter(a Ask, nodes []Node) bool {
	return slices.ContainsFunc(nodes, func(n Node) bool { return n.looksAfter(a) })
}

// Rank returns how many nodes have their turn to speak before this one.
func Rank(nodes []Node, name string) (rank int) {
	for _, n := range nodes {
		if n.Name < name && n.Publishes && !n.Down {
			rank++
		}
	}
	return rank
}
