package leave

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

var (
	claim    = marks.Record{Node: "east"}
	withCopy = marks.Record{Node: "east", Copy: marks.Copy{UID: "copy"}}
)

func TestOnlyAnOpenClaimOfThePoolsMayMove(t *testing.T) {
	on := func(node string) *corev1.Pod { return &corev1.Pod{Spec: corev1.PodSpec{NodeName: node}} }
	job := func(label string, suspend bool) *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"suspend": suspend}}}
		object.SetLabels(map[string]string{label: "east"})
		return object
	}
	for name, c := range map[string]struct {
		w    inventory.Workload
		want bool
	}{
		"a pod with no node":         {inventory.Workload{Record: withCopy, Pod: on("")}, true},
		"one that is bound away":     {inventory.Workload{Record: withCopy, Pod: on("west")}, true},
		"one on the node":            {inventory.Workload{Record: withCopy, Pod: on("east")}, false},
		"one whose record is erased": {inventory.Workload{Pod: on("")}, false},
		"one that has started":       {inventory.Workload{Record: claim, Pod: &corev1.Pod{Status: corev1.PodStatus{StartTime: &metav1.Time{}}}}, false},
		"a job with no copy":         {inventory.Workload{Record: claim, Resource: job(marks.PoolLabel, false)}, true},
		"a suspended one":            {inventory.Workload{Record: withCopy, Resource: job(marks.PoolLabel, true)}, true},
		"one that has a copy":        {inventory.Workload{Record: withCopy, Resource: job(marks.PoolLabel, false)}, false},
		"one that may have a copy":   {inventory.Workload{Record: marks.Record{Node: "east", Intent: true}, Resource: job(marks.PoolLabel, true)}, false},
		"one whose copy may come":    {inventory.Workload{Record: marks.Record{Node: "east", Unanswered: true}, Resource: job(marks.PoolLabel, true)}, false},
		"one that names the node":    {inventory.Workload{Record: claim, Resource: job(marks.ClusterLabel, false)}, false},
	} {
		c.w.Taken, c.w.State, c.w.Definition = true, translate.StateWaiting, &kinds.Definition{}
		if got := mayMove("east", c.w); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAClaimIsGivenUpOnlyWithProof(t *testing.T) {
	copyOf := func(edits ...func(*corev1.Pod)) *foundCopy {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{marks.Finalizer}}}
		for _, edit := range edits {
			edit(pod)
		}
		return &foundCopy{pod: pod}
	}
	scheduled := func(p *corev1.Pod) { p.Spec.NodeName = "real" }
	deleted := func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
	gated := func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: marks.Gate}} }
	handingBack := withCopy
	handingBack.HandBack.Why = "it is leaving"
	for name, c := range map[string]struct {
		record marks.Record
		copied *foundCopy
		want   bool
	}{
		"there never was a copy":         {claim, nil, true},
		"the copy has gone":              {withCopy, nil, false},
		"it has gone, after the intent":  {handingBack, nil, false},
		"a gated copy is off the record": {claim, copyOf(gated), true},
		"a free one is":                  {claim, copyOf(), false},
		"the copy has no node":           {withCopy, copyOf(), true},
		"it has one":                     {withCopy, copyOf(scheduled), false},
		"it has no finalizer":            {withCopy, copyOf(func(p *corev1.Pod) { p.Finalizers = nil }), false},
		"it has ended":                   {withCopy, copyOf(func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }), false},
		"somebody else has deleted it":   {withCopy, copyOf(deleted), false},
		"a hand-back was cut short":      {handingBack, copyOf(deleted), true},
		"the scheduler was quicker":      {handingBack, copyOf(scheduled, deleted), false},
		"it is a job's":                  {withCopy, &foundCopy{}, false},
	} {
		if got := neverRan(c.record, c.copied); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
