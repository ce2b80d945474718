package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

// A drill is one workload that the second member must hand back, while farnode is struck at the writes of that.
// Each restart takes the hand-back one write further, so one drill can meet a kill at every write.

const (
	killInHandBack, frozenInHandBack = "kill-in-hand-back", "frozen-in-hand-back"

	drillSuffix = "-drill"
	// lateDrills bounds those that follow the other faults. The first of them should hit all that is left.
	lateDrills = 8
)

// handBackWrite is one of the requests by which a workload moves.
type handBackWrite string

const (
	noWrite          handBackWrite = ""
	intentWrite      handBackWrite = "intent"
	deleteWrite      handBackWrite = "delete"
	foregroundWrite  handBackWrite = "foreground delete"
	releaseWrite     handBackWrite = "release"
	finalizerWrite   handBackWrite = "removal of the finalizer"
	nextClaimWrite   handBackWrite = "next claim"
	lateBindingWrite handBackWrite = "late binding"
)

var handBackWrites = map[string][]handBackWrite{
	podKind: {intentWrite, deleteWrite, releaseWrite, finalizerWrite, nextClaimWrite, lateBindingWrite},
	jobKind: {intentWrite, deleteWrite, foregroundWrite, releaseWrite, finalizerWrite, nextClaimWrite},
}

// moment is just before a write reaches the API server, or after it has succeeded and before its reply.
type moment struct {
	write handBackWrite
	after bool
}

func momentsOf(writes ...handBackWrite) (moments []moment) {
	for _, write := range writes {
		moments = append(moments, moment{write, false}, moment{write, true})
	}
	return moments
}

// inMidHandBack are the moments at which a leader holds the intent, and has yet to release its claim.
var inMidHandBack = []moment{{intentWrite, true}, {deleteWrite, false}, {deleteWrite, true}, {releaseWrite, false}}

// drills are those of one host, which are all of one kind.
type drills struct {
	kind string

	// mu guards the rest.
	mu      sync.Mutex
	kills   map[moment]int
	freezes int
	now     drill
}

type drill struct {
	name string
	// armed are the moments that are yet to be struck, with a freeze or else with a kill.
	armed  []moment
	freeze bool
	// intended and released say that those writes have been sent.
	intended, released bool
}

// missed returns the moments at which no kill has struck, and whether a freeze has yet to.
func (s *installation) missed() (kills []moment, freeze bool) {
	d := s.drills
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.faults.MatchString(killInHandBack) {
		kills = slices.DeleteFunc(momentsOf(handBackWrites[d.kind]...), func(m moment) bool { return d.kills[m] > 0 })
	}
	return kills, d.freezes == 0 && s.faults.MatchString(frozenInHandBack)
}

// nextDrill returns one for what has been missed, and else one for a moment at random, which finds a process that has run for a while.
func (s *installation) nextDrill(random *rand.Rand) (d drill, isNeeded bool) {
	kills, freeze := s.missed()
	mayKill, mayFreeze := s.faults.MatchString(killInHandBack), s.faults.MatchString(frozenInHandBack)
	if isNeeded = freeze || len(kills) > 0; !isNeeded {
		freeze = mayFreeze && oneIn(random, 4)
	}
	switch {
	case len(kills) > 0:
		d.armed = kills
	case freeze:
		d.armed, d.freeze = []moment{oneOf(random, inMidHandBack...)}, true
	case mayKill:
		d.armed = []moment{oneOf(random, momentsOf(handBackWrites[s.drills.kind]...)...)}
	}
	return d, isNeeded
}

// runDrills goes on for as long as the other faults do, and then until every moment has been struck.
func (s *installation) runDrills(faulty context.Context) error {
	for n, late := 0, 0; late < lateDrills && pause(s.ctx, time.Second); n++ {
		d, isNeeded := s.nextDrill(s.random("drill", n))
		if !isNeeded && !pause(faulty, s.faultInterval) {
			break
		}
		if len(d.armed) == 0 {
			continue
		}
		if faulty.Err() != nil {
			late++
		}
		// No story has such a number.
		d.name = fmt.Sprint(s.host.Name, "-0", n, drillSuffix)
		if err := s.runDrill(d); err != nil {
			return err
		}
	}
	return nil
}

func (s *installation) runDrill(d drill) error {
	s.drills.mu.Lock()
	s.drills.now = d
	s.drills.mu.Unlock()

	l := life{
		name: d.name, keep: true, pool: &poolPlan{prefers: s.secondName(), reselect: atResume},
		script: script{Script: player.Script{Runs: time.Second, Stops: time.Second}},
	}
	if l.script.Suspends = s.drills.kind == jobKind; !l.script.Suspends {
		l.script.Unscheduled = time.Minute
	}
	id := s.host.Name + "." + d.name
	_, err := s.live(s.drills.kind, l, map[string]string{check.IDLabel: id})
	// The workload can end on the next member before the last has let go of its copy.
	s.within(30*time.Second, func() bool { return !slices.ContainsFunc(s.copiesOf(id), (*check.Object).Deleting) })
	return err
}

