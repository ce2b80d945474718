package cluster

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// A server ends each watch after watchSeconds. One that is still open watchSlack later is given up.
	watchSeconds = 15
	watchSlack   = 5 * time.Second
	// A long watch lasts between these two, so that many which began together drift apart.
	minLongWatchSeconds, maxLongWatchSeconds = 35, 45

	listTimeout = time.Minute
	pageSize    = 500
	// podsOfANode fit in one page. A server finds those of the first page by an index, and for each further page goes through the pods of all nodes.
	podsOfANode = 50_000
)

// relistBackoff is short enough for a mended link or a new CRD to be noticed within seconds.
var relistBackoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt32, Cap: 5 * time.Second}

// watcher fills a Cache from one namespace. It is both the lister and the store of a reflector.
type watcher[T Object] struct {
	cache     *Cache[T]
	namespace string
	source    cache.ListerWatcherWithContext
	// stop returns once the watcher has ended.
	stop func()
	// state and version are guarded by cache.mu.
	state   State
	version string

	// Only the goroutine of run uses the rest. mustList says that no watch may go on from the last one, which ended
	// as lastEnding says. rollbacks is the cluster's count from before the last list. heard is when something last came.
	mustList   bool
	lastEnding ending
	rollbacks  int64
	heard      time.Time
	// listed is what the cache is to hold of the last list, until the reflector calls Replace.
	listed      []*Entry[T]
	listedAreIn bool
	tap         tapped[T]
}

func startWatcher[T Object](ctx context.Context, c *Cache[T], namespace string) *watcher[T] {
	// Failures are reported through State, where they reach the objects that they hold up.
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	done := make(chan struct{})
	w := &watcher[T]{cache: c, namespace: namespace, source: c.options.Source.in(namespace)}
	w.tap = tapped[T]{Tap: c.options.Tap, awaited: sets.New[types.UID]()}
	w.stop = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		w.run(ctx)
	}()
	return w
}

// run lists and watches until ctx ends, and backs off while that keeps failing.
func (w *watcher[T]) run(ctx context.Context) {
	source := w.cache.options.Source
	lister := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}, w)
	reflector := cache.NewReflectorWithOptions(lister, nil, w, cache.ReflectorOptions{Name: source.Resource(), Backoff: new(relistBackoff)})
	var crd *crdWatcher
	if source.crds != nil {
		crd = newCRDWatcher(*source.crds, source.GVR)
	}
	backoff, started := relistBackoff, time.Now()
	_ = wait.DelayFunc(backoff.Step).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		began := time.Now()
		w.mustList, w.rollbacks = false, source.watches.countRollbacks()
		_ = reflector.ListAndWatchWithContext(ctx) // list and watch have put the error in State.
		state := w.cache.State(w.namespace)
		if crd != nil && apierrors.IsNotFound(state.Err) {
			crd.await(ctx)
		}
		if time.Since(began) > relistBackoff.Cap {
			backoff = relistBackoff
		}
		if crd != nil || source.isOptional {
			select {
			case <-ctx.Done():
			case <-time.After(pauseForRule(state, time.Since(started))):
			}
		}
		return false, nil
	})
}

// pauseForRule is how much longer to wait before asking again for a kind on the host. A role may lack the rules of
// many kinds for good, as after an upgrade that has brought new ones, and each refusal goes into the host's audit log.
func pauseForRule(state State, sinceStart time.Duration) time.Duration {
	const patience, longest = 5 * time.Minute, 30 * time.Second
	if neverAllowed := !state.Listed && apierrors.IsForbidden(state.Err); neverAllowed && sinceStart > patience {
		return longest
	}
	return 0
}

// IsWatchListSemanticsUnSupported makes the reflector list, which every server and proxy can answer.
func (*watcher[T]) IsWatchListSemanticsUnSupported() bool { return true }

// list reads every page itself, and sets aside what the Cache keeps. It heeds none of the reflector's options, which
// allow an answer of any age at first, even one from before what the last leader acted on, and later ask for no pages.
func (w *watcher[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	options := metav1.ListOptions{LabelSelector: w.cache.options.Labels, FieldSelector: w.cache.options.Fields, Limit: pageSize}
	if strings.Contains(options.FieldSelector, PodsOn("")) {
		options.Limit = podsOfANode
	}
	var listed []*Entry[T]
	keep := func(object runtime.Object) {
		typed, ok := object.(T)
		if !ok {
			return
		}
		if w.tap.see(typed); !w.cache.options.Transform(typed) {
			return
		}
		listed = append(listed, w.cache.entryOfListed(typed))
		if w.listedAreIn {
			w.cache.put(listed[len(listed)-1], true)
		}
	}
	// Nobody trusts the cache yet, so each pod can go in while it is still decoded.
	w.listedAreIn = w.cache.options.Source.each != nil && w.cache.IsFilling(w.namespace)
	w.tap.beginList()
	for {
		page, err := w.readPage(ctx, options, keep)
		if err != nil {
			w.report(false, err)
			return nil, err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			w.tap.endList()
			w.listed = listed
			return &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion()}}, nil
		}
	}
}

