package player

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// kubelet is the field manager of a pod's status, and the source of its events.
	kubelet = "kubelet"
	// leastGrace is what a kubelet gives a pod that was deleted by force.
	leastGrace = 2 * time.Second
	// restartTime is how long a kubelet that restarts is away at least.
	restartTime = 2 * time.Second
	// killedCode is the exit code of a container that got SIGKILL, or that a kubelet cannot find.
	killedCode = 137
)

// termination is what a kubelet remembers of a container that it has sent SIGTERM.
type termination struct {
	// exitsAt is when the container exits by itself, and killAt when its grace is over.
	exitsAt, killAt time.Time
}

// withGrace returns the termination after a look at the pod. A later deletion can shorten the grace, but never lengthen it.
func (t termination) withGrace(now time.Time, graceSeconds int64) termination {
	if killAt := now.Add(max(time.Duration(graceSeconds)*time.Second, leastGrace)); t.killAt.IsZero() || killAt.Before(t.killAt) {
		t.killAt = killAt
	}
	return t
}

// end returns when the container stops, and how.
func (t termination) end(script Script) (time.Time, state) {
	if t.killAt.Before(t.exitsAt) {
		return t.killAt, exited(killedCode, "killed")
	}
	return t.exitsAt, exited(script.StopCode, "stopped")
}

// terminate takes a running pod that is being deleted through SIGTERM to its end.
func (p *Player) terminate(ctx context.Context, c Copy) error {
	t, signalled := p.terminationOf(c)
	if !signalled {
		if err := p.recordKilling(ctx, c); err != nil {
			return err
		}
	}
	at, end := t.end(c.Script)
	left := time.Until(at)
	if left <= 0 {
		return p.report(ctx, c, end)
	}
	p.queue.AddAfter(c.GetUID(), left)
	return p.observeGeneration(ctx, c)
}

func (p *Player) terminationOf(c Copy) (t termination, signalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	t, signalled = p.terminations[c.GetUID()]
	if !signalled {
		t.exitsAt = now.Add(c.Script.Stops)
	}
	t = t.withGrace(now, *c.GetDeletionGracePeriodSeconds())
	p.terminations[c.GetUID()] = t
	return t, signalled
}

func (p *Player) recordKilling(ctx context.Context, c Copy) error {
	now := metav1.Now()
	_, err := p.options.Client.CoreV1().Events(c.GetNamespace()).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", c.GetName(), now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: c.GetNamespace(), Name: c.GetName(), UID: c.GetUID(),
			ResourceVersion: c.GetResourceVersion(), FieldPath: "spec.containers{" + c.Container + "}",
		},
		Type: corev1.EventTypeNormal, Reason: "Killing", Message: "Stopping container " + c.Container,
		Source:              corev1.EventSource{Component: kubelet, Host: p.options.Node},
		ReportingController: kubelet, ReportingInstance: p.options.Node,
		Count: 1, FirstTimestamp: now, LastTimestamp: now,
	}, metav1.CreateOptions{})
	return err
}

// RestartKubelet writes the status of the pods that ended and were then deleted, and returns how many there were.
// A kubelet leaves such a pod alone until it restarts, and then reports the generation that the deletion has raised.
func (p *Player) RestartKubelet(ctx context.Context) (rewritten int) {
	var stale []Copy
	p.mu.Lock()
	for _, c := range p.latest {
		if endedAndWasDeleted(c) && time.Since(c.GetDeletionTimestamp().Time) > restartTime {
			stale = append(stale, c)
		}
	}
	p.mu.Unlock()
	for _, c := range stale {
		if err := p.observeGeneration(ctx, c); err != nil {
			p.options.OnError(err)
		} else {
			rewritten++
		}
	}
	return rewritten
}

func endedAndWasDeleted(c Copy) bool {
	return c.Bound && c.Ended && c.GetDeletionTimestamp() != nil && c.ObservedGeneration < c.GetGeneration()
}

// observeGeneration writes a pod's status again, with nothing new but the generation.
func (p *Player) observeGeneration(ctx context.Context, c Copy) error {
	if c.ObservedGeneration == c.GetGeneration() {
		return nil
	}
	patch, err := generationPatch(c)
	if err != nil {
		return err
	}
	return p.patchStatus(ctx, c, patch)
}
