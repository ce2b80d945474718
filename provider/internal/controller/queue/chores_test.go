package queue

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// workshop has two workers. Each key takes a second, and "tidy" is a chore.
type workshop struct {
	Queue[string]
	mu   sync.Mutex
	done []string
}

func openWorkshop(ctx context.Context) *workshop {
	w := &workshop{Queue: New(func(string) Flow { return Flow{} })}
	go w.Run(ctx, logrus.New(), 2, func(_ context.Context, key string) error {
		if key == "tidy" && w.PutOff(key) {
			return nil
		}
		time.Sleep(time.Second)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.done = append(w.done, key)
		return nil
	})
	synctest.Wait()
	return w
}

// placesOf returns where a key stands among those that are done.
func (w *workshop) placesOf(key string) (places []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, done := range w.done {
		if done == key {
			places = append(places, i)
		}
	}
	return places
}

func (w *workshop) addWork(count int) {
	for i := range count {
		w.Add(string(rune('A' + i)))
	}
}

func TestAChoreWaitsOnlyWhileTheQueueIsBusy(t *testing.T) {
	for name, c := range map[string]struct {
		work        int
		first, last int
	}{
		"with nothing else to do":  {0, 0, 0},
		"behind a short burst":     {10, 8, 10},
		"not for a burst's length": {200, 60, 199},
	} {
		for how, add := range map[string]func(Queue[string], string){"put off": Queue[string].Add, "added as one": Queue[string].AddChore} {
			t.Run(name+"/"+how, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					w := openWorkshop(t.Context())
					w.addWork(min(c.work, 3))
					synctest.Wait()
					add(w.Queue, "tidy")
					// The rest arrives as fast as it is done, so the queue stays short and busy.
					for i := 3; i < c.work; i++ {
						w.Add(string(rune('A' + i)))
						time.Sleep(time.Second / 2)
					}
					time.Sleep(time.Hour)
					places := w.placesOf("tidy")
					if len(places) != 1 || !slices.IsSorted([]int{c.first, places[0], c.last}) || w.Len() > 0 {
						t.Errorf("it was done at %v, want once between %d and %d; %d keys are left", places, c.first, c.last, w.Len())
					}
				})
			})
		}
	}
}

func TestAChoreWaitsForTheEndOfARush(t *testing.T) {
	for name, c := range map[string]struct {
		starts int
		gap    time.Duration
		// want is the time from the second start until the chore begins.
		want time.Duration
	}{
		"starts that are far apart": {10, lull, 0},
		"a short rush":              {10, lull / 2, 8*lull/2 + lull},
		"a rush that goes on":       {2000, lull / 2, MaxChoreDelay},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q, began := New(func(string) Flow { return Flow{} }), make(chan time.Time, 1)
				go q.Run(t.Context(), logrus.New(), 4, func(_ context.Context, key string) error {
					if !q.PutOff(key) {
						began <- time.Now()
					}
					return nil
				})
				var added time.Time
				for i := range c.starts {
					if q.NoteStart(); i == 1 {
						added = time.Now()
						q.Add("tidy")
					}
					time.Sleep(c.gap)
				}
				if got := (<-began).Sub(added); got != c.want {
					t.Errorf("it waited %s, want %s", got, c.want)
				}
			})
		})
	}
}

// rushing returns a queue that is in a rush until the test ends.
func rushing(t *testing.T) Queue[string] {
	q := New(func(string) Flow { return Flow{} })
	go wait.Until(q.NoteStart, lull/2, t.Context().Done())
	time.Sleep(lull)
	return q
}

func TestOnlyAChoreThatNobodyHasLookedAtIsABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := rushing(t)
		defer q.ShutDown()
		if !q.PutOff("tidy") || q.Len() != 0 {
			t.Errorf("with one put off: the length is %d, want 0", q.Len())
		}
		if q.AddChore("look"); q.Len() != 1 {
			t.Errorf("with one more added: the length is %d, want 1", q.Len())
		}
	})
}

func TestAChoreThatFailsIsNotPutOffAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, tries, added := rushing(t), make(chan time.Time, 2), time.Now()
		go q.Run(t.Context(), logrus.New(), 4, func(_ context.Context, key string) error {
			if q.PutOff(key) {
				return nil
			}
			if tries <- time.Now(); q.NumRequeues(key) == 0 {
				return apierrors.NewConflict(schema.GroupResource{}, key, nil)
			}
			return nil
		})
		q.Add("tidy")
		<-tries
		if took := (<-tries).Sub(added); took > MaxChoreDelay+time.Second {
			t.Errorf("the second try came after %s", took)
		}
	})
}
