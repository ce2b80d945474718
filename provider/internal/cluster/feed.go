package cluster

import (
	"context"
	"errors"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// A server ends each watch after watchSeconds. One that is still open watchSlack later is silent.
	watchSeconds = 15
	watchSlack   = 5 * time.Second
	listTimeout  = time.Minute
	pageSize     = 500
)

// retry is short enough for a mended link or a new CRD to be noticed within seconds.
var retry = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: math.MaxInt32, Cap: 5 * time.Second}

// feed fills a Cache from one namespace. It is both the lister and the store of a reflector.
type feed[T Object] struct {
	watch     *Cache[T]
	namespace string
	source    cache.ListerWatcherWithContext
	stop      func()
	state     State // guarded by watch.mu
}

func startFeed[T Object](ctx context.Context, w *Cache[T], namespace string) *feed[T] {
	// Failures are reported through State, where they reach the objects that they hold up.
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	done := make(chan struct{})
	f := &feed[T]{watch: w, namespace: namespace, source: w.options.Source.in(namespace), stop: func() { cancel(); <-done }}
	lister := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.open}, f)
	reflector := cache.NewReflectorWithOptions(lister, nil, f, cache.ReflectorOptions{Name: w.options.Source.Resource(), Backoff: new(retry)})
	go func() {
		defer close(done)
		awaitKind := func(context.Context) {}
		if source := w.options.Source; source.crds != nil {
			awaitKind = newLookout(*source.crds, source.GVR).await
		}
		for delay := retry; ctx.Err() == nil; {
			began := time.Now()
			_ = reflector.ListAndWatchWithContext(ctx) // list and open have put the error in State
			if apierrors.IsNotFound(w.State(namespace).Err) {
				awaitKind(ctx)
			}
			if time.Since(began) > retry.Cap {
				delay = retry
			}
			select {
			case <-ctx.Done():
			case <-time.After(delay.Step()):
			}
		}
	}()
	return f
}

// IsWatchListSemanticsUnSupported makes the reflector list, which every server and proxy can answer.
func (*feed[T]) IsWatchListSemanticsUnSupported() bool { return true }

// list reads every page itself, and returns only what the Cache keeps. It heeds none of the reflector's options, which
// allow an answer of any age at first, even one from before what the last leader acted on, and later ask for no pages.
func (f *feed[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	options := metav1.ListOptions{LabelSelector: f.watch.options.Labels, FieldSelector: f.watch.options.Fields, Limit: pageSize}
	for all := (&internalversion.List{}); ; {
		page, err := f.addPage(ctx, options, all)
		if err != nil {
			f.report(false, err)
			return nil, err
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			all.ResourceVersion = page.GetResourceVersion()
			return all, nil
		}
	}
}

func (f *feed[T]) addPage(ctx context.Context, options metav1.ListOptions, all *internalversion.List) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	page, err := f.source.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	// Without the allocation, one object that is kept would hold its whole page in memory.
	err = meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
		if typed, ok := object.(T); ok && f.watch.options.Transform(typed) {
			all.Items = append(all.Items, f.watch.reuse(typed))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

func (f *feed[T]) open(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector, options.FieldSelector = f.watch.options.Labels, f.watch.options.Fields
	if !f.watch.options.LongWatch {
		options.TimeoutSeconds = new(int64(watchSeconds))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*options.TimeoutSeconds)*time.Second+watchSlack)
	end := func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && f.watch.options.Source.silent != nil {
			f.watch.options.Source.silent()
		}
		cancel()
	}
	stream, err := f.source.WatchWithContext(ctx, options)
	// A watch from a version that has expired only calls for a new list.
	if !apierrors.IsResourceExpired(err) {
		f.report(false, err)
	}
	if err != nil {
		end()
		return nil, err
	}
	return boundedWatch{stream, end}, nil
}

type boundedWatch struct {
	watch.Interface
	end func()
}

func (b boundedWatch) Stop() {
	b.Interface.Stop()
	b.end()
}

func (f *feed[T]) report(listed bool, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	f.watch.mu.Lock()
	old := f.state
	f.state = State{Listed: old.Listed || listed, Err: err}
	changed := old.Listed != f.state.Listed || (old.Err == nil) != (err == nil) || apierrors.ReasonForError(old.Err) != apierrors.ReasonForError(err)
	f.watch.mu.Unlock()
	if changed {
		for _, tell := range f.watch.onState {
			tell()
		}
	}
}

func (f *feed[T]) Add(object any) error { return f.Update(object) }

func (f *feed[T]) Update(object any) error {
	switch typed, ok := object.(T); {
	case ok && f.watch.options.Transform(typed):
		f.watch.put(typed, false)
	case ok:
		f.watch.remove(Key(typed))
	}
	return nil
}

func (f *feed[T]) Delete(object any) error {
	if typed, ok := object.(T); ok {
		f.watch.remove(Key(typed))
	}
	return nil
}

func (f *feed[T]) Replace(list []any, _ string) error {
	objects := make([]T, 0, len(list))
	for _, object := range list {
		if typed, ok := object.(T); ok {
			objects = append(objects, typed)
		}
	}
	f.watch.replace(f.namespace, objects)
	f.report(true, nil)
	return nil
}

func (*feed[T]) Resync() error { return nil }
