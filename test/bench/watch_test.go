//go:build bench

package bench

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/farnode/farnode/test/player"
	"github.com/farnode/farnode/test/sandbox"
)

const (
	// scriptLabel tells the player whether a workload ends at once, or runs on.
	scriptLabel = "bench/script"
	ends, runs  = "ends", "runs"

	playedNode = "played"
	// inFlight bounds the player, and each stage of the limit. That is more than farnode has for all stages together.
	inFlight = 64
)

// follow calls see, in order, for each version of the played workloads of a namespace that is empty so far.
func (r *rig) follow(ctx context.Context, s *side, k kind, namespace string, see func(object)) {
	// The version must be that of the server's cache, which it fills when a kind is first used.
	var version string
	sandbox.Eventually(r, func() error {
		list, err := s.dynamic.Resource(k.resource()).Namespace(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err == nil {
			version = list.GetResourceVersion()
		}
		return err
	})
	// A server drops a watch that falls behind in a burst. client-go's RetryWatcher would then wait a second, and halve the floor's rate.
	go func() {
		for ctx.Err() == nil {
			stream, err := k.watch(ctx, s, namespace, metav1.ListOptions{LabelSelector: scriptLabel, ResourceVersion: version, AllowWatchBookmarks: true})
			if ctx.Err() != nil || !r.expect(err) {
				return
			}
			version = r.passOn(ctx, stream, version, see)
		}
	}()
}

// passOn returns the version up to which a watch has come when it ends.
func (r *rig) passOn(ctx context.Context, stream watch.Interface, version string, see func(object)) string {
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			if ctx.Err() == nil {
				r.abort(apierrors.FromObject(event.Object))
			}
			continue
		}
		o := event.Object.(object)
		if version = o.GetResourceVersion(); event.Type == watch.Added || event.Type == watch.Modified {
			see(o)
		}
	}
	return version
}

// A stage runs steps in the background, a bounded number at a time.
type stage chan struct{}

func (s stage) run(r *rig, step func() error) {
	go func() {
		s <- struct{}{}
		r.expect(step())
		<-s
	}()
}

// play has the player end, or run, each copy of a kind that is free to run.
func (r *rig) play(k kind) {
	p := player.New(player.Options{Client: r.remote.core, Dynamic: r.remote.dynamic, Node: playedNode, Workers: inFlight, OnError: r.abort})
	go p.Run(r.ctx)
	r.follow(r.ctx, r.remote, k, metav1.NamespaceAll, func(o object) {
		// A clone runs from the start.
		if !k.free(o) || isRunning(o) {
			return
		}
		script := player.Script{Direct: true}
		if o.GetLabels()[scriptLabel] == runs {
			script.Runs = player.Forever
		}
		p.See(player.Copy{Object: o, Resource: k.resource(), Container: "task", Script: script})
	})
}

func isRunning(o object) bool {
	pod, isPod := o.(*corev1.Pod)
	return isPod && pod.Status.Phase == corev1.PodRunning
}

func (r *rig) addPlayedNode(s *side) {
	heartbeat, err := player.AddNode(r.ctx, s.core, playedNode)
	r.must(err)
	go func() { r.expect(heartbeat()) }()
}
