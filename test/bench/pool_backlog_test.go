//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/farnode/farnode/test/bench/room"
	"github.com/farnode/farnode/test/sandbox"
)

// backlogRepeats seeds each repeat's mix, so that the repeats differ and every run has the same ones.
var backlogRepeats uint64

// backlog is one mix of work that is submitted to one pool, faster than that can run it.
type backlog struct {
	*rig
	namespace string
	mix       map[string]work
	// finished is closed when the host shows that all have succeeded.
	finished chan struct{}

	// mu guards the rest.
	mu         sync.Mutex
	began      time.Time
	events     []room.Event
	unfinished map[string]bool
	// epochs holds how often each workload has been handed back.
	epochs map[string]int
}

// outcome is what became of a backlog.
type outcome struct {
	took time.Duration
	// busy is the percentage of the GPUs' time in which they ran work.
	busy          float64
	inAll, inTurn room.Wait
	handBacks     int
}

func TestPoolBacklog(t *testing.T) {
	backlogRepeats++
	mix := mixOf(backlogRepeats)
	run := func(name string, members []room.Member) (o outcome) {
		if !t.Run(name, func(t *testing.T) { o = workOff(t, members, mix) }) {
			t.FailNow()
		}
		return o
	}
	three, one := run("three", unequalMembers), run("one", merged(unequalMembers))
	if three.took == 0 || one.took == 0 {
		return // -run has left one out.
	}
	r := &rig{T: t, ctx: t.Context()}
	r.ratio("pool/finish", three.took.Seconds(), one.took.Seconds())
	r.ratio("pool/busy", three.busy, one.busy)
	r.count("pool/hand-backs", float64(three.handBacks))
	r.count("pool/wait", three.inAll.For.Seconds())
	r.count("pool/wait/in-turn", three.inTurn.For.Seconds())
}

func workOff(t *testing.T, members []room.Member, mix []work) outcome {
	b, farnodes := newBacklog(t, members, mix)
	b.profile(farnodes[len(farnodes)-1], "backlog-"+members[0].Name, "profile?seconds=20")
	for _, w := range misfits {
		b.submit(w)
	}
	pace := time.NewTicker(time.Second / mixRate)
	defer pace.Stop()
	inParallel(len(mix), func(i int) {
		<-pace.C
		b.note(room.Submitted, mix[i], "")
		b.submit(mix[i])
	})
	select {
	case <-b.finished:
	case <-b.ctx.Done():
	case <-time.After(sandbox.Timeout):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.must(context.Cause(b.ctx))
	o := outcome{took: time.Since(b.began)}
	for _, epoch := range b.epochs {
		o.handBacks += epoch
	}
	o.busy = 100 * gpuSeconds(mix) / float64(gpusOf(members)) / o.took.Seconds()
	o.inAll, o.inTurn = room.LongestWaits(members, b.events)
	t.Logf("%+v", o)
	for _, f := range farnodes {
		t.Logf("%s took %s of CPU", f.NodeName, f.Usage().CPU)
	}
	b.requireEachRanOnce()
	return o
}

// newBacklog gives each member a control plane of its own.
func newBacklog(t *testing.T, members []room.Member, mix []work) (b *backlog, farnodes []*sandbox.Farnode) {
	start := func(name string) *sandbox.Cluster {
		c := box.ControlPlane(t, name)
		c.InstallCRDs(t, sandbox.RayJob)
		// Nothing is preempted, so that every workload ends well.
		c.Apply(t, "", fmt.Sprintf("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d, preemptionPolicy: Never}",
			urgentClass, urgentPriority))
		return c
	}
	r := newRig(t, start)
	r.addPlayedNode(r.host)
	b = &backlog{
		rig: r, namespace: r.namespace(), finished: make(chan struct{}),
		mix: map[string]work{}, unfinished: map[string]bool{}, epochs: map[string]int{},
	}
	for _, w := range mix {
		b.mix[w.Name], b.unfinished[w.Name] = w, true
	}
	config := fmt.Sprintf("handBackAfter: %s\nmappings: {priorityClasses: [{name: %s}]}", handBackAfter, urgentClass)
	var remotes []*side
	for i, m := range members {
		remote, account := r.remote, r.remoteAccount
		if i > 0 {
			c := start(m.Name)
			remote = connect(c, c.Admin(t))
			account = r.equipRemote(remote)
			r.addNamespace(remote, b.namespace)
		}
		for _, n := range m.Nodes {
			r.addMachine(remote, n)
		}
		r.showNodes(remote, account)
		b.playRemote(remote)
		remotes, farnodes = append(remotes, remote), append(farnodes, r.startMember(account, config))
	}
	for _, remote := range remotes {
		r.awaitUntainted(remote)
	}
	for _, k := range bothKinds {
		r.follow(r.ctx, r.host, k, b.namespace, func(o object) { b.seeOnHost(k, o) })
	}
	// A member that has just started gives out no room for a moment.
	time.Sleep(time.Second)
	return b, farnodes
}

func (b *backlog) submit(w work) {
	built, err := w.build(b.namespace)
	if b.expect(err) {
		_, err = w.kind().create(b.ctx, b.host, built)
		b.expect(err)
	}
}

func (b *backlog) note(change room.Change, w work, node string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.began.IsZero() {
		b.began = time.Now()
	}
	b.events = append(b.events, room.Event{At: time.Since(b.began), Change: change, Workload: w.Workload, Node: node})
}

// seeOnHost also sees the shadows of a job's pods, which have names of their own.
func (b *backlog) seeOnHost(k kind, o object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if text := o.GetAnnotations()["farnode.dev/record"]; text != "" {
		var record struct{ Epoch int }
		b.expect(json.Unmarshal([]byte(text), &record))
		b.epochs[o.GetName()] = record.Epoch
	}
	if !k.succeeded(o) || !b.unfinished[o.GetName()] {
		return
	}
	if delete(b.unfinished, o.GetName()); len(b.unfinished) == 0 {
		close(b.finished)
	}
}

func (b *backlog) requireEachRanOnce() {
	if left := slices.Sorted(maps.Keys(b.unfinished)); len(left) > 0 {
		b.Fatalf("%d have not finished, such as %v", len(left), left[:min(len(left), 10)])
	}
	ran := map[string]int{}
	for _, e := range b.events {
		if e.Change == room.Takes {
			ran[e.Workload.Name]++
		}
	}
	for name, w := range b.mix {
		if ran[name] != w.Replicas {
			b.Errorf("%s has run %d pods, and not %d", name, ran[name], w.Replicas)
		}
	}
}

func gpuSeconds(mix []work) (sum float64) {
	for _, w := range mix {
		sum += float64(w.Replicas*w.GPUs) * w.runs.Seconds()
	}
	return sum
}

func gpusOf(members []room.Member) (sum int) {
	for _, n := range merged(members)[0].Nodes {
		sum += n.GPUs
	}
	return sum
}
