// Package leave removes a node, and all that farnode made for it on both clusters.
// What tells it about the installation goes last, so a run that is cut short can be repeated.
package leave

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Leave is one run of the command.
type Leave struct {
	*install.Target
	// Force gives up running work, and goes on without the remote.
	Force bool
	// Wait bounds each wait for something to stop.
	Wait time.Duration
	// SaveIn is the directory in which the node's config is saved. HostFlags are those that led to the host, for the way back.
	SaveIn    string
	HostFlags []string
	Out       io.Writer

	// node is nil if the host has none.
	node  *corev1.Node
	inUse marks.InUse
	// cutShort holds the workloads whose copy this run has deleted before it ended.
	cutShort map[string]bool
}

func (l *Leave) say(format string, args ...any) { _, _ = fmt.Fprintf(l.Out, format+"\n", args...) }

// Run changes nothing if it refuses, except that a pool's work which had not started may have moved to another member.
func (l *Leave) Run(ctx context.Context) error {
	if err := l.prepare(ctx); err != nil {
		return err
	}
	remote, remoteErr := l.reachRemote(ctx)
	uncordon, err := l.cordon(ctx)
	if err != nil {
		return uncordon(err)
	}
	if _, err := l.work(ctx, remote, true); err != nil {
		return uncordon(err)
	}
	if remoteErr == nil {
		remoteErr = l.checkCleanable(ctx, remote)
	}
	if remoteErr != nil && !l.Force {
		return uncordon(fmt.Errorf("the remote cannot be cleaned: %w; --force leaves without that, as for a remote that is gone for good", remoteErr))
	}
	if err := l.save(); err != nil {
		return uncordon(err)
	}
	work, err := l.retire(ctx, remote)
	if err != nil {
		return uncordon(err)
	}
	if err := l.collect(ctx, remote, work); err != nil {
		return err
	}
	if remoteErr == nil {
		remoteErr = l.cleanRemote(ctx, remote)
		if remoteErr != nil && !l.Force {
			return fmt.Errorf("on the remote: %w; farnode is stopped: run this again, with --force to leave the rest there", remoteErr)
		}
	}
	if remoteErr != nil {
		l.say("remote: not cleaned: %v\n%s", remoteErr, l.byHand())
	}
	if err := l.cleanHost(ctx); err != nil {
		return fmt.Errorf("on the host: %w", err)
	}
	l.listKeptVolumes(ctx)
	if l.HelmRelease() != "" {
		l.say("Helm still lists the release; finish with: helm -n %s uninstall %s", l.Namespace, l.HelmRelease())
	}
	l.say("node %s has left", l.Owner.Node)
	return nil
}

func (l *Leave) prepare(ctx context.Context) (err error) {
	if l.node, err = inventory.Node(ctx, l.Host, l.Owner.Node); err != nil {
		return err
	}
	l.inUse, l.cutShort = install.InUseOn(l.node), map[string]bool{}
	l.Known = l.KnownWith(l.inUse)
	installed, err := install.OnHost(ctx, l.Host, l.Namespace, l.Owner.Node)
	if err != nil {
		return err
	}
	// These are all that helm uninstall leaves of a node that never ran.
	unused, err := install.UnusedCommon(ctx, l.Host)
	if err != nil {
		return err
	}
	onHost := l.node != nil || len(installed) > 0 || len(unused) > 0
	// With credentials, it may be a remote that has come back after the node left without it.
	gaveCredentials := l.UserCredentials != nil || l.GivenKubeconfig != nil
	if !onHost && !gaveCredentials {
		return fmt.Errorf("the host has no node %q; farnode status lists those that it has", l.Owner.Node)
	}
	return nil
}

// retire stops farnode and returns the work that stays with the node. If it fails, farnode runs as before.
func (l *Leave) retire(ctx context.Context, a access) (work inventory.Work, err error) {
	resume, err := l.stop(ctx)
	if err != nil {
		return work, resume(err)
	}
	if err := l.handBackAll(ctx, a); err != nil {
		if !l.Force {
			return work, resume(err)
		}
		l.say("host: not all that had yet to start was handed back: %v", err)
	}
	// Work may have arrived, or started, before farnode stopped.
	if work, err = l.work(ctx, a, false); err != nil {
		return work, resume(err)
	}
	return work, nil
}

// inventory reads all of the node's work from the host.
func (l *Leave) inventory(ctx context.Context) (inventory.Work, error) {
	host := inventory.New(l.Host)
	work, err := host.Of(ctx, &l.Config, l.Known)
	if err != nil || !l.isMember() {
		return work, err
	}
	elsewhere, err := host.BoundElsewhere(ctx, l.Owner.Node)
	work.Workloads = append(work.Workloads, elsewhere...)
	return work, err
}

// work returns the node's, and an error if some of it must not be given up. willHandBack says that handBackAll is yet to run.
func (l *Leave) work(ctx context.Context, a access, willHandBack bool) (inventory.Work, error) {
	work, err := l.inventory(ctx)
	if err != nil {
		return work, err
	}
	running := slices.DeleteFunc(work.Unfinished(), func(w inventory.Workload) bool {
		if willHandBack {
			if _, proven := l.canHandBack(ctx, a, w); proven {
				return true
			}
		}
		// Work has ended if its copy has, even if no farnode has told the host.
		copied, err := l.findCopy(ctx, a, w)
		return err == nil && copied != nil && copied.hasResult
	})
	return work, l.checkEnded(inventory.Work{Workloads: running})
}

func (l *Leave) checkEnded(work inventory.Work) error {
	var names []string
	for _, w := range work.Unfinished() {
		name := w.String()
		if w.Definition != nil && w.Definition.IsLongLived() {
			name += " (runs until you delete it)"
		}
		names = append(names, name)
	}
	if len(names) == 0 || l.Force {
		return nil
	}
	return fmt.Errorf("work has not ended on node %q: %s; wait for it (kubectl cordon %[1]s keeps new work away), or give it up with --force",
		l.Owner.Node, install.FirstFew(names))
}

// byHand tells how to clean a remote later.
func (l *Leave) byHand() string {
	flags := []string{"farnode leave", l.Owner.Node, "--remote-context CONTEXT"}
	if namespace := l.Config.Remote.Namespace; namespace != "" {
		flags = append(flags, "--remote-namespace", namespace)
	} else if len(l.Config.Remote.Namespaces) > 0 {
		flags = append(flags, "--config FILE")
	}
	if l.RemoteAccount != "" {
		flags = append(flags, "--remote-account", l.RemoteAccount)
	}
	text := "  Copies may still run there. If it comes back, clean it with: " + strings.Join(flags, " ")
	if former := l.Former(l.inUse).Namespaces; len(former) > 0 {
		text += fmt.Sprintf("\n  Then do the same with --remote-namespace for each of %q, which still have work", former)
	}
	return text
}
