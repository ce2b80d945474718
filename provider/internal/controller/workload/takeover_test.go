package workload

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAPodWithNoOwnerIsKnownByItsLabels(t *testing.T) {
	d := &kinds.Definition{Children: kinds.Children{Selector: "by=toy", NameLabel: "job"}}
	job := &metav1.ObjectMeta{Name: "a", CreationTimestamp: metav1.Now()}
	for name, c := range map[string]struct {
		edit func(*metav1.ObjectMeta)
		want bool
	}{
		"its own":               {func(*metav1.ObjectMeta) {}, true},
		"another job's":         {func(p *metav1.ObjectMeta) { p.Labels["job"] = "b" }, false},
		"another operator's":    {func(p *metav1.ObjectMeta) { p.Labels["by"] = "other" }, false},
		"an earlier job's":      {func(p *metav1.ObjectMeta) { p.CreationTimestamp.Time = job.CreationTimestamp.Add(-time.Second) }, false},
		"one that has an owner": {func(p *metav1.ObjectMeta) { p.OwnerReferences = []metav1.OwnerReference{{}} }, false},
	} {
		pod := &metav1.ObjectMeta{Labels: map[string]string{"by": "toy", "job": "a"}, CreationTimestamp: job.CreationTimestamp}
		c.edit(pod)
		if got := isOwnerlessPodOf(d, job, pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlySomeChildrenShowAStartByBeingThere(t *testing.T) {
	jobSet := kinds.Resource{Group: "jobset.x-k8s.io", Version: "v1alpha2", Kind: "JobSet", Plural: "jobsets"}
	d := &kinds.Definition{PodOwners: []kinds.Resource{{Group: "batch", Version: "v1", Kind: "Job", Plural: "jobs"}, jobSet, kinds.PlainPod.Resource}}
	if got := childKinds(d); !slices.Equal(got, []kinds.Resource{jobSet}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyAJobsOwnShadowsAreNoSignOfAStart(t *testing.T) {
	for name, c := range map[string]struct {
		label string
		owner types.UID
		want  bool
	}{
		"its own shadow":     {marks.ShadowLabel, "job", true},
		"its child's shadow": {marks.ShadowLabel, "child", false},
		"its real pod":       {"app", "job", false},
	} {
		pod := &metav1.ObjectMeta{Labels: map[string]string{c.label: "east"}, OwnerReferences: []metav1.OwnerReference{{UID: c.owner}}}
		if got := isShadowOf(&metav1.ObjectMeta{UID: "job"}, pod); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
