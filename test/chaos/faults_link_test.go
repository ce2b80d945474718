package chaos

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

func (s *installation) linkFaults(p *hookedLink) []fault {
	answer := func(codes ...int) func(*rand.Rand) {
		return func(random *rand.Rand) {
			p.Answer(oneOf(random, codes...))
			if oneIn(random, 2) {
				p.Reset()
			}
		}
	}
	cut, refuse := func(*rand.Rand) { p.Cut() }, func(*rand.Rand) { p.Refuse() }
	serverError := answer(http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable)
	throttle, expireToken := answer(http.StatusTooManyRequests), answer(http.StatusUnauthorized)

	outage := func(least, most time.Duration, ways ...func(*rand.Rand)) func(*rand.Rand) bool {
		return func(random *rand.Rand) bool {
			oneOf(random, ways...)(random)
			time.Sleep(between(random, least, most))
			p.Mend()
			return true
		}
	}
	brief := func(way func(*rand.Rand)) func(*rand.Rand) bool {
		return outage(200*time.Millisecond, 2*time.Second, way)
	}
	return []fault{
		{p.name + "-cut", 2, brief(cut)},
		{p.name + "-refused", 2, brief(refuse)},
		{p.name + "-5xx", 2, brief(serverError)},
		{p.name + "-429", 2, brief(throttle)},
		{p.name + "-expired-token", 2, brief(expireToken)},
		// Long enough for a leader to lose its lease, and for requests and probes to time out.
		{p.name + "-long-outage", 1, outage(10*time.Second, 14*time.Second, cut, cut, refuse, serverError, throttle, expireToken)},
		{p.name + "-expired-watch", 2, p.expireWatches},
		{p.name + "-silent-watch", 2, p.silenceWatches},
		{p.name + "-lost-reply", 3, p.loseReplies},
	}
}

// tamperFor reports whether the hook dealt with anything.
func (p *hookedLink) tamperFor(d time.Duration, h hook, begin func()) bool {
	var struck atomic.Bool
	p.tamper.Store(new(hook(func(e *sandbox.Exchange) bool {
		dealt := h(e)
		struck.CompareAndSwap(false, dealt)
		return dealt
	})))
	defer p.tamper.Store(nil)
	begin()
	time.Sleep(d)
	return struck.Load()
}

func (p *hookedLink) expireWatches(random *rand.Rand) bool {
	return p.tamperFor(between(random, time.Second, 2*time.Second), func(e *sandbox.Exchange) bool {
		// Without the history of a job's name, nobody could tell whether a copy that vanished had ever been made.
		readsHistory := isWorkload(e.Object) && e.Object.Name != ""
		expires := e.Verb == "watch" && !readsHistory
		if expires {
			e.Answer(http.StatusGone)
		}
		return expires
	}, p.Reset)
}

// silenceWatches is never mended: farnode has to notice.
func (p *hookedLink) silenceWatches(random *rand.Rand) bool {
	victims := oneOf(random, []string{"pods"}, []string{"tfjobs"},
		[]string{"pods", "secrets", "nodes"}, []string{"tfjobs", "secrets", "configmaps"})
	return p.Silence(func(o sandbox.Object) bool { return slices.Contains(victims, o.Resource) }) > 0
}

func (p *hookedLink) loseReplies(random *rand.Rand) bool {
	var writes atomic.Int64
	every, gateway := 1+random.Int64N(3), oneIn(random, 2)
	return p.tamperFor(between(random, time.Second, 3*time.Second), func(e *sandbox.Exchange) bool {
		if !e.IsWrite() || writes.Add(1)%every != 0 {
			return false
		}
		e.Forward()
		if gateway {
			e.Answer(http.StatusGatewayTimeout)
		} else {
			e.Drop()
		}
		return true
	}, func() {})
}
