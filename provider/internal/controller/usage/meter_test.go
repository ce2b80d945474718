package usage

import (
	"fmt"
	"math/rand/v2"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/metrics"
)

// stage is a Lease, and the sum of all that its holders have counted, by namespace.
type stage struct {
	lease   metav1.ObjectMeta
	counted map[string]float64
}

func newStage() *stage { return &stage{counted: map[string]float64{}} }

func (s *stage) newMeter() *Meter {
	return NewMeter(func(used map[metrics.UsageSeries]float64) {
		for series, amount := range used {
			s.counted[series.Namespace] += amount
		}
	})
}

// renew may arrive at the host, and may be answered.
func (s *stage) renew(m *Meter, now int, arrives, isAnswered bool) {
	sent := s.lease.DeepCopy()
	stored := m.Stamp(sent, at(now))
	if arrives {
		s.lease = *sent
	}
	if arrives && isAnswered {
		stored()
	}
}

// lead is a second in which the leader sees all.
func (s *stage) lead(m *Meter, now int) {
	m.noteCurrent(at(now))
	s.renew(m, now, true, true)
}

// oneCore is a pod with a namespace of its own.
func oneCore(name string, s span) run {
	return run{id: types.UID(name), namespace: name, requests: []request{{"cpu", 1000}}, span: s}
}

func TestEachSecondOfAPodIsCountedOnce(t *testing.T) {
	runs, ran := oneCore("pod", span{start: at(10)}), oneCore("pod", span{at(10), at(30), true, true})
	// Each starts with a leader that has counted the running pod to 15, and returns the one that leads at 100.
	for name, c := range map[string]struct {
		then func(*stage, *Meter) *Meter
		want float64
	}{
		"it runs on":               {func(_ *stage, m *Meter) *Meter { return m }, 85},
		"it ends":                  {func(_ *stage, m *Meter) *Meter { m.observe(ran, false, at(31)); return m }, 20},
		"it is deleted":            {func(_ *stage, m *Meter) *Meter { m.observe(runs, true, at(21)); return m }, 11},
		"it goes during an outage": {func(_ *stage, m *Meter) *Meter { m.observe(runs, true, at(90)); return m }, 5},
		"it goes between terms":    {func(_ *stage, m *Meter) *Meter { m.beginTerm(); return m }, 5},
		"it outlives a term":       {func(_ *stage, m *Meter) *Meter { m.beginTerm(); m.observe(runs, false, at(50)); return m }, 85},
		"its shadow is made again": {func(s *stage, m *Meter) *Meter {
			m.observe(ran, true, at(31))
			s.lead(m, 50)
			m.observe(ran, false, at(60))
			return m
		}, 20},
		"it ends with no leader": {func(s *stage, _ *Meter) *Meter {
			next := s.newMeter()
			next.observe(ran, false, at(90))
			return next
		}, 20},
		"the Lease is deleted": {func(s *stage, _ *Meter) *Meter {
			next := s.newMeter()
			s.lease = metav1.ObjectMeta{}
			next.observe(runs, false, at(90))
			s.lead(next, 90)
			return next
		}, 5 + 5},
		"the watermark is absurd": {func(s *stage, m *Meter) *Meter {
			s.lease.Annotations[marks.CountedUntilAnnotation] = "3000-01-01T00:00:00Z"
			s.lead(m, 90)
			return m
		}, 5 + 5},
	} {
		s := newStage()
		m := s.newMeter()
		s.lead(m, 0)
		m.observe(runs, false, at(10))
		s.lead(m, 20)
		s.lead(c.then(s, m), 100)
		if got := s.counted["pod"]; got != c.want {
			t.Errorf("%s: got %v s, want %v", name, got, c.want)
		}
	}
}

