package queue

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/sirupsen/logrus"
)

// flowOf reads a key such as a1: a letter for its namespace, in upper case if it is new.
func flowOf(key string) Flow {
	return Flow{Namespace: strings.ToLower(key[:1]), New: key != strings.ToLower(key)}
}

func drain(q Queue[string]) string {
	defer q.ShutDown()
	var order []string
	for q.Len() > 0 {
		key, _ := q.Get()
		q.Done(key)
		order = append(order, key)
	}
	return strings.Join(order, " ")
}

func TestTheOrderIsFair(t *testing.T) {
	for _, c := range []struct{ name, added, want string }{
		{"one flow keeps its order, and each key once", "a2 a1 a2 a3", "a2 a1 a3"},
		{"namespaces take turns with new work", "A1 A2 A3 B1 C1 B2", "A1 B1 C1 A2 B2 A3"},
		{"namespaces take turns with work under way", "a1 a2 a3 b1", "a1 b1 a2 a3"},
		{"a status overtakes a burst of creates", "A1 A2 A3 a4", "a4 A1 A2 A3"},
		{"a create gets through a flood of statuses", "a1 a2 a3 a4 a5 a6 a7 a8 a9 a10 A11", "a1 a2 a3 a4 a5 a6 a7 a8 A11 a9 a10"},
	} {
		t.Run(c.name, func(t *testing.T) {
			q := New(flowOf)
			for key := range strings.FieldsSeq(c.added) {
				q.Add(key)
			}
			if got := drain(q); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAWaitingKeyChangesFlows(t *testing.T) {
	begun := ""
	q := New(func(key string) Flow { return Flow{New: key != begun} })
	for _, key := range []string{"a", "b", "c"} {
		q.Add(key)
	}
	begun = "c"
	q.Add("c")
	if got := drain(q); got != "c a b" {
		t.Errorf("got %s", got)
	}
}

func TestNoMoreWorkersRunThanAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, proceed := New(flowOf), make(chan struct{})
		for i := range 10 {
			q.Add(fmt.Sprint("a", i))
		}
		var begun atomic.Int32
		go q.Run(t.Context(), logrus.New(), 3, func(context.Context, string) error {
			begun.Add(1)
			<-proceed
			return nil
		})
		synctest.Wait()
		if begun.Load() != 3 || q.Len() != 7 {
			t.Errorf("%d have begun and %d wait, with 3 workers", begun.Load(), q.Len())
		}
		close(proceed)
		synctest.Wait()
		if begun.Load() != 10 {
			t.Errorf("%d of 10 were worked on", begun.Load())
		}
	})
}
