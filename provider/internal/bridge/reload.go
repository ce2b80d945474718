package bridge

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/filewatch"
)

const reconfigurationInterval = 250 * time.Millisecond

// Reload says where the config came from.
type Reload struct {
	Files []string
	// Read returns the checked config that the files and flags give now.
	Read func() (config.Resolved, error)
}

// followConfig puts each change of the config files in force, until ctx ends.
func (b *bridge) followConfig(ctx context.Context, r Reload) {
	watcher := filewatch.Watcher{
		Files: func() []string { return r.Files },
		OnChange: func(context.Context) error {
			b.takeConfig(r)
			return nil // A rejected config is not read again until it changes.
		},
	}
	watcher.Run(ctx)
}

func (b *bridge) takeConfig(r Reload) {
	c, err := r.Read()
	if err != nil {
		b.warnOnNode("ConfigRejected", "the changed config is rejected, and the last good one stays in force: "+err.Error())
		return
	}
	if c.KubeletAPI.Address == "" {
		c.KubeletAPI.Address = b.config.KubeletAPI.Address
	}
	if !slices.Equal(c.PluginDirs, b.config.PluginDirs) {
		// The first directories stay in force, and so does their catalog.
		c.Catalog = b.resolved.Catalog
	}
	kept := keepFixed(&c.Config, b.config)
	if !slices.Equal(c.Enabled(), b.resolved.Enabled()) {
		kept = append(kept, "the plugins in pluginDirs")
	}
	if len(kept) > 0 {
		b.warnOnNode("RestartNeeded", "these settings change only when farnode restarts: "+strings.Join(kept, ", "))
	}
	// What changes may not fit what stays, as with a route for a plugin that is not on yet.
	if err := c.Validate(); err != nil {
		b.warnOnNode("ConfigRejected", "the changed config needs a restart, and the last good one stays in force: "+err.Error())
		return
	}
	if !same(c.Config, *b.latest.Load()) {
		b.latest.Store(&c.Config)
		b.resyncWebhook()
		b.log.Info("the changed config is in force")
	}
}

// keepFixed puts back the settings that the process was built around, and names those that differed.
func keepFixed(c, first *config.Config) (differed []string) {
	keep(&differed, "nodeName", &c.NodeName, first.NodeName)
	keep(&differed, "host.kubeconfig", &c.Host.Kubeconfig, first.Host.Kubeconfig)
	keep(&differed, "host.leaseNamespace", &c.Host.LeaseNamespace, first.Host.LeaseNamespace)
	keep(&differed, "host.qps", &c.Host.QPS, first.Host.QPS)
	keep(&differed, "remote", &c.Remote, first.Remote)
	keep(&differed, "kubeletAPI", &c.KubeletAPI, first.KubeletAPI)
	keep(&differed, "webhook", &c.Webhook, first.Webhook)
	keep(&differed, "metricsAddress", &c.MetricsAddress, first.MetricsAddress)
	keep(&differed, "profiling", &c.Profiling, first.Profiling)
	keep(&differed, "enabledPlugins", &c.EnabledPlugins, first.EnabledPlugins)
	keep(&differed, "tasks", &c.Tasks, first.Tasks)
	keep(&differed, "logs.keep", &c.Logs.Keep, first.Logs.Keep)
	keep(&differed, "logs.export", &c.Logs.Export, first.Logs.Export)
	keep(&differed, "pluginDirs", &c.PluginDirs, first.PluginDirs)
	return differed
}

func keep[T any](differed *[]string, name string, setting *T, first T) {
	if !reflect.DeepEqual(*setting, first) {
		*setting, *differed = first, append(*differed, name)
	}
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
	err := wait.PollUntilContextCancel(ctx, reconfigurationInterval, false, func(context.Context) (bool, error) {
		next := b.latest.Load()
		if next == c {
			return false, nil
		}
		if !onlyTranslationDiffers(*c, *next) {
			return true, nil
		}
		c = next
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
