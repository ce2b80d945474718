package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

// tunnel is one port-forward through a link.
type tunnel struct {
	sandbox.Connection
	relay sandbox.Object
	// close has the link end it cleanly, as a proxy that restarts does.
	close context.CancelFunc
}

func (p *hookedLink) trackTunnel(e *sandbox.Exchange) {
	ctx, cancel := context.WithCancel(e.Request.Context())
	e.Request = e.Request.WithContext(ctx)
	t := &tunnel{e.Connection(), e.Object, cancel}
	p.tunnels.Store(t, nil)
	context.AfterFunc(ctx, func() { p.tunnels.Delete(t) })
}

// networkFaults strike one of a host's tunnels or relays, and now and then all. With all, they always do.
func (s *installation) networkFaults(all bool) []fault {
	victims := func(random *rand.Rand) (tunnels []*tunnel) {
		for t := range s.toRemote.tunnels.Range {
			tunnels = append(tunnels, t.(*tunnel))
		}
		if all || oneIn(random, 3) || len(tunnels) == 0 {
			return tunnels
		}
		return []*tunnel{oneOf(random, tunnels...)}
	}
	on := func(strike func(*tunnel) bool) func(*rand.Rand) bool {
		return func(random *rand.Rand) bool { return strikeEach(victims(random), strike) }
	}
	end := func(how func(*tunnel)) func(*rand.Rand) bool {
		return on(func(t *tunnel) bool {
			_, wasOpen := s.toRemote.tunnels.LoadAndDelete(t)
			how(t)
			return wasOpen
		})
	}
	return []fault{
		{"tunnel-closed", 2, end(func(t *tunnel) { t.close() })},
		{"tunnel-reset", 2, end((*tunnel).Reset)},
		// It is never mended: both ends have to notice.
		{"tunnel-silent", 2, end((*tunnel).Cut)},
		{"killed-relay", 1, on(s.killRelay)},
		{"force-deleted-relay", 1, on(func(t *tunnel) bool { return s.deleteRelay(t, true) })},
		{"deleted-relay", 1, on(func(t *tunnel) bool { return s.deleteRelay(t, false) })},
	}
}

func strikeEach(tunnels []*tunnel, strike func(*tunnel) bool) bool {
	var striking sync.WaitGroup
	struck := make([]bool, len(tunnels))
	for i, t := range tunnels {
		striking.Go(func() { struck[i] = strike(t) })
	}
	striking.Wait()
	return slices.Contains(struck, true)
}

// relayOf returns nil for one that has gone.
func (s *installation) relayOf(t *tunnel) *check.Object {
	found := s.copies.list(func(o *check.Object) bool { return o.Namespace == t.relay.Namespace && o.Name == t.relay.Name })
	if len(found) > 0 {
		return found[0]
	}
	return nil
}

func (s *installation) killRelay(t *tunnel) bool {
	relay := s.relayOf(t)
	if relay == nil {
		return false
	}
	process, err := player.FindProcess(relay.Status)
	return err == nil && syscall.Kill(int(process), syscall.SIGKILL) == nil
}

// deleteRelay returns when the relay has gone, since it serves until then.
func (s *installation) deleteRelay(t *tunnel, force bool) bool {
	relay := s.relayOf(t)
	if relay == nil || !s.struck(s.stranger.delete(relay, force)) {
		return false
	}
	for deadline := time.Now().Add(s.drainTimeout); time.Now().Before(deadline) && pause(s.ctx, 100*time.Millisecond); {
		_, gone := s.copies.get(relay.UID)
		if _, open := s.toRemote.tunnels.Load(t); gone && !open {
			break
		}
	}
	return true
}

// injectNetworkFaultsAlone strikes all tunnels or relays with each fault once, when the other faults are over.
// Among those, the next restart of farnode would hide a tunnel that never comes back by itself.
func (s *installation) injectNetworkFaultsAlone() {
	for i, f := range s.networkFaults(true) {
		if !s.faults.MatchString(f.name) {
			continue
		}
		if !s.awaitRecovery(time.Now()) {
			return
		}
		if began := time.Now(); f.strike(s.random("alone", i)) {
			s.injected.add(entry{s.host.Name, alone, f.name, began, time.Now()})
		}
	}
}
