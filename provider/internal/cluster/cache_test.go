package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// podAt reads a text such as "team/job:uid:7", whose last part is the version.
func podAt(text string) *corev1.Pod {
	parts := strings.Split(text, ":")
	namespace, name, _ := strings.Cut(parts[0], "/")
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(parts[1]), ResourceVersion: parts[2]}}
}

func textOf(pod *corev1.Pod) string {
	return fmt.Sprintf("%s:%s:%s", Key(pod), pod.UID, pod.ResourceVersion)
}

func TestWhatTheCacheHoldsAndReportsAfterEachKindOfUpdate(t *testing.T) {
	type podCache = *Cache[*corev1.Pod]
	watched := func(c podCache, pod *corev1.Pod) { c.put(c.entryOf(pod), false) }
	replied := func(c podCache, pod *corev1.Pod) { c.Observe(pod) }
	listed := func(c podCache, pod *corev1.Pod) {
		c.replace(pod.Namespace, []*Entry[*corev1.Pod]{c.entryOfListed(pod)}, false)
	}
	deleted := podCache.Forget
	const first = "a/job:x:5"
	for name, c := range map[string]struct {
		update              func(podCache, *corev1.Pod)
		pod, held, reported string
	}{
		"a watch brings a later version":    {watched, "a/job:x:10", "a/job:x:10", "+a/job:x:10"},
		"a watch does not go back":          {watched, "a/job:x:4", first, "+" + first},
		"another UID ends the first object": {watched, "a/job:y:4", "a/job:y:4", "-" + first + " +a/job:y:4"},
		"a list may go back":                {listed, "a/job:x:4", "a/job:x:4", "+a/job:x:4"},
		"a list drops what it lacks":        {listed, "a/new:y:6", "a/new:y:6", "+a/new:y:6 -" + first},
		"but only in its own namespace":     {listed, "b/job:y:6", first + " b/job:y:6", "+b/job:y:6"},
		"a reply brings a later version":    {replied, "a/job:x:6", "a/job:x:6", ""},
		"a reply does not go back":          {replied, "a/job:x:4", first, ""},
		"a reply adds no object":            {replied, "a/new:y:6", first, ""},
		"a reply replaces no other UID":     {replied, "a/job:y:6", first, ""},
		"a deleted object is forgotten":     {deleted, first, "", ""},
		"but not another of the same name":  {deleted, "a/job:y:5", first, ""},
	} {
		t.Run(name, func(t *testing.T) {
			pods := NewCache(CacheOptions[*corev1.Pod]{Index: func(pod *corev1.Pod) []string { return []string{textOf(pod)} }})
			pods.put(pods.entryOf(podAt(first)), true)
			var held, reported []string
			pods.OnChange(func(pod *corev1.Pod, gone bool) {
				reported = append(reported, map[bool]string{false: "+", true: "-"}[gone]+textOf(pod))
			})
			c.update(pods, podAt(c.pod))
			for _, pod := range pods.List() {
				held = append(held, textOf(pod))
			}
			slices.Sort(held)
			if strings.Join(held, " ") != c.held || strings.Join(reported, " ") != c.reported {
				t.Errorf("it holds %q and reported %q, want %q and %q", held, reported, c.held, c.reported)
			}
			if indexed := slices.Sorted(maps.Keys(pods.index)); !slices.Equal(indexed, held) {
				t.Errorf("the index has %q", indexed)
			}
		})
	}
}

func TestAStateIsNewsUnlessOnlyTheWordsOfItsErrorChange(t *testing.T) {
	refused := State{Listed: true, Err: errors.New("connection refused")}
	for name, c := range map[string]struct {
		before, after State
		want          bool
	}{
		"the first list": {State{}, State{Listed: true}, true},
		"a failure":      {State{Listed: true}, refused, true},
		"another reason": {refused, State{Listed: true, Err: apierrors.NewUnauthorized("expired")}, true},
		"other words":    {refused, State{Listed: true, Err: errors.New("no route")}, false},
	} {
		if got := differs(c.before, c.after); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
