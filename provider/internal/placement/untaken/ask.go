// Package untaken says why no node takes a workload that asks for one.
//
// A node explains the waits of the work that selects it. This package is for the rest, as when a selector has a typo.
// It makes no request: ask.go reads a workload, node.go the virtual Nodes, and explain.go compares the two.
package untaken

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Ask is what a workload that no node has yet wants of the virtual nodes. It holds little else of the workload.
type Ask struct {
	Object corev1.ObjectReference
	// Definition is nil for a pod.
	Definition *kinds.Definition
	// specs have only their selectors.
	specs []*corev1.PodSpec
}

// OfPod is false for a pod that does not wait for a virtual node.
func OfPod(pod *corev1.Pod) (Ask, bool) {
	isReady := pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0
	isWork := !marks.IsShadow(pod) && !marks.IsQuotaPod(pod) && placement.DaemonNode(pod) == ""
	if !isReady || !isWork || kinds.PodOutcome(pod) != kinds.Unfinished || marks.Holder(pod) != "" {
		return Ask{}, false
	}
	object := corev1.ObjectReference{APIVersion: "v1", Kind: kinds.PodKind, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	return newAsk(object, nil, []*corev1.PodSpec{&pod.Spec})
}

// OfJob is false for a job that does not wait for a virtual node. One that the host's operator has taken up runs there,
// and one that was made for a job of a known kind goes where its parent does.
func OfJob(d *kinds.Definition, job *unstructured.Unstructured, known []*kinds.Definition) (Ask, bool) {
	wasSent := marks.Holder(job) != "" || translate.RanOn(job) != ""
	if wasSent || job.GetDeletionTimestamp() != nil || d.Outcome(job) != kinds.Unfinished {
		return Ask{}, false
	}
	if translate.OperatorOf(job) != "" || translate.StaysWithOperator(d, job) || isChild(d, job, known) {
		return Ask{}, false
	}
	object := corev1.ObjectReference{
		APIVersion: job.GetAPIVersion(), Kind: job.GetKind(), Namespace: job.GetNamespace(), Name: job.GetName(), UID: job.GetUID(),
	}
	return newAsk(object, d, placement.SelectorsOf(d, job))
}

func isChild(d *kinds.Definition, job *unstructured.Unstructured, known []*kinds.Definition) bool {
	for _, ref := range job.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		isParent := func(p *kinds.Definition) bool { return p.Resource.GVK().GroupKind() == kind && p.Makes(d.Resource) }
		if slices.ContainsFunc(known, isParent) {
			return true
		}
	}
	return false
}

func newAsk(object corev1.ObjectReference, d *kinds.Definition, specs []*corev1.PodSpec) (Ask, bool) {
	if !slices.ContainsFunc(specs, asksForVirtualNode) {
		return Ask{}, false
	}
	ask := Ask{Object: object, Definition: d}
	for _, spec := range specs {
		ask.specs = append(ask.specs, &corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity})
	}
	return ask, true
}

func asksForVirtualNode(spec *corev1.PodSpec) bool {
	return translate.NodeLabels{}.Select(spec).OptedIn || hasMisspeltDomain(spec)
}

func hasMisspeltDomain(spec *corev1.PodSpec) bool {
	for key := range spec.NodeSelector {
		if isMisspeltDomain(key) {
			return true
		}
	}
	return false
}

// isMisspeltDomain reports whether a key, such as farnode.io/cluster, is no label of farnode's and was surely meant as one.
func isMisspeltDomain(key string) bool {
	domain, name, _ := strings.Cut(key, "/")
	if marks.Ours(key) || !slices.Contains(labelNames, name) {
		return false
	}
	// Without the ending, which many domains share. A slip seldom changes the first letter, and another's name does.
	stem, _, _ := strings.Cut(domain, ".")
	return strings.HasPrefix(stem, marks.Manager[:1]) && spelling.Nearest(stem, []string{marks.Manager}) != ""
}

// labelNames are the labels that a virtual node can have, after marks.Prefix.
var labelNames = []string{strings.TrimPrefix(marks.ClusterLabel, marks.Prefix), strings.TrimPrefix(marks.PoolLabel, marks.Prefix)}

// Selects reports whether a node with these labels meets all that the workload asks of virtual nodes.
func (a Ask) Selects(labels translate.NodeLabels) bool {
	rulesOut := func(spec *corev1.PodSpec) bool { return hasMisspeltDomain(spec) || !labels.Select(spec).Matches }
	return !slices.ContainsFunc(a.specs, rulesOut)
}

// requirements returns those that are about farnode's labels.
func (a Ask) requirements() (all []corev1.NodeSelectorRequirement) {
	for _, spec := range a.specs {
		for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
			if marks.Ours(key) || isMisspeltDomain(key) {
				all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}})
			}
		}
		for _, term := range translate.TermsForRemotes(spec) {
			for _, r := range term.MatchExpressions {
				if marks.Ours(r.Key) {
					all = append(all, r)
				}
			}
		}
	}
	return all
}

// Selector is what the workload selects, as in farnode.dev/cluster=east.
func (a Ask) Selector() string {
	var parts []string
	for _, r := range a.requirements() {
		part := fmt.Sprintf("%s %s", r.Key, r.Operator)
		switch {
		case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
			part = r.Key + "=" + r.Values[0]
		case len(r.Values) > 0:
			part += " (" + strings.Join(r.Values, ", ") + ")"
		}
		if !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}
