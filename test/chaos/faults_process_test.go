package chaos

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

func (s *installation) processFaults() []fault {
	return []fault{
		{"kill-after-remote-write", 2, func(random *rand.Rand) bool { return s.killAfterWrite(s.toRemote, random) }},
		{"kill-after-host-write", 2, func(random *rand.Rand) bool { return s.killAfterWrite(s.toHost, random) }},
		{"empty-remote-cache", 1, func(*rand.Rand) bool { return s.restartBlind(s.toRemote) }},
		{"empty-host-cache", 1, func(*rand.Rand) bool { return s.restartBlind(s.toHost) }},
		{"sigterm", 2, func(*rand.Rand) bool {
			return s.withLeader(func(r *replica) {
				r.Stop()
				r.Restart()
			})
		}},
		{"failover", 1, func(*rand.Rand) bool {
			return s.withLeader(func(r *replica) {
				r.Kill()
				s.awaitSuccessor(r)
				r.Restart()
			})
		}},
		{"frozen-leader", 1, s.freeze},
	}
}

// oneAtATime keeps faults of the processes apart from the crashes at which the config changes.
func (s *installation) oneAtATime(faults []fault) []fault {
	for i, f := range faults {
		faults[i].strike = func(random *rand.Rand) bool {
			s.signalling.Lock()
			defer s.signalling.Unlock()
			return f.strike(random)
		}
	}
	return faults
}

func (s *installation) withLeader(act func(*replica)) bool {
	r := s.leader()
	if r == nil {
		return false
	}
	r.busy.Lock()
	defer r.busy.Unlock()
	act(r)
	return true
}

func (s *installation) awaitSuccessor(old *replica) {
	sandbox.Eventually(s, func() error {
		if now := s.leader(); now == nil || now == old {
			return errors.New("the standby has not taken over")
		}
		return nil
	})
}

func (s *installation) sender(e *sandbox.Exchange) *replica {
	token := strings.TrimPrefix(e.Request.Header.Get("Authorization"), "Bearer ")
	return s.replicas[slices.IndexFunc(s.replicas, func(r *replica) bool { return slices.Contains(r.tokens, token) })]
}

func isWorkload(o sandbox.Object) bool { return o.Resource == "pods" || o.Resource == "tfjobs" }

// holdReplies lets every nth write to a workload succeed, and holds its reply back until resume is called.
// It returns their writer when it has gathered such writes for a while, or nil if none came.
func (s *installation) holdReplies(p *hookedLink, nth int64, gather time.Duration) (writer *replica, resume func()) {
	var writes atomic.Int64
	caught, resumed := make(chan *replica, 1), make(chan struct{})
	p.trap.Store(new(hook(func(e *sandbox.Exchange) bool {
		writesWorkload := e.IsWrite() && isWorkload(e.Object)
		if !writesWorkload || writes.Add(1)%nth != 0 {
			return false
		}
		if e.Forward() < http.StatusMultipleChoices {
			select {
			case caught <- s.sender(e):
			default:
			}
			<-resumed
		}
		return true
	})))
	select {
	case writer = <-caught:
		time.Sleep(gather)
	case <-time.After(5 * time.Second):
	}
	return writer, func() {
		p.trap.Store(nil)
		close(resumed)
	}
}

// withWriter calls act with the writer of some replies that are held back, and act calls resume to let them go.
func (s *installation) withWriter(p *hookedLink, nth int64, gather time.Duration, act func(writer *replica, resume func())) bool {
	writer, resume := s.holdReplies(p, nth, gather)
	if writer == nil {
		resume()
		return false
	}
	writer.busy.Lock()
	defer writer.busy.Unlock()
	act(writer, resume)
	return true
}

func (s *installation) killAfterWrite(p *hookedLink, random *rand.Rand) bool {
	return s.withWriter(p, 1+random.Int64N(4), between(random, 0, 500*time.Millisecond), func(r *replica, resume func()) {
		r.Kill()
		resume()
		r.Restart()
	})
}

// freeze stops the leader between a write on the host and what it would do next. It wakes to do that
// when its successor has had the time to run those workloads to their end, and the lease is slow to tell it so.
func (s *installation) freeze(random *rand.Rand) bool {
	// It is to wake with pods that it has yet to copy, and with watches that tell it nothing new.
	s.toRemote.trap.Store(new(hook(func(e *sandbox.Exchange) bool {
		refused := e.Verb == "create" && e.Object.Resource == "pods"
		if refused {
			e.Answer(http.StatusInternalServerError)
		}
		return refused
	})))
	defer s.toRemote.trap.Store(nil)
	if s.aimed {
		// A short run has one freeze, and only some of those pods are of the sort that could start twice.
		time.Sleep(1500 * time.Millisecond)
	}
	return s.withWriter(s.toHost, 1, 3*time.Second, func(r *replica, resume func()) {
		r.Freeze()
		s.toRemote.trap.Store(nil)
		s.toHost.Silence(isWorkload)
		if s.aimed {
			// Nor does it see its successor's copies come and go.
			s.toRemote.Silence(isWorkload)
		}
		resume()
		s.awaitSuccessor(r)
		time.Sleep(between(random, 4*time.Second, 6*time.Second))
		s.thawUninformed(r)
	})
}

// thawUninformed wakes a leader that cannot read its lease for a while.
func (s *installation) thawUninformed(r *replica) {
	told := make(chan struct{})
	defer close(told)
	s.toHost.trap.Store(new(hook(func(e *sandbox.Exchange) bool {
		if e.Object.Resource == "leases" && s.sender(e) == r {
			<-told
		}
		return false
	})))
	defer s.toHost.trap.Store(nil)
	r.Thaw()
	time.Sleep(2 * time.Second)
}

// restartBlind has a new leader start with no workload of one cluster in its caches, while all else works.
func (s *installation) restartBlind(p *hookedLink) bool {
	return s.withLeader(func(r *replica) {
		p.trap.Store(new(hook(func(e *sandbox.Exchange) bool {
			blind := e.Verb == "list" && isWorkload(e.Object)
			if blind {
				e.Answer(http.StatusInternalServerError)
			}
			return blind
		})))
		defer p.trap.Store(nil)
		r.Restart()
		time.Sleep(2 * time.Second)
	})
}