func (w *watcher[T]) readPage(ctx context.Context, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if each := w.cache.options.Source.each; each != nil {
		return each(ctx, w.namespace, options, visit)
	}
	page, err := w.source.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	// Without the allocation, one object that is kept would hold its whole page in memory.
	if err := meta.EachListItemWithAlloc(page, func(object runtime.Object) error { visit(object); return nil }); err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

// watch opens a watch with a deadline, so that one which the server never ends is found out.
func (w *watcher[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if w.mustList || w.rollbacks != w.cache.options.Source.watches.countRollbacks() {
		return nil, errListAgain
	}
	options.LabelSelector, options.FieldSelector = w.cache.options.Labels, w.cache.options.Fields
	options.TimeoutSeconds = new(int64(watchSeconds))
	if w.cache.options.LongWatch {
		options.TimeoutSeconds = new(minLongWatchSeconds + rand.Int64N(maxLongWatchSeconds-minLongWatchSeconds+1))
	}
	length, began := time.Duration(*options.TimeoutSeconds)*time.Second, time.Now()
	ctx, cancel := context.WithTimeout(ctx, length+watchSlack)
	stream, err := w.source.WatchWithContext(ctx, options)
	opened := time.Now()
	end := func() {
		cancel()
		w.noteEnding(watchTimes{length, time.Since(began), time.Since(opened), time.Since(w.heard)}.ending())
	}
	// A watch from a version that has expired only calls for a new list.
	if !apierrors.IsResourceExpired(err) {
		w.report(false, err)
	}
	if err != nil {
		end()
		w.mustList = true
		return nil, err
	}
	return boundedWatch{stream, end}, nil
}

func (w *watcher[T]) noteEnding(last ending) {
	w.mustList, w.lastEnding = breaksContinuity(w.lastEnding, last), last
	if source := w.cache.options.Source; last == endedInSilence {
		source.watches.noteSilence(source.Resource())
	}
}

// boundedWatch calls end when the reflector stops it.
type boundedWatch struct {
	watch.Interface
	end func()
}

func (b boundedWatch) Stop() {
	b.Interface.Stop()
	b.end()
}

// report updates the State, and calls the handlers if that is news.
func (w *watcher[T]) report(listed bool, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	w.cache.mu.Lock()
	old := w.state
	w.state = State{Listed: old.Listed || listed, Err: err}
	changed := differs(old, w.state)
	w.cache.mu.Unlock()
	if changed {
		for _, handler := range w.cache.onState {
			handler()
		}
	}
}

// differs does not count an error as new if only its words have changed.
func differs(a, b State) bool {
	sameError := (a.Err == nil) == (b.Err == nil) && apierrors.ReasonForError(a.Err) == apierrors.ReasonForError(b.Err)
	return a.Listed != b.Listed || !sameError
}

func (w *watcher[T]) Add(object any) error { return w.Update(object) }

func (w *watcher[T]) Update(object any) error {
	typed, ok := object.(T)
	if !ok {
		return nil
	}
	w.tap.see(typed)
	if w.cache.options.Transform(typed) {
		w.cache.put(w.cache.entryOf(typed), false)
	} else {
		w.cache.remove(Key(typed))
	}
	return nil
}

func (w *watcher[T]) Delete(object any) error {
	if typed, ok := object.(T); ok {
		w.tap.gone(typed.GetUID())
		w.cache.remove(Key(typed))
	}
	return nil
}

func (w *watcher[T]) Replace(_ []any, version string) error {
	w.cache.replace(w.namespace, w.listed, w.listedAreIn)
	w.listed = nil
	w.UpdateResourceVersion(version)
	w.report(true, nil)
	return nil
}

// UpdateResourceVersion is called by the reflector after each event and bookmark.
func (w *watcher[T]) UpdateResourceVersion(version string) {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	w.version, w.heard = version, time.Now()
}

func (*watcher[T]) Resync() error { return nil }
