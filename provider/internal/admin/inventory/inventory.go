// Package inventory reads from the host what a node has to do, for the commands. It needs no running farnode.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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
	// Node is the virtual node that has taken it. RemoteNode is the machine that a pod runs on, and Pods are a job's.
	Node       string   `json:"node,omitempty"`
	RemoteNode string   `json:"remoteNode,omitempty"`
	Pods       []JobPod `json:"pods,omitempty"`
	Cause
	// Stale says that State is only the last that was heard, since farnode or its link is down.
	Stale bool `json:"stale,omitempty"`

	// Taken says that it is bound to the node, or claimed by it.
	Taken      bool                       `json:"-"`
	Definition *kinds.Definition          `json:"-"`
	Pod        *corev1.Pod                `json:"-"`
	Resource   *unstructured.Unstructured `json:"-"`
	Record     marks.Record               `json:"-"`
	UID        types.UID                  `json:"-"`

	// isInLine says that it is Taken, and still waits for room.
	isInLine    bool
	isExplained bool
	// reachableSince is when its node's last outage ended, if that is known.
	reachableSince time.Time
}

// object is nil for a job that is known only by its pods.
func (w Workload) object() metav1.Object {
	switch {
	case w.Pod != nil:
		return w.Pod
	case w.Resource != nil:
		return w.Resource
	default:
		return nil
	}
}

// Source names the workload as its copy does.
func (w Workload) Source() marks.Source {
	return marks.Source{NamespacedName: types.NamespacedName{Namespace: w.Namespace, Name: w.Name}, UID: w.UID}
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Unfinished reports whether the node has taken it and it has not ended.
func (w Workload) Unfinished() bool { return w.Taken && !w.HasEnded() }

// HasEnded reports whether it has succeeded or failed.
func (w Workload) HasEnded() bool { return hasEnded(w.State) }

func hasEnded(state translate.State) bool {
	return state == translate.StateSucceeded || state == translate.StateFailed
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
	host *cluster.Host
	// access is nil if a list that is forbidden is an error.
	access *access
	// pods are by field selector.
	pods       map[string][]*corev1.Pod
	resources  map[schema.GroupVersionResource][]*unstructured.Unstructured
	namespaces map[string]labels.Set
	// listedKinds holds the one namespace in which each kind has been listed, or "" for all.
	listedKinds map[string]string
	// These are nil until they have been read.
	events     *eventLog
	priorities *priorities
}

// New returns an Inventory that has read nothing yet.
func New(host *cluster.Host) *Inventory {
	return &Inventory{
		host:        host,
		pods:        map[string][]*corev1.Pod{},
		resources:   map[schema.GroupVersionResource][]*unstructured.Unstructured{},
		namespaces:  map[string]labels.Set{},
		listedKinds: map[string]string{},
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
			if owner == "" && w.isOpenOrRefused() {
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
	work.attachShadows()
	Sort(work.Workloads)
	return work, nil
}

// Sort orders workloads by namespace and name.
func Sort(workloads []Workload) {
	slices.SortFunc(workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// isOpenOrRefused reports whether a job with no claim may yet get one, or was failed by farnode. A refusal comes before the claim.
func (w Workload) isOpenOrRefused() bool {
	isRefused := w.State == translate.StateFailed && translate.OperatorOf(w.Resource) == ""
	return isRefused || !w.HasEnded()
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
	w.Node, w.Taken = owner, owner != ""
	w.Cause = causeOfJob(d, object, w.State)
	return w, owner
}

func stateOfPod(pod *corev1.Pod) translate.State {
	return translate.StateOf(kinds.PodOutcome(pod), pod.Status.Phase == corev1.PodRunning)
}

func describePod(pod *corev1.Pod) Workload {
	w := describe(kinds.PlainPod, pod, stateOfPod(pod))
	w.Pod = pod
	w.Node = cmp.Or(marks.Holder(pod), pod.Spec.NodeName)
	w.Taken = w.Node != ""
	// A pod that was made from another's YAML has that one's annotation until its own status comes.
	if hasStatus := pod.Status.StartTime != nil; hasStatus || w.Record.HasCopy() {
		w.RemoteNode = pod.Annotations[marks.RemoteNodeAnnotation]
	}
	w.Cause = causeOfPod(pod)
	w.Stale = w.Reason == stale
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
	return i.podsWith(ctx, cluster.PodsOn(node))
}

func (i *Inventory) podsWith(ctx context.Context, fields string) ([]*corev1.Pod, error) {
	if pods, listed := i.pods[fields]; listed {
		return pods, nil
	}
	pods, err := listAllowed(i.access, podsResource, func(namespace string) ([]*corev1.Pod, error) {
		return List[*corev1.Pod](ctx, i.host.Core.CoreV1().Pods(namespace).List, fields)
	})
	if err != nil {
		return nil, fmt.Errorf("listing pods on the host: %w", err)
	}
	i.pods[fields] = pods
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
	if i.access.hides(kind.Name()) {
		return nil, nil, nil
	}
	for _, d := range kind {
		resource := d.Resource.GVR()
		if objects, listed := i.resources[resource]; listed {
			return d, objects, nil
		}
		objects, err := listAllowed(i.access, kind.Name(), func(namespace string) ([]*unstructured.Unstructured, error) {
			return List[*unstructured.Unstructured](ctx, i.host.Dynamic.Resource(resource).Namespace(namespace).List, "")
		})
		if apierrors.IsNotFound(err) {
			continue
		}
		if apierrors.IsForbidden(err) {
			// A kind that does not exist is forbidden too.
			if served, discoveryErr := kind.ServedBy(ctx, &i.host.Clients); discoveryErr == nil && len(served) == 0 {
				break
			}
		}
		if i.GoesWithout(kind.Name(), err) {
			break
		}
		if err != nil {
			return nil, nil, fmt.Errorf("listing %s on the host: %w", d.Resource, err)
		}
		i.resources[resource], i.listedKinds[d.Resource.Kind] = objects, i.access.scopeOf(kind.Name())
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
	if i.GoesWithout(namespacesResource, err) {
		return labels.Set{}, nil
	}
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