// strikeDrill is the hook on both links of both members.
func (s *installation) strikeDrill(e *sandbox.Exchange, toHost bool) (dealt bool) {
	if !e.IsWrite() || !isWorkload(e.Object) || !isDrill(e.Object.Name) {
		return false
	}
	write := s.drills.classify(e, toHost)
	leaves := write != nextClaimWrite && write != lateBindingWrite
	if isAstray := leaves && s.node != s.secondName(); write == noWrite || isAstray {
		return false
	}
	for _, m := range momentsOf(write) {
		if !s.drills.isArmed(m) {
			continue
		}
		if m.after && e.Forward() >= http.StatusMultipleChoices {
			return true
		}
		if s.drills.disarm(m) {
			s.freezeAt(e, m)
		} else {
			s.killAt(e)
		}
		return true
	}
	return false
}

// killAt leaves the restart to supervise.
func (s *installation) killAt(e *sandbox.Exchange) {
	r := s.sender(e)
	r.killedInDrill.Store(true)
	r.Kill()
	e.Drop()
	s.injected.add(entry{s.host.Name, "hand-back", killInHandBack, time.Now(), time.Now()})
}

// freezeAt wakes the leader in mid hand-back, when its successor has finished that. A request that it had sent arrives only then.
func (s *installation) freezeAt(e *sandbox.Exchange, m moment) {
	r, began := s.sender(e), time.Now()
	r.Freeze()
	s.toHost.Silence(isWorkload)
	s.toRemote.Silence(isWorkload)
	s.within(40*time.Second, func() bool {
		return len(s.copies.list(func(o *check.Object) bool {
			return o.Name == e.Object.Name && o.CreationTimestamp.After(began) && o.Free()
		})) > 0
	})
	if !m.after {
		e.Forward()
	}
	s.injected.add(entry{s.host.Name, "hand-back", frozenInHandBack, began, time.Now()})
	go s.thawUninformed(r)
}

func (d *drills) isArmed(m moment) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Contains(d.now.armed, m)
}

// disarm counts a moment as struck, and reports whether that is to be with a freeze.
func (d *drills) disarm(m moment) (freeze bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.now.armed = slices.DeleteFunc(d.now.armed, func(armed moment) bool { return armed == m })
	if d.now.freeze {
		d.freezes++
	} else {
		d.kills[m]++
	}
	return d.now.freeze
}

// classify says which write of the drill's hand-back a request is, if any. Only the faults read farnode's record; the checker does not.
func (d *drills) classify(e *sandbox.Exchange, toHost bool) handBackWrite {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, has := &d.now, func(text string) bool { return bytes.Contains(e.Body, []byte(text)) }
	record, isJSONPatch := recordIn(e.Body)
	switch {
	case e.Object.Name != now.name:
	case toHost && record.HandBack != nil:
		now.intended = true
		return intentWrite
	case !now.intended:
	case !toHost && e.Verb == "delete" && has("Foreground"):
		return foregroundWrite
	case !toHost && e.Verb == "delete" && !now.released:
		return deleteWrite
	case isJSONPatch && record.Node == "" && len(record.Returned) > 0:
		now.released = true
		return releaseWrite
	case !now.released:
	case isJSONPatch && record.Node != "":
		return nextClaimWrite
	case toHost && e.Object.Subresource == "binding":
		return lateBindingWrite
	case !toHost && e.Verb == "patch" && has("/metadata/finalizers"):
		return finalizerWrite
	}
	return noWrite
}

// record is what tells the writes of a hand-back apart.
type record struct {
	Node     string
	HandBack *struct{}
	Returned []string
}

// recordIn returns the zero record unless a patch writes one. A claim and a release are JSON patches.
func recordIn(patch []byte) (r record, isJSONPatch bool) {
	var merge struct {
		Metadata struct{ Annotations map[string]string }
	}
	var operations []struct {
		Path  string
		Value json.RawMessage
	}
	if json.Unmarshal(patch, &merge) != nil && json.Unmarshal(patch, &operations) == nil {
		for _, operation := range operations {
			if operation.Path == "/metadata/annotations" {
				isJSONPatch = json.Unmarshal(operation.Value, &merge.Metadata.Annotations) == nil
			}
		}
	}
	_ = json.Unmarshal([]byte(merge.Metadata.Annotations[recordKey]), &r)
	return r, isJSONPatch
}

// tally gives the kills before and after each write.
func (d *drills) tally() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var parts []string
	for _, write := range handBackWrites[d.kind] {
		parts = append(parts, fmt.Sprintf("%s %d+%d", write, d.kills[moment{write, false}], d.kills[moment{write, true}]))
	}
	return fmt.Sprintf("kills before+after each write of a %s's hand-back: %s; frozen leaders: %d", d.kind, strings.Join(parts, ", "), d.freezes)
}

// wantEachMomentStruck keeps a change to the hand-back from taking the drills out of the run unseen.
func (s *installation) wantEachMomentStruck(t *testing.T) {
	t.Helper()
	if kills, freeze := s.missed(); len(kills) > 0 || freeze {
		t.Errorf("the run proves too little, as a count is 0 among the %s", s.drills.tally())
	}
}
