package bridge

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/filewatch"
)

const reconfigurationInterval = 250 * time.Millisecond

// Reload says where the config came from.
type Reload struct {
	Files []string
	// Read returns the checked config that the files and flags give now.
	Read func() (config.Resolved, error)
	// ExitForRestart has Run return when a setting has changed that needs a restart. Whatever runs the process must start it again.
	ExitForRestart bool
}

var errRestart = errors.New("the changed config needs a restart")

// followConfig puts each change of the config files in force, until ctx ends. first is what they held at the start.
func (b *bridge) followConfig(ctx context.Context, r Reload, first *config.Config) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watcher := filewatch.Watcher{
		Files: func() []string { return r.Files },
		OnChange: func(context.Context) error {
			digest := cluster.FileDigest(filewatch.Read(r.Files...)...)
			outcome := b.takeConfig(r, first)
			if r.ExitForRestart && len(outcome.restartNeeded) > 0 {
				b.log.Info("stopping, to start again with the changed " + strings.Join(outcome.restartNeeded, ", "))
				err = errRestart
				stop()
				return nil
			}
			outcome.digest = digest
			b.reportConfig(outcome)
			return nil // A rejected config is not read again until it changes.
		},
	}
	watcher.Run(ctx)
	return err
}

func (b *bridge) takeConfig(r Reload, first *config.Config) (outcome configOutcome) {
	c, err := r.Read()
	if err != nil {
		outcome.rejected = "the changed config is rejected, and the last good one stays in force: " + err.Error()
		return outcome
	}
	if !slices.Equal(c.PluginDirs, first.PluginDirs) {
		// The first directories stay in force, and so does their catalog.
		c.Catalog = b.resolved.Catalog
	}
	outcome.restartNeeded = keepFixed(&c.Config, first)
	c.KubeletAPI.Address = b.config.KubeletAPI.Address
	if !slices.Equal(c.Enabled(), b.resolved.Enabled()) {
		outcome.restartNeeded = append(outcome.restartNeeded, "the plugins in pluginDirs")
	}
	// What changes may not fit what stays, as with a route for a plugin that is not on yet.
	if err := c.Validate(); err != nil {
		outcome.rejected = "the changed config needs a restart, and the last good one stays in force: " + err.Error()
		return outcome
	}
	if !same(c.Config, *b.latest.Load()) {
		b.latest.Store(&c.Config)
		b.resyncWebhook()
		outcome.changed = true
	}
	return outcome
}

func (b *bridge) reportConfig(outcome configOutcome) {
	if len(outcome.restartNeeded) > 0 {
		b.warnOnNode("RestartNeeded", "these settings change only when farnode restarts: "+strings.Join(outcome.restartNeeded, ", "))
	}
	if outcome.rejected != "" {
		b.warnOnNode("ConfigRejected", outcome.rejected)
	}
	if outcome.changed {
		b.log.Info("the changed config is in force")
	}
	b.progress.config.Store(&outcome)
}

// keepFixed puts back the settings that the process was built around, and names those that differed.
func keepFixed(c, first *config.Config) (differed []string) {
	for _, key := range config.RestartKeys() {
		if c.Take(key, first) {
			differed = append(differed, key)
		}
	}
	return differed
}

// same leaves compiled plugins out, as they may hold anything.
func same(a, b config.Config) bool {
	a.Compiled, b.Compiled = nil, nil
	return reflect.DeepEqual(a, b)
}

// onlyTranslationDiffers reports whether a term can go on under a changed config. It reads those settings afresh each time.
func onlyTranslationDiffers(old, next config.Config) bool {
	next.Overlays, next.Rewrites, next.Mappings = old.Overlays, old.Rewrites, old.Mappings
	next.Allow, next.AdmitOnHost = old.Allow, old.AdmitOnHost
	return same(old, next)
}

// awaitReconfiguration returns errReconfigured when the config has changed in a way that needs a new term.
func (b *bridge) awaitReconfiguration(ctx context.Context, t *term, c *config.Config) error {
	b.progress.inTerm.Store(c)
	err := wait.PollUntilContextCancel(ctx, reconfigurationInterval, false, func(context.Context) (bool, error) {
		next := b.latest.Load()
		if next == c {
			return false, nil
		}
		if !onlyTranslationDiffers(*c, *next) {
			return true, nil
		}
		c = next
		b.progress.inTerm.Store(c)
		t.pods.RequeueAll()
		for _, r := range t.resources {
			r.RequeueAll()
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return nil
	}
	return errReconfigured
}

// warnOnNode logs, and on the leader also leaves an event.
func (b *bridge) warnOnNode(reason fault.Reason, message string) {
	if t := b.term.Load(); t != nil && t.node.Object() != nil {
		t.events.Warn(t.node.Object(), reason, message)
	} else {
		b.log.WithField("reason", string(reason)).Warn(message)
	}
}
