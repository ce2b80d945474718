package placement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// An operator can run one kind by making another, as a RayCluster for a RayJob. The first is the parent here, and the second
// its child. If the parent is forwarded, the remote's operator makes the child there, and one on the host must go nowhere.

// maxAncestors ends a ring of owners.
const maxAncestors = 4

// ParentKind is a kind that the node follows, and the way to its objects on the host.
type ParentKind struct {
	Definition *kinds.Definition
	// TurnedOff says that no more of its objects are taken.
	TurnedOff bool
	// Get returns nil for an object that has gone. Its error is Forbidden or NotFound if the node cannot see the kind.
	Get func(ctx context.Context, namespace string, ref metav1.OwnerReference) (*unstructured.Unstructured, error)
}

// asChild corrects the choice for an object that is wanted, if an operator on the host has made it for another.
func (p *Policy) asChild(ctx context.Context, d *kinds.Definition, object *unstructured.Unstructured, choice Choice) (Choice, error) {
	parent, err := p.forwardedParent(ctx, d, object, maxAncestors)
	switch {
	case err != nil || parent != "":
		return Choice{Parent: parent}, err
	case choice.Split && len(p.parentsOf(d, object)) > 0:
		// Its parent has stayed with the host's operator for that very reason, so that its pods go one by one.
		return Choice{}, nil
	default:
		return choice, nil
	}
}

type parentRef struct {
	ParentKind
	ref metav1.OwnerReference
}

// parentsOf counts any owner, since not every operator makes a parent the controller.
func (p *Policy) parentsOf(d *kinds.Definition, object metav1.Object) (parents []parentRef) {
	for _, ref := range object.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		for _, parent := range p.ParentKinds {
			if parent.Definition.Resource.GVK().GroupKind() == kind && parent.Definition.Makes(d.Resource) {
				parents = append(parents, parentRef{parent, ref})
			}
		}
	}
	return parents
}

// forwardedParent names an ancestor that is forwarded or may yet be, or returns "".
func (p *Policy) forwardedParent(ctx context.Context, d *kinds.Definition, child *unstructured.Unstructured, depth int) (string, error) {
	if depth == 0 {
		return "", nil
	}
	for _, parent := range p.parentsOf(d, child) {
		name := fmt.Sprintf("%s %q", parent.ref.Kind, parent.ref.Name)
		object, err := parent.Get(ctx, child.GetNamespace(), parent.ref)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return "", fmt.Errorf("reading its owner, %s, on the host: %w", name, err)
		}
		if object == nil {
			// Nothing says where it ran, and the garbage collector is about to remove its children.
			return name, nil
		}
		if forwarded, err := p.mayBeForwarded(ctx, parent.ParentKind, object); forwarded || err != nil {
			return name, err
		}
		if above, err := p.forwardedParent(ctx, parent.Definition, object, depth-1); above != "" || err != nil {
			return above, err
		}
	}
	return "", nil
}

// mayBeForwarded reports whether some node has an object, or may still take it.
func (p *Policy) mayBeForwarded(ctx context.Context, kind ParentKind, object *unstructured.Unstructured) (bool, error) {
	d := kind.Definition
	if marks.Holder(object) != "" || translate.RanOn(object) != "" {
		return true, nil
	}
	if kind.TurnedOff || d.Outcome(object) != kinds.Unfinished || d.IsQueuedInParts(object) {
		return false, nil
	}
	if translate.IsQueued(object) {
		// Its flavour may send it anywhere.
		return true, nil
	}
	if translate.StaysWithOperator(d, object) {
		return false, nil
	}
	choice, err := p.choose(ctx, d, object)
	if staysSplit := choice.Split && translate.OperatorOf(object) != ""; staysSplit || err != nil {
		return false, err
	}
	selectsSomeNode := slices.ContainsFunc(SelectorsOf(d, object), func(spec *corev1.PodSpec) bool { return p.node.Select(spec).OptedIn })
	return choice.Wanted || selectsSomeNode, nil
}

// HasParentCEL says whether the variable named object has an owner of one of the kinds that make d's.
func HasParentCEL(d *kinds.Definition, followed []*kinds.Definition, object string) string {
	var tests []string
	for _, parent := range followed {
		if r := parent.Resource; parent.Makes(d.Resource) {
			tests = append(tests, fmt.Sprintf("o.kind == %q && o.apiVersion.startsWith(%q)", r.Kind, r.Group+"/"))
		}
	}
	if len(tests) == 0 {
		return "false"
	}
	return fmt.Sprintf("%s.metadata.?ownerReferences.orValue([]).exists(o, %s)", object, strings.Join(tests, " || "))
}
