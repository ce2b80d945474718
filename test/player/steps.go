package player

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A step is the next thing that happens to a copy.
type step string

const (
	nothing       step = "nothing"
	bind          step = "bind"
	start         step = "start"
	bindAndStart  step = "bind and start"
	endWhenDue    step = "end when due"
	succeed       step = "succeed"
	terminate     step = "send SIGTERM, and end when due"
	failUnstarted step = "fail without a start"
	remove        step = "delete"
	removeNow     step = "delete with no grace"
)

func next(c Copy) step {
	switch {
	case c.Script.Direct && c.Script.Runs == Forever:
		return bindAndStart
	case c.Script.Direct:
		return succeed
	case c.GetDeletionTimestamp() != nil:
		return nextWhileDeleting(c)
	case c.Ended && c.Script.TTL:
		return remove
	case c.Ended:
		return nothing
	case c.isPod() && !c.Bound:
		return bind
	case !c.Running:
		return start
	}
	return endWhenDue
}

// nextWhileDeleting does as a kubelet: it gives each of its pods a final phase, and only then deletes it for good.
func nextWhileDeleting(c Copy) step {
	switch grace := c.GetDeletionGracePeriodSeconds(); {
	case c.isPod() && c.Running:
		return terminate
	case c.Bound && !c.Ended:
		return failUnstarted
	case grace != nil && *grace > 0:
		return removeNow
	}
	return nothing
}

func (p *Player) play(ctx context.Context, c Copy) error {
	if c.Script.Direct {
		// Holding ten thousand pods would slow the program that takes the measurements.
		p.Forget(c.GetUID())
	}
	switch next(c) {
	case bind:
		return Bind(ctx, p.options.Client, c, p.options.Node)
	case start:
		return p.start(ctx, c)
	case bindAndStart:
		if err := Bind(ctx, p.options.Client, c, p.options.Node); err != nil {
			return err
		}
		return p.start(ctx, c)
	case endWhenDue:
		if left := p.timeLeft(c); left > 0 {
			p.queue.AddAfter(c.GetUID(), left)
			return nil
		}
		return p.report(ctx, c, exited(c.Script.ExitCode, "ended"))
	case succeed:
		return p.report(ctx, c, exited(0, "ended"))
	case terminate:
		return p.terminate(ctx, c)
	case failUnstarted:
		return p.report(ctx, c, state{phase: corev1.PodFailed, exitCode: killedCode, how: "never started"})
	case remove:
		return p.delete(ctx, c, nil)
	case removeNow:
		return p.delete(ctx, c, new(int64(0)))
	}
	return nil
}

func (p *Player) start(ctx context.Context, c Copy) error {
	if c.Prepare != nil {
		if err := c.Prepare(); err != nil {
			p.queue.AddAfter(c.GetUID(), time.Second)
			return err
		}
	}
	return p.report(ctx, c, state{phase: corev1.PodRunning})
}

func (p *Player) report(ctx context.Context, c Copy, s state) error {
	patch, err := statusPatch(c, s)
	if err != nil {
		return err
	}
	return p.patchStatus(ctx, c, patch)
}

func (p *Player) patchStatus(ctx context.Context, c Copy, patch []byte) error {
	if !c.isPod() {
		jobs := p.options.Dynamic.Resource(c.Resource).Namespace(c.GetNamespace())
		_, err := jobs.Patch(ctx, c.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	}
	// A strategic patch keeps the condition that an eviction has added.
	patchType, options := types.StrategicMergePatchType, metav1.PatchOptions{FieldManager: kubelet}
	if c.Script.Direct {
		patchType = types.MergePatchType
	}
	// The typed client can have its reply in protobuf, which costs the API server less.
	_, err := p.options.Client.CoreV1().Pods(c.GetNamespace()).Patch(ctx, c.GetName(), patchType, patch, options, "status")
	return err
}

func (p *Player) delete(ctx context.Context, c Copy, graceSeconds *int64) error {
	options := metav1.NewPreconditionDeleteOptions(string(c.GetUID()))
	options.GracePeriodSeconds = graceSeconds
	return p.options.Dynamic.Resource(c.Resource).Namespace(c.GetNamespace()).Delete(ctx, c.GetName(), *options)
}