// history plays an hour of pods and faults. With lossy, pods are deleted as they end, and answers get lost.
func history(random *rand.Rand, lossy bool) (s *stage, last *Meter, truth map[string]span) {
	const length = 3600
	s, truth = newStage(), map[string]span{}
	changes := map[int][]string{}
	for i := range 60 {
		name, start := fmt.Sprint(i), random.IntN(length/2)
		end := start + random.IntN([]int{3, 60, length / 3}[i%3])
		truth[name] = span{at(start), at(end), true, true}
		// A pod is seen a little late, and again at any time, as a shadow that is made anew.
		for _, second := range []int{start + random.IntN(4), end + random.IntN(4), random.IntN(length), random.IntN(length)} {
			changes[second] = append(changes[second], name)
		}
	}
	show := func(m *Meter, name string, now int, isListed bool) {
		switch pod := truth[name]; {
		case at(now).Before(pod.start):
		case at(now).Before(pod.end):
			m.observe(oneCore(name, span{start: pod.start}), false, at(now))
		case !lossy || !isListed:
			m.observe(oneCore(name, pod), lossy, at(now))
		}
	}
	meters := []*Meter{s.newMeter(), s.newMeter()}
	s.lead(meters[0], 0)
	for now, leader := 0, 0; now < length; now++ {
		if now < length*3/4 && random.IntN(100) == 0 {
			// Nobody leads for a while. Then the same process does, or one that led before, or a new one.
			now, leader = now+random.IntN(200), random.IntN(2)
			if random.IntN(2) == 0 {
				meters[leader] = s.newMeter()
			}
			s.renew(meters[leader], now, true, true)
			meters[leader].beginTerm()
			for name := range truth {
				show(meters[leader], name, now, true)
			}
		}
		last = meters[leader]
		for _, name := range changes[now] {
			show(last, name, now, false)
		}
		last.noteCurrent(at(now))
		s.renew(last, now, random.IntN(10) > 0, !lossy || random.IntN(10) > 0)
		// The other still thinks that it leads, and the host refuses its write.
		meters[1-leader].Stamp(s.lease.DeepCopy(), at(now))
	}
	s.lead(last, length)
	return s, last, truth
}

func TestNoHistoryCountsASecondTwiceOrLosesOneThatAPodStillShows(t *testing.T) {
	for seed := range uint64(100) {
		lossy := seed%2 == 1
		s, last, truth := history(rand.New(rand.NewPCG(seed, 0)), lossy)
		for name, pod := range truth {
			got, want := s.counted[name], pod.end.Sub(pod.start).Seconds()
			if isLost := got < want && !lossy; isLost || got > want {
				t.Fatalf("seed %d: pod %s ran for %v s, and is counted for %v", seed, name, want, got)
			}
		}
		if l := last.ledger; len(l.steady)+len(l.changed)+len(l.rates) > 0 {
			t.Fatalf("seed %d: long after the last pod, the ledger has %v, %v and %v", seed, l.steady, l.changed, l.rates)
		}
	}
}

func TestPodsAtRestAreOnlyARate(t *testing.T) {
	s := newStage()
	m := s.newMeter()
	s.lead(m, 0)
	for i := range 10_000 {
		r := oneCore("team", span{start: at(5)})
		r.id = types.UID(fmt.Sprint(i))
		m.observe(r, false, at(5))
	}
	s.lead(m, 10)
	s.lead(m, 20)
	if got := fmt.Sprint(len(m.ledger.changed), len(m.ledger.rates), s.counted["team"]); got != "0 1 100000" {
		t.Errorf("the pods to visit, the rates and the count are %s", got)
	}
}

func TestTheCountWaitsUntilTheHostHasCaughtUp(t *testing.T) {
	// Each letter is a second. At f the process is frozen.
	sights := map[rune]Sight{'.': {true, true, true}, 'b': {true, true, false}, 'u': {true, false, true}, 'x': {false, true, true}}
	for seconds, want := range map[string]string{
		"....b...b.":            "-------+++",
		"uu.bb......":           "----------+",
		"........x.......":      "-------+-------+",
		"........u.b......":     "-------+--------+",
		"........fffff........": "-------+-------+",
	} {
		g, got := gate{}, ""
		for i, letter := range seconds {
			if sight, isAsked := sights[letter]; isAsked {
				got += map[bool]string{true: "+", false: "-"}[g.isOpen(at(i), sight)]
			}
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", seconds, got, want)
		}
	}
	for letter, want := range map[rune]bool{'b': true, 'u': true, 'x': false} {
		g, got := gate{}, false
		for i := range 200 {
			got = g.isOpen(at(i), sights[letter])
		}
		if got != want {
			t.Errorf("after minutes of %c, the gate is open: %v", letter, got)
		}
	}
}
