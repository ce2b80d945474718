package hostquota

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/translate"
)

func TestPodsThatAJobAddsAreChargedInTheirOwnScope(t *testing.T) {
	const cpu, gpus, high = "requests: {cpu: 1}", "requests: {cpu: 1, a.io/gpu: 8}", "priorityClassName: high"
	single, cpuWorkers := podsOf(t, 1, cpu, ""), podsOf(t, 4, cpu, "")
	gpuWorkers, urgent := podsOf(t, 0, gpus, ""), podsOf(t, 0, gpus, high)
	withSidecar := podsOf(t, 0, "requests: {cpu: 1100m, a.io/gpu: 8}", "")
	type sets = []translate.PodSet
	for name, c := range map[string]struct {
		groups  sets
		shadows []*corev1.Pod
		want    string
	}{
		"as many pods, but larger":    {sets{cpuWorkers, gpuWorkers}, shadowsOf(gpuWorkers, 4), "(a.io/gpu=32, cpu=4 <4)"},
		"those of an empty group":     {sets{single, urgent, single}, shadowsOf(urgent, 2), "(a.io/gpu=16, cpu=2 <2)high (cpu=2 <2)"},
		"that the remote has changed": {sets{urgent, single}, shadowsOf(withSidecar, 1), "(a.io/gpu=8, cpu=1100m <1100m)high (cpu=1 <1)"},
		"of two groups at once": {
			sets{cpuWorkers, urgent}, slices.Concat(shadowsOf(cpuWorkers, 5), shadowsOf(urgent, 1)), "(a.io/gpu=8, cpu=1 <1)high (cpu=5 <5)",
		},
		"that look like the head and the submitter": {sets{single, podsOf(t, 0, cpu, high), single}, shadowsOf(single, 5), "(cpu=2 <2) (cpu=3 <3)high"},
		"none, where its groups look the same":      {sets{single, podsOf(t, 2, cpu, high)}, shadowsOf(single, 3), "(cpu=1 <1) (cpu=2 <2)high"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "hard: {cpu: 99, requests.a.io/gpu: 99}")
			w.classes = []*schedulingv1.PriorityClass{{ObjectMeta: metav1.ObjectMeta{Name: "high"}}}
			j := newJob("a", c.groups, w.now)
			w.jobs, j.shadows = []*job{j}, c.shadows
			w.run(j)
			w.settle()
			var got []string
			for _, h := range j.pods {
				got = append(got, sketch(h.pod))
			}
			if slices.Sort(got); strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
