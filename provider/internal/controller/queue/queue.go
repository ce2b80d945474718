// Package queue runs a controller's workers over a client-go work queue.
//
// Its order is fair: namespaces take turns, and a burst of new work does not hold up the work that is under way. Chores come last.
package queue

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/farnode/farnode/provider/internal/fault"
)

const (
	// reconcileTimeout outlasts the slowest admission webhook that an API server allows.
	reconcileTimeout = 45 * time.Second
	// maxBackoff keeps recovery from any fault within the 30 s that the docs state.
	maxBackoff = 15 * time.Second
)

// Queue holds the keys that need to be reconciled. No key is worked on by two workers at once.
type Queue[K comparable] struct {
	workqueue.TypedRateLimitingInterface[K]
	// Describe returns the fields that name a key in the log.
	Describe func(K) logrus.Fields

	load   *load
	chores *chores[K]
}

// load is how many workers are taken, and of how many. Both are zero until Run.
type load struct{ busy, workers atomic.Int64 }

func (l *load) isFull(workers int) bool {
	l.workers.Store(int64(workers))
	return l.busy.Load() >= int64(workers)
}

// New returns an empty queue. flowOf is called with the queue locked, so it must be quick and add no key.
func New[K comparable](flowOf func(K) Flow) Queue[K] {
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Queue: newFair(flowOf)})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Queue: ordered})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](20*time.Millisecond, maxBackoff)
	limited := workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[K]{DelayingQueue: delaying})
	return Queue[K]{
		TypedRateLimitingInterface: limited,
		Describe:                   func(key K) logrus.Fields { return logrus.Fields{"object": fmt.Sprint(key)} },
		load:                       &load{},
		chores:                     &chores[K]{isWaiting: sets.New[K](), due: sets.New[K]()},
	}
}

// ByNamespace has namespaces take turns.
func ByNamespace(key types.NamespacedName) Flow { return Flow{Namespace: key.Namespace} }

// Run calls work for each key until ctx ends, and again with backoff after an error.
func (q Queue[K]) Run(ctx context.Context, log logrus.FieldLogger, workers int, work func(context.Context, K) error) {
	q.RunUpTo(ctx, log, func() int { return workers }, work)
}

// RunUpTo is Run with a number of workers that may change.
func (q Queue[K]) RunUpTo(ctx context.Context, log logrus.FieldLogger, workers func() int, work func(context.Context, K) error) {
	var (
		running sync.WaitGroup
		busy    = &q.load.busy
		freed   = make(chan struct{}, 1)
	)
	defer running.Wait()
	defer q.ShutDown()
	context.AfterFunc(ctx, q.ShutDown)
	for {
		// A key is taken only when it can start, so that a more urgent one can overtake it until then.
		for q.load.isFull(workers()) {
			<-freed
		}
		key, shutDown := q.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		busy.Add(1)
		q.admitChores()
		running.Go(func() {
			q.finish(ctx, log, key, attempt(ctx, key, work))
			busy.Add(-1)
			q.admitChores()
			select {
			case freed <- struct{}{}:
			default:
			}
		})
	}
}

// attempt keeps an object that farnode cannot handle from taking all the others down.
func attempt[K comparable](ctx context.Context, key K, work func(context.Context, K) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return work(ctx, key)
}

// finish marks a key as done, and queues it again with backoff if its work failed.
func (q Queue[K]) finish(ctx context.Context, log logrus.FieldLogger, key K, err error) {
	defer q.Done(key)
	if err == nil {
		q.chores.done(key)
		q.Forget(key)
		return
	}
	// A fault has been shown on its object, and a conflict only means that the cache was behind.
	expected := fault.As(err) != nil || apierrors.IsConflict(err)
	if !expected && ctx.Err() == nil {
		log.WithFields(q.Describe(key)).WithError(err).Warn("will try again")
	}
	q.AddRateLimited(key)
}
