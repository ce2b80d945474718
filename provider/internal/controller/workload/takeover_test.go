package workload

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/kinds"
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
