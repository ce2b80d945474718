package cluster

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// podOfTeam has 2 KiB in common with the other pods of its team, and nothing with those of another.
func podOfTeam(team uint64, serial int) *corev1.Pod {
	random := rand.New(rand.NewPCG(team, team))
	var args []string
	for range 128 {
		args = append(args, fmt.Sprintf("%016x", random.Uint64()))
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("task-", serial), Labels: map[string]string{"team": fmt.Sprint(team)}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Args: args, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: quantity.MustParse("100m")}},
		}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func TestAPackedPodComesBackAsItWas(t *testing.T) {
	builders := []func() *corev1.Pod{
		func() *corev1.Pod { return &corev1.Pod{} },
		func() *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"large": strings.Repeat("0123456789", 20_000)}}}
		},
	}
	for team := range uint64(3 * poorPacksPerSample) {
		builders = append(builders, func() *corev1.Pod { return podOfTeam(team, 1) })
	}
	// Each of the first two is also the first sample.
	for first := range 2 {
		pack := PackPods()
		var packed []Content[*corev1.Pod]
		for _, build := range builders[first:] {
			packed = append(packed, pack(build()))
		}
		runtime.GC()
		for i, build := range builders[first:] {
			want := build()
			if diff := cmp.Diff(want, packed[i].object()) + cmp.Diff(want.Labels, packed[i].meta().GetLabels()); diff != "" {
				t.Fatalf("pod %d: %s", first+i, diff)
			}
		}
	}
}

func TestPodsOfANewSortSoonTakeLittleRoomToo(t *testing.T) {
	pack := PackPods()
	for team := range uint64(3) {
		var last *packedPod
		for serial := range 2 * poorPacksPerSample {
			last = pack(podOfTeam(team, serial)).(*packedPod)
		}
		if plain := podOfTeam(team, 0).Size(); len(last.data) > plain/10 {
			t.Errorf("a pod of team %d takes %d bytes of %d", team, len(last.data), plain)
		}
	}
}

func TestAPackedPodIsDecodedOnlyWhileSomebodyHoldsIt(t *testing.T) {
	packed := PackPods()(podOfTeam(1, 1)).(*packedPod)
	held := packed.object()
	runtime.GC()
	if packed.object() != held {
		t.Error("it was decoded a second time")
	}
	runtime.GC()
	if packed.last.Value() != nil {
		t.Error("the decoded pod stays in memory")
	}
}
