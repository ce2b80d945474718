package cluster

import (
	"context"
	"math"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// pagedPods serves pods named 0 to count-1, of which 1 carries the note.
type pagedPods struct {
	count int
	note  string
	// expiries is how many more lists expire after their first page.
	expiries int
	unpaged  bool
	stream   *watch.FakeWatcher
}

func (s *pagedPods) list(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue != "" && s.expiries > 0 {
		s.expiries--
		return nil, apierrors.NewResourceExpired("too old")
	}
	s.unpaged = s.unpaged || options.Limit == 0 || options.ResourceVersion != ""
	from, _ := strconv.Atoi(options.Continue)
	page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
	for i := from; i < s.count && page.Continue == ""; i++ {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i), ResourceVersion: "5"}}
		if i == 1 {
			pod.Status.Message = s.note
		}
		page.Items = append(page.Items, pod)
		if len(page.Items) == int(options.Limit) {
			page.Continue = strconv.Itoa(i + 1)
		}
	}
	return page, nil
}

func (s *pagedPods) newCache() *Cache[*corev1.Pod] {
	open := func(context.Context, metav1.ListOptions) (watch.Interface, error) {
		s.stream = watch.NewFake()
		return s.stream, nil
	}
	in := func(string) cache.ListerWatcherWithContext {
		return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: open}
	}
	return NewCache(CacheOptions[*corev1.Pod]{LongWatch: true, Source: Source{in: in}})
}

func TestAListThatKeepsExpiringSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods := (&pagedPods{count: pageSize + 1, expiries: math.MaxInt}).newCache()
		pods.Start(t.Context(), metav1.NamespaceAll)
		time.Sleep(time.Minute)
		synctest.Wait()
		if state := pods.State(metav1.NamespaceAll); state.Listed || !apierrors.IsResourceExpired(state.Err) {
			t.Errorf("the state is %+v", state)
		}
	})
}

func TestASecondListIsPagedAndReusesWhatIsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &pagedPods{count: 2*pageSize + 2}
		pods := server.newCache()
		removed := 0
		pods.OnChange(func(_ *corev1.Pod, gone bool) {
			if gone {
				removed++
			}
		})
		pods.Start(t.Context(), metav1.NamespaceAll)
		synctest.Wait()
		same := pods.Get(types.NamespacedName{Name: "0"})

		server.count, server.note, server.expiries = server.count-1, "restored from a backup", 1
		server.stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		time.Sleep(time.Minute)
		synctest.Wait()
		if held := len(pods.List()); held != server.count || removed != 1 {
			t.Errorf("the cache holds %d pods of %d, and has removed %d", held, server.count, removed)
		}
		if server.unpaged {
			t.Error("a list asked for no pages, or allowed a stale answer")
		}
		if pods.Get(Key(same)) != same {
			t.Error("a pod that is the same was replaced")
		}
		if got := pods.Get(types.NamespacedName{Name: "1"}).Status.Message; got != server.note {
			t.Errorf("a pod that differs at the same version says %q", got)
		}
	})
}

func TestOnlyASecondListRepeatsWhatTheWatchHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &pagedPods{count: 2}
		pods := server.newCache()
		var repeats atomic.Int32
		pods.options.Transform = func(pod *corev1.Pod) bool {
			if pods.HasPassed(pod) {
				repeats.Add(1)
			}
			return false
		}
		pods.Start(t.Context(), metav1.NamespaceAll)
		synctest.Wait()
		server.stream.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "8"}})
		synctest.Wait()
		if got := repeats.Load(); got != 0 {
			t.Errorf("%d pods of the first list and the watch are repeats", got)
		}
		server.stream.Stop()
		time.Sleep(time.Second)
		synctest.Wait()
		if got := repeats.Load(); got != 2 {
			t.Errorf("%d pods of the second list are repeats", got)
		}
	})
}
