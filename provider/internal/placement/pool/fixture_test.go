package pool

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	gpu      corev1.ResourceName = "nvidia.com/gpu"
	rayJobs                      = "rayjobs.ray.io"
	patience                     = 30 * time.Second
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// member has GPUs from its config.
func member(name string, free, total int64, edits ...func(*Member)) Member {
	m := Member{
		Name: name, Publishes: true, HandBackAfter: metav1.Duration{Duration: patience}, Kinds: []string{rayJobs},
		Labels: translate.NodeLabels{marks.ClusterLabel: name, marks.PoolLabel: "gpu", corev1.LabelHostname: name, "type": "virtual-kubelet"},
		Room:   Room{"": {{Resource: gpu, Origin: placement.FromConfig, Total: total, Usable: total, Free: free}}},
	}
	for _, edit := range edits {
		edit(&m)
	}
	return m
}

func preferred(m *Member) { m.Preference = 1 }

func labelled(key, value string) func(*Member) { return func(m *Member) { m.Labels[key] = value } }

func from(origin placement.Origin) func(*Member) {
	return func(m *Member) {
		if m.Room[""][0].Origin = origin; origin == placement.FromNodes {
			m.Machines.Allocatable = Amounts{gpu: m.Room[""][0].Total, corev1.ResourceCPU: 1000}
		}
	}
}

func poolOf(members ...Member) Pool {
	return Pool{Name: "gpu", Members: members, PlacesJobs: true, PlacesPods: true}
}

// pod selects the pool. Those that are made with later names are younger.
func pod(name string, gpus int64, edits ...func(*Request)) Request {
	r := Request{Pooled: true, Workload: Workload{
		Source:  marks.Source{NamespacedName: types.NamespacedName{Namespace: "team", Name: name}, UID: types.UID(name)},
		Created: epoch, Demand: Amounts{gpu: gpus}, Specs: []*corev1.PodSpec{{NodeSelector: map[string]string{marks.PoolLabel: "gpu"}}},
	}}
	if gpus == 0 {
		r.Demand = Amounts{}
	}
	for _, edit := range edits {
		edit(&r)
	}
	return r
}

func asJob(r *Request)   { r.Resource = rayJobs }
func overdue(r *Request) { r.Waited = patience }
func urgent(r *Request)  { r.Priority = 1 }
func alone(r *Request)   { r.Pooled = false }

func noSelector(r *Request) { r.Specs[0].NodeSelector = nil }

func selecting(key, value string) func(*Request) {
	return func(r *Request) { r.Specs[0].NodeSelector[key] = value }
}

func declinedBy(name string, decline marks.Decline) func(*Request) {
	return func(r *Request) { r.Declines = marks.Record{Declines: r.Declines}.WithDecline(name, decline).Declines }
}

// requirement reads one such as "model In a100 h100".
func requirement(text string) corev1.NodeSelectorTerm {
	words := strings.Fields(text)
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: words[0], Operator: corev1.NodeSelectorOperator(words[1]), Values: words[2:]},
	}}
}

func requiring(alternatives ...string) func(*Request) {
	return func(r *Request) {
		required := &corev1.NodeSelector{}
		for _, text := range alternatives {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, requirement(text))
		}
		r.Specs[0].Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
}

func preferring(text string) func(*Request) {
	return func(r *Request) {
		r.Specs[0].Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: requirement(text)}},
		}}
	}
}
