// Package inventory reads from the host what a node has to do, for the commands. It needs no running farnode.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Workload is a pod or custom resource that is a node's, or asks for it.
type Workload struct {
	Kind      string          `json:"kind"`
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Created   metav1.Time     `json:"created"`
	State     translate.State `json:"state"`
	Copy      marks.Copy      `json:"copy,omitzero"`
	// Reason and Message say why it waits or failed.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// Taken says that it is bound to the node, or claimed by it.
	Taken      bool                       `json:"-"`
	Definition *kinds.Definition          `json:"-"`
	Pod        *corev1.Pod                `json:"-"`
	Resource   *unstructured.Unstructured `json:"-"`
	Record     marks.Record               `json:"-"`
	UID        types.UID                  `json:"-"`

	// isInLine says that it is Taken, and still waits for room. node is the member of a pool that has taken it.
	isInLine bool
	node     string
}

// Source names the workload as its copy does.
func (w Workload) Source() marks.Source {
	return marks.Source{NamespacedName: types.NamespacedName{Namespace: w.Namespace, Name: w.Name}, UID: w.UID}
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Unfinished reports whether the node has taken it and it has not ended.
func (w Workload) Unfinished() bool {
	active := w.State == translate.StateWaiting || w.State == translate.StateRunning
	return w.Taken && active
}

// Work is all that a node has on the host.
type Work struct {
	Workloads []Workload
	Shadows   []*corev1.Pod
	renames   pool.Renames
}

// Unfinished returns the workloads that would be lost without the node.
func (w Work) Unfinished() []Workload {
	return slices.DeleteFunc(slices.Clone(w.Workloads), func(w Workload) bool { return !w.Unfinished() })
}

// Inventory lists each thing once, however many nodes are asked about.
type Inventory struct {
	host       *cluster.Host
	pods       map[string][]*corev1.Pod
	resources  map[schema.GroupVersionResource][]*unstructured.Unstructured
	namespaces map[string]labels.Set
	// These are nil until they have been read.
	warnings   []*corev1.Event
	priorities *priorities
}

// New returns an Inventory that has read nothing yet.
func New(host *cluster.Host) *Inventory {
	return &Inventory{
		host:       host,
		pods:       map[string][]*corev1.Pod{},
		resources:  map[schema.GroupVersionResource][]*unstructured.Unstructured{},
		namespaces: map[string]labels.Set{},
	}
}

// Of returns the work of the node that c configures, by namespace and name.
func (i *Inventory) Of(ctx context.Context, c *config.Config, definitions []*kinds.Definition) (work Work, err error) {
	policy := placement.NewPolicy(c, i.namespaceLabels)
	policy.ParentKinds = i.parentKinds(definitions)
	if work, err = i.podsOf(ctx, c); err != nil {
		return work, err
	}
	for _, kind := range crds.Kinds(definitions) {
		d, objects, err := i.Resources(ctx, kind)
		if err != nil {
			return work, err
		}
		for _, object := range objects {
			w, owner := describeResource(d, object)
			forNode := owner == c.NodeName
			if owner == "" && d.Outcome(object) == kinds.Unfinished {
				choice, err := policy.Resource(ctx, d, object)
				if err != nil {
					return work, err
				}
				forNode = choice.Wanted
			}
			if forNode {
				work.Workloads = append(work.Workloads, w)
			}
		}
	}
	work.renames = pool.RenamesOf(c.Rewrites)
	work.noteWaitingShadows()
	slices.SortFunc(work.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return work, nil
}

func describe(d *kinds.Definition, object metav1.Object, state translate.State) Workload {
	record := marks.RecordOf(object)
	return Workload{
		Kind: d.Resource.Kind, Namespace: object.GetNamespace(), Name: object.GetName(), Created: object.GetCreationTimestamp(),
		State: state, Copy: record.Copy, Record: record, Definition: d, UID: object.GetUID(),
	}
}

// describeResource also returns the node that has claimed or run the object, if any.
func describeResource(d *kinds.Definition, object *unstructured.Unstructured) (w Workload, owner string) {
	ranOn, started := translate.RanOn(object), translate.HasStarted(d, object)
	if isHandedBack := marks.RecordOf(object).By.Node != ""; isHandedBack {
		ranOn, started = "", false
	}
	owner = cmp.Or(marks.Holder(object), ranOn)
	w = describe(d, object, translate.StateOf(d.Outcome(object), started))
	w.Resource = object
	w.Taken = owner != ""
	return w, owner
}

func describePod(pod *corev1.Pod) Workload {
	w := describe(kinds.PlainPod, pod, translate.StateOf(kinds.PodOutcome(pod), pod.Status.Phase == corev1.PodRunning))
	w.Pod = pod
	w.Taken = pod.Spec.NodeName != "" || marks.Holder(pod) != ""
	w.Reason, w.Message = causeOf(pod)
	return w
}

func (i *Inventory) podsOf(ctx context.Context, c *config.Config) (Work, error) {
	bound, err := i.podsOn(ctx, c.NodeName)
	if err != nil {
		return Work{}, err
	}
	unbound, err := i.podsOn(ctx, "")
	if err != nil {
		return Work{}, err
	}
	return workAmong(c, bound, unbound), nil
}

// podsOn takes an empty name for the pods that have no node.
func (i *Inventory) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	if pods, listed := i.pods[node]; listed {
		return pods, nil
	}
	pods, err := List[*corev1.Pod](ctx, i.host.Core.CoreV1().Pods(metav1.NamespaceAll).List, cluster.PodsOn(node))
	if err != nil {
		return nil, fmt.Errorf("listing pods on the host: %w", err)
	}
	i.pods[node] = pods
	return pods, nil
}

// workAmong picks the node's work from the pods that are bound to it, and from those that have no node.
func workAmong(c *config.Config, bound, unbound []*corev1.Pod) (work Work) {
	own := translate.LabelsOf(c)
	for _, pod := range bound {
		if marks.IsShadow(pod) {
			work.Shadows = append(work.Shadows, pod)
		} else if placement.OptedIn(own, pod) {
			work.Workloads = append(work.Workloads, describePod(pod))
		}
	}
	for _, pod := range unbound {
		if isForNode(c.NodeName, own, pod) {
			work.Workloads = append(work.Workloads, describePod(pod))
		}
	}
	return work
}

// isForNode reports whether a node has claimed a pod that is not bound, or may still take it.
func isForNode(node string, own translate.NodeLabels, pod *corev1.Pod) bool {
	if marks.IsQuotaPod(pod) {
		return false
	}
	if holder := marks.Holder(pod); holder != "" {
		return holder == node
	}
	asksForNode := placement.OptedIn(own, pod) && own.Select(&pod.Spec).Matches
	return asksForNode && kinds.PodOutcome(pod) == kinds.Unfinished
}

// Resources returns the host's objects of a kind, and the definition of their version. That is nil if the host serves none.
func (i *Inventory) Resources(ctx context.Context, kind crds.Kind) (*kinds.Definition, []*unstructured.Unstructured, error) {
	for _, d := range kind {
		resource := d.Resource.GVR()
		if objects, listed := i.resources[resource]; listed {
			return d, objects, nil
		}
		objects, err := List[*unstructured.Unstructured](ctx, i.host.Dynamic.Resource(resource).List, "")
		if apierrors.IsNotFound(err) {
			continue
		}
		if apierrors.IsForbidden(err) {
			// A kind that does not exist is forbidden too.
			if served, discoveryErr := kind.ServedBy(ctx, &i.host.Clients); discoveryErr == nil && len(served) == 0 {
				break
			}
		}
		if err != nil {
			return nil, nil, fmt.Errorf("listing %s on the host: %w", d.Resource, err)
		}
		i.resources[resource] = objects
		return d, objects, nil
	}
	return nil, nil, nil
}

// parentKinds let a Policy tell what an operator on the host has made for a forwarded object.
func (i *Inventory) parentKinds(definitions []*kinds.Definition) (parents []placement.ParentKind) {
	for _, d := range definitions {
		get := func(ctx context.Context, _ string, ref metav1.OwnerReference) (*unstructured.Unstructured, error) {
			served, objects, err := i.Resources(ctx, crds.Kind{d})
			if served == nil && err == nil {
				return nil, apierrors.NewNotFound(d.Resource.GVR().GroupResource(), ref.Name)
			}
			if at := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetUID() == ref.UID }); at >= 0 {
				return objects[at], nil
			}
			return nil, err
		}
		parents = append(parents, placement.ParentKind{Definition: d, Get: get})
	}
	return parents
}

func (i *Inventory) namespaceLabels(ctx context.Context, name string) (labels.Set, error) {
	if set, read := i.namespaces[name]; read {
		return set, nil
	}
	namespace, err := i.host.Core.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	i.namespaces[name] = namespace.Labels
	return namespace.Labels, nil
}

// List returns the items of a list, which it reads page by page.
func List[T, L runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), fields string,
) (items []T, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields}, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, err
}
