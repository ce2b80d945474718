package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// quietServer has no objects. Its watches end as its script says, and after that on time.
type quietServer struct {
	mu     sync.Mutex
	script []string
	lists  int
}

func (s *quietServer) list(context.Context, metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lists++
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}, nil
}

func (s *quietServer) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	length, next := time.Duration(*options.TimeoutSeconds)*time.Second, ""
	if len(s.script) > 0 {
		next, s.script = s.script[0], s.script[1:]
	}
	stream := watch.NewRaceFreeFake()
	switch next {
	case "refused":
		return nil, syscall.ECONNREFUSED
	case "timed out":
		time.Sleep(10 * time.Second)
		return watch.NewEmptyWatch(), nil
	case "cut":
		length = 3 * time.Second
	case "dropped":
		length = 300 * time.Millisecond
		time.AfterFunc(length-time.Millisecond, func() { stream.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "8"}}) })
	case "slow to open":
		time.Sleep(2 * watchSlack)
	case "never opens":
		<-ctx.Done()
		return watch.NewEmptyWatch(), nil
	case "behind":
		time.AfterFunc(length+watchSlack-time.Second, func() { stream.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "8"}}) })
		length = time.Hour
	case "silent":
		length = time.Hour
	}
	ctx, cancel := context.WithTimeout(ctx, length)
	context.AfterFunc(ctx, func() {
		cancel()
		stream.Stop()
	})
	return stream, nil
}

func (s *quietServer) start(ctx context.Context, health *watchHealth) {
	in := func(string) cache.ListerWatcherWithContext {
		return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
	}
	NewCache(CacheOptions[*corev1.Pod]{LongWatch: true, Source: Source{in: in, watches: health}}).Start(ctx, metav1.NamespaceAll)
}

func (s *quietServer) checkLists(t *testing.T, want int) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lists != want {
		t.Errorf("there were %d lists, want %d", s.lists, want)
	}
}

func TestAWatchGoesOnOnlyFromOneThatWasWhole(t *testing.T) {
	for name, c := range map[string]struct {
		script []string
		lists  int
	}{
		"nothing is listed at rest":       {nil, 1},
		"a refused connection":            {[]string{"", "refused"}, 2},
		"a watch that is cut":             {[]string{"", "cut"}, 2},
		"a proxy that cuts every one":     {[]string{"cut", "cut", "cut", "cut"}, 2},
		"an outage behind such a proxy":   {[]string{"cut", "cut", "timed out"}, 3},
		"a cut after a time without any":  {[]string{"cut", "", "cut"}, 3},
		"a burst outruns the server":      {[]string{"dropped", "dropped", "", "dropped"}, 1},
		"a server stops in a burst":       {[]string{"dropped", "refused"}, 2},
		"a watch that had to be given up": {[]string{"silent"}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &quietServer{script: c.script}
				server.start(t.Context(), nil)
				time.Sleep(time.Hour)
				server.checkLists(t, c.lists)
			})
		})
	}
}

func TestEvenALongWatchIsFoundSilentWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, health := &quietServer{script: []string{"silent"}}, &watchHealth{}
		var silences atomic.Int32
		health.silences.Subscribe(t.Context(), func(string) { silences.Add(1) })
		server.start(t.Context(), health)
		time.Sleep(55 * time.Second)
		server.checkLists(t, 2)
		time.Sleep(time.Hour)
		if got := silences.Load(); got != 1 {
			t.Errorf("%d silences were reported", got)
		}
	})
}

func TestAWatchThatIsOnlySlowCostsNoAlarmAndNoList(t *testing.T) {
	for how, want := range map[string]int32{"slow to open": 0, "behind": 0, "never opens": 1} {
		t.Run(how, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, health := &quietServer{script: []string{how}}, &watchHealth{}
				var silences atomic.Int32
				health.silences.Subscribe(t.Context(), func(string) { silences.Add(1) })
				server.start(t.Context(), health)
				time.Sleep(time.Hour)
				server.checkLists(t, 1+int(want))
				if got := silences.Load(); got != want {
					t.Errorf("%d silences were reported", got)
				}
			})
		})
	}
}

// inProcess answers requests with no socket, which would keep a test's clock from advancing.
type inProcess http.HandlerFunc

func (serve inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	serve(reply, request)
	return reply.Result(), nil
}

func TestARevisionThatGoesBackHasEveryCacheListedWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var revision atomic.Int64
		answer := inProcess(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			_, _ = fmt.Fprintf(w, `{"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {"resourceVersion": "%d"}}`, revision.Add(50))
		})
		remote := &Remote{Clients: Clients{
			Unthrottled: kubernetes.NewForConfigOrDie(&rest.Config{Transport: answer, QPS: -1}), watches: &watchHealth{},
		}}
		server := &quietServer{}
		server.start(t.Context(), remote.watches)
		go remote.FollowRevision(t.Context(), func() {})
		time.Sleep(time.Hour)
		server.checkLists(t, 1)
		revision.Store(0)
		time.Sleep(time.Minute)
		server.checkLists(t, 2)
	})
}
