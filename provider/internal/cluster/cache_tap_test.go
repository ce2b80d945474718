package cluster

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestATapHearsOnceOfTheEndOfEachObjectThatItAwaits(t *testing.T) {
	var gone []types.UID
	tap := tapped[*corev1.Pod]{awaited: sets.New[types.UID](), Tap: &Tap[*corev1.Pod]{
		See:  func(pod *corev1.Pod) bool { return pod.Namespace == "awaited" },
		Gone: func(uid types.UID) { gone = append(gone, uid) },
	}}
	for _, text := range []string{"awaited/a:deleted:1", "awaited/b:unlisted:1", "awaited/c:stays:1", "other/d:other:1"} {
		tap.see(podAt(text))
	}
	tap.gone("deleted")
	tap.gone("other")
	tap.beginList()
	tap.see(podAt("awaited/c:stays:2"))
	tap.endList()
	if want := []types.UID{"deleted", "unlisted"}; !slices.Equal(gone, want) {
		t.Errorf("it heard of %v, want %v", gone, want)
	}
}
