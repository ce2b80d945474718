package logs

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/logs/follow"
)

func TestWhenALogIsRead(t *testing.T) {
	var (
		plain     config.Logs
		onVolume  = config.Logs{Keep: config.LogKeeping{Dir: "/logs"}}
		exporting = config.Logs{Export: config.LogExport{Endpoint: "http://collector"}}
		calm      = &corev1.Pod{}
		deleted   = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}}
	)
	disruption := func(status corev1.ConditionStatus) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: status}}}}
	}
	pair := func(host, remote *corev1.Pod) podindex.Pair { return podindex.Pair{Host: host, Remote: remote} }
	urgent := follow.Request{Mode: follow.Follow, Keep: true, Urgent: true}
	for name, c := range map[string]struct {
		config config.Logs
		facts  facts
		want   follow.Request
	}{
		"it just runs":            {plain, facts{Pair: pair(calm, calm)}, follow.Request{Keep: true}},
		"its copy is deleted":     {plain, facts{Pair: pair(calm, deleted)}, urgent},
		"its copy is disrupted":   {plain, facts{Pair: pair(calm, disruption("True"))}, urgent},
		"its kubelet evicts it":   {plain, facts{Pair: pair(calm, calm), evicted: true}, urgent},
		"the disruption is off":   {plain, facts{Pair: pair(calm, disruption("False"))}, follow.Request{Keep: true}},
		"its job has ended":       {plain, facts{Pair: pair(calm, calm), jobHasEnded: true}, follow.Request{Mode: follow.Once, Keep: true}},
		"its job is cleaned up":   {plain, facts{Pair: pair(calm, deleted), jobHasEnded: true}, urgent},
		"its pair has gone":       {plain, facts{Pair: pair(calm, calm), unpaired: true}, follow.Request{Mode: follow.Follow, Keep: true, Urgent: true, Unwatched: true}},
		"its host pod is going":   {onVolume, facts{Pair: pair(deleted, deleted)}, follow.Request{Mode: follow.Follow, Urgent: true}},
		"it is exported and goes": {exporting, facts{Pair: pair(deleted, deleted)}, urgent},
		"it is kept on a volume":  {onVolume, facts{Pair: pair(calm, calm)}, follow.Request{Mode: follow.Follow, Keep: true}},
		"it is exported":          {exporting, facts{Pair: pair(calm, calm)}, follow.Request{Mode: follow.Follow, Keep: true}},
	} {
		c.want.Host, c.want.Remote = c.facts.Host, c.facts.Remote
		if got := decide(c.config, c.facts); got != c.want {
			got.Host, got.Remote = nil, nil
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
