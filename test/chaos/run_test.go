package chaos

import (
	"context"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

// scheduleSalt is hashed with the seed. Another text would give every seed other faults.
const scheduleSalt = "lane"

type settings struct {
	seed     uint64
	duration time.Duration
	rate     float64
	faults   *regexp.Regexp
	// faultInterval is the mean time between two faults of a link. The other schedules keep pace with it.
	faultInterval time.Duration
	// drainTimeout is how long the run may come no nearer to rest, once the faults are over.
	drainTimeout time.Duration
	// aimed is for short runs. They use no Secret, whose copy would linger, and keep every workload that they can.
	aimed bool
	// fleeting has every copy end at once and be cleaned up, so that its name is free for a second one.
	fleeting bool
	// network adds relays, traffic through them, and their faults. It needs root.
	network bool
	// poolShare is how many stories in ten select the pool. With none, each host has one node, which is in no pool.
	poolShare int
	// binary is another farnode than the sandbox's.
	binary string
}

// run is two hosts that send work to one remote namespace, and a pool's work to a second too.
// All that they could have in common they have: the node's name, the namespace's, and some workloads'.
type run struct {
	*testing.T
	*world
	settings
	// name is that of the namespace on every cluster, and of the node on each host.
	name string
	// actors are who the accounts in the audit logs are.
	actors        map[string]check.Actor
	installations []*installation
	copies        *objectCache
	stranger      client
	player        *player.Player
	// played is the player's client.
	played client
	// unscheduled holds the UID of the copy that gets no node, and suspended nothing, by the ID of a workload.
	unscheduled, suspended sync.Map
	webhook                webhook
	injected               faultLog
	connections            check.Connections

	// mended is when the last fault was over.
	mended time.Time

	// ctx ends before the verdict, and background holds all that runs until then.
	ctx        context.Context
	background sync.WaitGroup
	// created counts workloads, and unfinished the stories that are still being told.
	created, unfinished atomic.Int64
}

func execute(t *testing.T, w *world, s settings) verdict {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	r := &run{T: t, world: w, settings: s, name: sandbox.Namespace(t, w.clusters()...), actors: map[string]check.Actor{}, ctx: ctx}
	stop := func() {
		cancel()
		r.background.Wait()
	}
	defer stop()
	for _, namespace := range r.remoteNamespaces()[1:] {
		w.remote.CreateNamespace(t, namespace)
	}
	r.stranger = r.client(w.remote, check.Stranger)
	r.startWebhook()
	r.startPlayer()
	if s.network {
		w.remote.LoadRelayImage(t)
	}
	for i := range w.hosts {
		r.installations = append(r.installations, r.install(i))
	}
	if s.network {
		r.startTraffic()
	}

	faulty, endFaults := context.WithTimeout(ctx, s.duration)
	defer endFaults()
	var running sync.WaitGroup
	for _, each := range r.installations {
		running.Go(func() { each.stream(faulty) })
		if each.second != nil {
			each.begin(func() error { return each.runDrills(faulty) })
		}
		for i, l := range each.schedules() {
			running.Go(func() { each.inject(faulty, l, each.random(scheduleSalt, i)) })
		}
	}
	running.Wait()

	r.mended = time.Now()
	r.drain(r.storiesLeft)
	finished := time.Since(r.mended)
	if s.network && !s.aimed {
		for _, each := range r.installations {
			running.Go(each.injectNetworkFaultsAlone)
		}
	}
	r.drain(func() int { return len(slices.DeleteFunc(check.Leftovers(r.state()), isUnmarkedOrphan)) })
	r.Logf("after the last fault, the workloads were done in %.0f s and the clusters at rest in %.0f s",
		finished.Seconds(), time.Since(r.mended).Seconds())
	running.Wait()
	r.hastenSearch()
	if s.network {
		r.drain(func() int { return len(r.unrecovered()) + len(r.miscounted(true)) })
	}
	stop()
	v := r.judge()
	if s.network {
		r.judgeNetwork(&v)
	}
	return v
}

// storiesLeft counts each kill that a drill has yet to make as one more.
func (r *run) storiesLeft() int {
	left := int(r.unfinished.Load())
	for _, s := range r.installations {
		if left > 0 && s.second != nil {
			kills, _ := s.missed()
			left += len(kills)
		}
	}
	return left
}

// members returns every node of every host.
func (r *run) members() (all []*installation) {
	for _, s := range r.installations {
		if all = append(all, s); s.second != nil {
			all = append(all, s.second)
		}
	}
	return all
}

// hastenSearch restarts farnode if an orphan has lost its marks. If no watch saw that happen, only farnode's search
// finds it, which comes soon after a start.
func (r *run) hastenSearch() {
	left := check.Leftovers(r.state())
	at := slices.IndexFunc(left, isUnmarkedOrphan)
	if at < 0 {
		return
	}
	r.Logf("the orphan %s has lost its marks, so farnode is restarted to search for it", left[at].Object)
	for _, s := range r.members() {
		s.withLeader((*replica).Restart)
	}
	r.drain(func() int { return len(check.Leftovers(r.state())) })
}

func isUnmarkedOrphan(f check.Finding) bool {
	hasMarks := f.Object.Labels["farnode.dev/owner"] != "" && f.Object.Annotations["farnode.dev/host-uid"] != ""
	return f.Count == check.Orphan && f.Object.ID() != "" && !hasMarks
}

// drain waits until nothing is left, for as long as it gets less. What stays is for the checker to count.
func (r *run) drain(left func() int) {
	least, since := math.MaxInt, time.Now()
	for now := left(); now > 0 && time.Since(since) < r.drainTimeout; now = left() {
		if now < least {
			least, since = now, time.Now()
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// within waits until a condition holds, but no longer than a limit.
func (r *run) within(limit time.Duration, holds func() bool) {
	for deadline := time.Now().Add(limit); !holds(); {
		if time.Now().After(deadline) || !pause(r.ctx, 50*time.Millisecond) {
			return
		}
	}
}

// expect fails the run for an error of one of its own requests, which go through no link.
func (r *run) expect(err error) {
	r.Helper()
	if err != nil && r.ctx.Err() == nil {
		r.Errorf("a request of the run itself failed: %v", err)
	}
}

// must is for the run's own goroutine.
func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// pause is false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func oneIn(random *rand.Rand, n int) bool { return random.IntN(n) == 0 }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
