// Package player plays a remote's scheduler, kubelet and operators, for the chaos run and the benchmark.
//
// It runs no container. It binds pods to a node that does not exist, and writes the statuses that a
// script calls for, so one machine can carry thousands of workloads. Its caller watches the remote,
// and shows it each version of each copy that is free to run.
//
// For traffic through farnode's network, it also plays the host's kube-proxy, and the program of a real pod: see [Process].
package player

import (
	"context"
	"math"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
)

// Forever is the Runs of a workload that never ends by itself.
const Forever time.Duration = math.MaxInt64

// A Script is what a workload does when it runs.
type Script struct {
	Runs     time.Duration
	ExitCode int32
	// Stops is how long a pod's container runs on after SIGTERM, if its grace allows, and StopCode is how it exits then.
	Stops    time.Duration
	StopCode int32
	// TTL has the copy deleted as soon as it ends.
	TTL bool
	// Direct spends the fewest requests, for measurements: the copy succeeds at once, or runs if Runs is Forever.
	// The player does not look at it again, and its writes have no precondition, so none is repeated.
	Direct bool
}

// A Copy is one version of a pod, a TFJob or a RayJob. Only a Direct script can play a RayJob.
type Copy struct {
	metav1.Object
	Resource schema.GroupVersionResource
	// Container is the name of a pod's only container.
	Container             string
	Script                Script
	Bound, Running, Ended bool
	// ObservedGeneration is that of a pod's status, and StartedAt is when its running container started.
	ObservedGeneration int64
	StartedAt          metav1.Time
	// Prepare, if set, must succeed before the copy starts. It is tried again each second.
	Prepare func() error
}

func (c Copy) isPod() bool { return c.Resource.Resource == "pods" }

// Options say where a player acts.
type Options struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Node is what pods are bound to. AddNode makes it.
	Node string
	// Workers is how many copies are played at once.
	Workers int
	// OnError hears of each request that fails, from any goroutine.
	OnError func(error)
}

// A Player takes each copy that it is shown through its script.
type Player struct {
	options Options
	queue   workqueue.TypedDelayingInterface[types.UID]

	// mu guards the rest.
	mu     sync.Mutex
	latest map[types.UID]Copy
	// endsAt holds the time at which each running copy is to end.
	endsAt map[types.UID]time.Time
	// terminations holds the pods that have had SIGTERM.
	terminations map[types.UID]termination
	// seenDirect holds the copies whose Direct script has been queued, so that none is played twice.
	seenDirect sets.Set[types.UID]
}

// New returns a player, which does nothing until Run.
func New(options Options) *Player {
	return &Player{
		options:      options,
		queue:        workqueue.NewTypedDelayingQueue[types.UID](),
		latest:       map[types.UID]Copy{},
		endsAt:       map[types.UID]time.Time{},
		terminations: map[types.UID]termination{},
		seenDirect:   sets.New[types.UID](),
	}
}

// See shows the player the newest version of a copy that is free to run.
func (p *Player) See(c Copy) {
	p.mu.Lock()
	defer p.mu.Unlock()
	uid := c.GetUID()
	if p.seenDirect.Has(uid) {
		return
	}
	if c.Script.Direct {
		p.seenDirect.Insert(uid)
	}
	p.latest[uid] = c
	p.queue.Add(uid)
}

// Forget tells the player that a copy has gone.
func (p *Player) Forget(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.latest, uid)
	delete(p.endsAt, uid)
	delete(p.terminations, uid)
}

// Run plays until ctx ends.
func (p *Player) Run(ctx context.Context) {
	context.AfterFunc(ctx, p.queue.ShutDown)
	var workers sync.WaitGroup
	for range p.options.Workers {
		workers.Go(func() { p.work(ctx) })
	}
	workers.Wait()
}

func (p *Player) work(ctx context.Context) {
	for {
		uid, shutDown := p.queue.Get()
		if shutDown {
			return
		}
		p.mu.Lock()
		c, known := p.latest[uid]
		p.mu.Unlock()
		if known {
			if err := p.play(ctx, c); err != nil {
				p.options.OnError(err)
			}
		}
		p.queue.Done(uid)
	}
}

// timeLeft starts a running copy's clock the first time that it is asked.
func (p *Player) timeLeft(c Copy) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, started := p.endsAt[c.GetUID()]; !started {
		p.endsAt[c.GetUID()] = time.Now().Add(c.Script.Runs)
	}
	return time.Until(p.endsAt[c.GetUID()])
}
