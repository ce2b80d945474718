// Package placement decides which workloads belong to this node, and what room it offers.
//
// It makes no request. Policy judges a workload by its selectors and the config, and Readings turn the remote's
// quotas and nodes into a Capacity, of which published.go says what the Node shows.
// The files named cel_ say what Policy says as CEL, which the host's admission
// evaluates even while farnode is down. A test holds the two to the same answers.
package placement

import (
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// NamespaceLabels reads the labels of a host namespace. It is called only if the config selects by them.
type NamespaceLabels func(ctx context.Context, namespace string) (labels.Set, error)

// Policy is what the config says about who and what may use the node.
type Policy struct {
	// RemoteAccount returns farnode's own service account on the remote. It may be nil.
	RemoteAccount func() types.NamespacedName
	// ParentKinds are the kinds whose objects may have made others. Without them, every object stands for itself.
	ParentKinds []ParentKind

	config     *config.Config
	node       translate.NodeLabels
	namespaces NamespaceLabels
}

// NewPolicy returns the policy of a config.
func NewPolicy(c *config.Config, namespaces NamespaceLabels) *Policy {
	return &Policy{config: c, node: translate.LabelsOf(c), namespaces: namespaces}
}

// Config returns the config that the policy comes from.
func (p *Policy) Config() *config.Config { return p.config }

// Labels returns the labels by which workloads select the node.
func (p *Policy) Labels() translate.NodeLabels { return p.node }

// Choice is what a workload's selectors and the config say about this node.
type Choice struct {
	// Wanted says that the workload asks for this node, or is routed to it.
	Wanted bool
	// Exclusive says that no other node could take it, so that this one must answer for it.
	Exclusive bool
	// Split says that its parts select different clusters or pools, or this node and a label that it lacks, for which it is refused.
	Split bool
	// Refusal is a terminal fault that says why it cannot run here.
	Refusal error
	// Parent names the forwarded object that it was made for, and because of which it is not Wanted.
	Parent string
	// QueuedInParts says that it is not Wanted only because Kueue is to admit its pods or runs on the host.
	QueuedInParts bool
}

// refused is the choice for a workload that only this node can answer for, and that cannot run on it.
func refused(format string, args ...any) Choice {
	return Choice{Wanted: true, Exclusive: true, Refusal: fault.Refuse(format, args...)}
}

// Resource judges a custom resource.
func (p *Policy) Resource(ctx context.Context, d *kinds.Definition, object *unstructured.Unstructured) (Choice, error) {
	choice, err := p.choose(ctx, d, object)
	if err != nil || !choice.Wanted {
		return choice, err
	}
	if d.IsQueuedInParts(object) {
		return Choice{QueuedInParts: true}, nil
	}
	return p.asChild(ctx, d, object, choice)
}

// choose judges a custom resource by its own selectors and labels.
func (p *Policy) choose(ctx context.Context, d *kinds.Definition, object *unstructured.Unstructured) (Choice, error) {
	s := p.selectAll(SelectorsOf(d, object))
	namesNode := s.clusters.Has(p.config.NodeName)
	namesSeveralPools := s.pools.Len() > 1 && s.pools.Has(p.config.Pool)
	concernsNode := namesNode || namesSeveralPools
	switch {
	case !s.matches && concernsNode:
		choice := p.refuseMismatch(s)
		choice.Split = true
		return choice, nil
	case !s.matches:
		return Choice{}, nil
	case s.optedIn:
		return p.ifAllowed(ctx, object.GetNamespace(), Choice{Wanted: true, Exclusive: namesNode})
	default:
		return p.routed(ctx, d.Plugin, object)
	}
}

// refuseMismatch is for an object that names the node or its pool, and also rules it out.
func (p *Policy) refuseMismatch(s jointSelection) Choice {
	if s.unmet.Len() == 0 || s.unmet.Has(marks.ClusterLabel) || s.pools.Len() > 1 {
		return refused("its parts select different clusters or pools (%v), but it can run on one cluster only", sets.List(s.clusters.Union(s.pools)))
	}
	has := labels.Set(maps.Clone(p.node))
	maps.DeleteFunc(has, func(key, _ string) bool { return !marks.Ours(key) })
	return refused("it selects node %q, and its selector on %s rules that node out, which has only %s",
		p.config.NodeName, strings.Join(sets.List(s.unmet), " and "), has)
}

// SelectorsOf returns all the pod specs by which a custom resource selects nodes.
func SelectorsOf(d *kinds.Definition, object *unstructured.Unstructured) []*corev1.PodSpec {
	return append(translate.PodSpecs(d, object.Object), labelsAsSpecs(object)...)
}

// Disowns reports whether a job that this node has claimed now says that it is to run somewhere else.
// selected says that it was claimed for its selectors. A route that has gone since moves nothing.
func (p *Policy) Disowns(ctx context.Context, d *kinds.Definition, object *unstructured.Unstructured, selected bool) (bool, error) {
	s := p.selectAll(SelectorsOf(d, object))
	isSplit := s.clusters.Len() > 1 || s.pools.Len() > 1
	switch {
	case s.matches && s.optedIn:
		return false, nil
	case translate.IsSuspended(object):
		// Its edit may be half done, or Kueue may have yet to choose its next flavour.
		return s.optedIn && !isSplit, nil
	case !s.matches:
		return true, nil
	case !selected && object.GetLabels()[marks.KueueQueueLabel] == "":
		return false, nil
	}
	choice, err := p.routed(ctx, d.Plugin, object)
	return err == nil && !choice.Wanted, err
}

// labelsAsSpecs lets an object's own cluster and pool labels count as one more nodeSelector each.
func labelsAsSpecs(object metav1.Object) []*corev1.PodSpec {
	var specs []*corev1.PodSpec
	for _, key := range []string{marks.ClusterLabel, marks.PoolLabel} {
		if value, ok := object.GetLabels()[key]; ok {
			specs = append(specs, &corev1.PodSpec{NodeSelector: map[string]string{key: value}})
		}
	}
	return specs
}

// jointSelection is what the pod specs of one custom resource say together.
type jointSelection struct {
	// optedIn holds if any spec opts in, and matches if the node meets them all.
	optedIn, matches bool
	// clusters and pools are those that the specs name.
	clusters, pools sets.Set[string]
	// unmet are the labels by which they rule the node out.
	unmet sets.Set[string]
}

func (p *Policy) selectAll(specs []*corev1.PodSpec) jointSelection {
	joint := jointSelection{matches: true, clusters: sets.New[string](), pools: sets.New[string](), unmet: sets.New[string]()}
	for _, spec := range specs {
		s := p.node.Select(spec)
		joint.optedIn = joint.optedIn || s.OptedIn
		joint.matches = joint.matches && s.Matches
		joint.clusters.Insert(s.Cluster)
		joint.pools.Insert(s.Pool)
		joint.unmet.Insert(p.node.UnmetKeys(spec)...)
	}
	joint.clusters.Delete("")
	joint.pools.Delete("")
	return joint
}

// routed judges an object that selects no cluster by the config's routes. One from a namespace that may
// not use the node is left alone and not refused, because nobody asked to send it here.
func (p *Policy) routed(ctx context.Context, plugin string, object metav1.Object) (Choice, error) {
	for _, route := range p.config.RoutesFor(plugin) {
		matches, err := p.routeMatches(ctx, route, object)
		if err != nil {
			return Choice{}, err
		}
		if matches {
			choice, err := p.ifAllowed(ctx, object.GetNamespace(), Choice{Wanted: true})
			return Choice{Wanted: choice.Wanted && choice.Refusal == nil}, err
		}
	}
	return Choice{}, nil
}

func (p *Policy) routeMatches(ctx context.Context, route config.Route, object metav1.Object) (bool, error) {
	inNamespaces := len(route.Namespaces) == 0 || route.Namespaces.Match(object.GetNamespace())
	if !inNamespaces || !selects(route.Selector, object.GetLabels()) {
		return false, nil
	}
	return p.namespaceMatches(ctx, route.NamespaceSelector, object.GetNamespace())
}
