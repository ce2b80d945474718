package logs

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/node"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/logs/follow"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/metrics"
)

// witness is both the remote and the sink, and notes what is asked of it.
type witness struct {
	mu       sync.Mutex
	events   []string
	progress logs.Progress
}

func (w *witness) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
}

func (w *witness) Log(_ context.Context, _ types.NamespacedName, o *corev1.PodLogOptions) (io.ReadCloser, error) {
	w.note(fmt.Sprint("read, following: ", o.Follow))
	return io.NopCloser(strings.NewReader("2026-01-01T00:00:00Z line\n")), nil
}

func (w *witness) Pod(context.Context, types.NamespacedName) (*corev1.Pod, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.Contains(w.events, "read, following: true") {
		return nil, nil
	}
	return original, nil
}

func (w *witness) Ready() bool        { return true }
func (w *witness) Pods() []types.UID  { return []types.UID{"of a pod that the cache lacks"} }
func (w *witness) Drop(pod types.UID) { w.note("drop " + string(pod)) }

func (w *witness) Progress(logs.Run) logs.Progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.progress
}

func (w *witness) Write(_ context.Context, batch logs.Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.progress = logs.Progress{Position: batch.Position, Ended: batch.End, Settled: batch.End}
	return nil
}

var original = &corev1.Pod{
	ObjectMeta: metav1.ObjectMeta{Namespace: "remote", Name: "head", UID: "original"}, Spec: corev1.PodSpec{NodeName: "node"},
	Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
		{Name: "main", ContainerID: "a", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
	}},
}

// unlistedCache is filled by hand.
func unlistedCache[T cluster.Object]() *cluster.Cache[T] {
	return cluster.NewCache(cluster.CacheOptions[T]{IsGuest: func(T) bool { return true }})
}

func TestAShadowIsReadWhenItsJobEndsAndWhenItsPairGoes(t *testing.T) {
	builtin, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	definition := builtin[slices.IndexFunc(builtin, func(d *kinds.Definition) bool { return d.Resource.Kind == "RayJob" })]
	synctest.Test(t, func(t *testing.T) {
		ctx, w, log, index := t.Context(), &witness{}, logrus.New(), podindex.New()
		hosts, jobs := unlistedCache[*corev1.Pod](), unlistedCache[*unstructured.Unstructured]()
		shadow := &corev1.Pod{Spec: corev1.PodSpec{SchedulerName: marks.ShadowScheduler, Containers: []corev1.Container{{Name: "main"}}}, ObjectMeta: metav1.ObjectMeta{
			Name: "head", UID: "shadow",
			OwnerReferences: []metav1.OwnerReference{{Name: "job", UID: "job", Controller: new(true)}},
		}}
		counters := metrics.New("east", func() metrics.Snapshot { return metrics.Snapshot{} }).Logs
		readers := follow.New(follow.Options{Remote: w, Keep: w, KeptBytes: 1 << 20, Metrics: counters, Log: log})
		c := New(ctx, Options{
			Config: config.Logs{FollowersPerNode: 1}, Readers: readers, Health: node.NewHealth(nil, nil, log), Index: index, HostPods: hosts,
			Jobs: []Jobs{{definition, jobs}}, ShadowsOf: func(types.UID) []*corev1.Pod { return []*corev1.Pod{shadow} },
		})
		go readers.Run(ctx)
		go c.Run(ctx, log)
		pairWith := func(remote *corev1.Pod) {
			index.Update(ctx, hosts, cluster.Key(shadow), func(*corev1.Pod) (*cluster.PodEntry, bool) { return cluster.NewEntry(remote), true })
		}
		setJob := func(status string) {
			jobs.Invite(&unstructured.Unstructured{Object: map[string]any{
				"metadata": map[string]any{"name": "job", "uid": "job"}, "status": map[string]any{"jobDeploymentStatus": status},
			}})
		}
		// No drop is ever wanted, since the cache has not been listed.
		check := func(when string, isKept bool, want ...string) {
			t.Helper()
			time.Sleep(time.Hour)
			w.mu.Lock()
			got := slices.Clone(w.events)
			w.mu.Unlock()
			if kept := c.IsKept(shadow, original); !slices.Equal(got, want) || kept != isKept {
				t.Errorf("%s: got %q, and kept is %t", when, got, kept)
			}
		}

		hosts.Invite(shadow)
		setJob("Running")
		pairWith(original)
		check("while the job runs", false)
		setJob("Complete")
		check("when the job has ended", false, "read, following: false")
		pairWith(nil)
		check("when the pair has gone", true, "read, following: false", "read, following: true")
	})
}
