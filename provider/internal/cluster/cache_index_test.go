package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheIndexAgreesWithTheObjectsAfterAnyChanges(t *testing.T) {
	random, keys := rand.New(rand.NewPCG(1, 2)), []string{"a", "b", "c"}
	pods := NewCache(CacheOptions[*corev1.Pod]{Pack: PackPods(), Index: func(pod *corev1.Pod) []string { return pod.Finalizers }})
	for step := range 2000 {
		// Versions also go back, and a key may come twice.
		pod := podAt(fmt.Sprintf("n/pod-%d:%d:%d", random.IntN(8), random.IntN(2), 1+random.IntN(9)))
		for range random.IntN(4) {
			pod.Finalizers = append(pod.Finalizers, keys[random.IntN(len(keys))])
		}
		if random.IntN(4) == 0 {
			pods.remove(Key(pod))
		} else {
			pods.put(pods.entryOf(pod), false)
		}
		for _, key := range keys {
			want := slices.DeleteFunc(pods.List(), func(pod *corev1.Pod) bool { return !slices.Contains(pod.Finalizers, key) })
			if got, want := textsOf(pods.Indexed(key)), textsOf(want); !slices.Equal(got, want) {
				t.Fatalf("after step %d, %s has %v, want %v", step, key, got, want)
			}
		}
	}
}

func textsOf(pods []*corev1.Pod) (texts []string) {
	for _, pod := range pods {
		texts = append(texts, textOf(pod))
	}
	slices.Sort(texts)
	return texts
}
