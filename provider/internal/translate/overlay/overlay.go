// Package overlay fits a copy to its cluster: with the config's rewrites, then its overlays, then the plugins.
//
// Each step sees the copy before farnode marks it, and its result is checked before the next. A step
// that fails makes the workload wait. No copy is ever sent without it.
package overlay

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Adapter applies one config and the plugins.
type Adapter struct {
	Config  *config.Config
	Plugins runner.Chain
	// Trace, if set, sees the copy before and after each step.
	Trace func(step string, before, after map[string]any)
}

type step struct {
	name   string
	reason fault.Reason
	apply  func(copied map[string]any) (map[string]any, error)
}

// Copy returns the function that adapts copies within ctx, or nil if there is nothing to do.
func (a Adapter) Copy(ctx context.Context) translate.Adapt {
	if a.Config.Rewrites.IsZero() && len(a.Config.Overlays)+len(a.Plugins) == 0 {
		return nil
	}
	return func(d *kinds.Definition, host, copied map[string]any) (map[string]any, error) {
		for _, s := range a.steps(ctx, d, host) {
			next, err := s.apply(copied)
			if fault.As(err) != nil {
				return nil, err
			}
			if err == nil {
				err = check(d, copied, next)
			}
			if err != nil {
				return nil, fault.Wait(s.reason, "%s failed: %v", s.name, err)
			}
			if a.Trace != nil {
				a.Trace(s.name, copied, next)
			}
			copied = next
		}
		return copied, nil
	}
}

func (a Adapter) steps(ctx context.Context, d *kinds.Definition, host map[string]any) []step {
	var steps []step
	if !a.Config.Rewrites.IsZero() {
		apply := func(copied map[string]any) (map[string]any, error) {
			return translate.Rewrite(a.Config.Rewrites, d, copied)
		}
		steps = append(steps, step{"rewrites", fault.OverlayFailed, apply})
	}
	for _, o := range a.Config.Overlays {
		if targets(o.Target, d, &unstructured.Unstructured{Object: host}) {
			apply := func(copied map[string]any) (map[string]any, error) { return applyOverlay(o, d, copied) }
			steps = append(steps, step{fmt.Sprintf("overlay %q", o.Name), fault.OverlayFailed, apply})
		}
	}
	for _, p := range a.Plugins {
		apply := func(copied map[string]any) (map[string]any, error) {
			return p.Copy(ctx, a.Config.NodeName, host, copied)
		}
		steps = append(steps, step{fmt.Sprintf("plugin %q", p.Name()), fault.PluginFailed, apply})
	}
	return steps
}

// targets reports whether an overlay's target takes in a host object.
func targets(t config.Target, d *kinds.Definition, host metav1.Object) bool {
	inNamespaces := len(t.Namespaces) == 0 || t.Namespaces.Match(host.GetNamespace())
	if !inNamespaces || !t.Covers(d.Plugin, d.Resource.Kind) {
		return false
	}
	if t.Selector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(t.Selector)
	return err == nil && selector.Matches(labels.Set(host.GetLabels()))
}

// Status runs a status from the remote through the plugins. ended reads a status as the host would:
// a plugin may change how a workload ended, but not whether it has.
func (a Adapter) Status(
	ctx context.Context, host, status map[string]any, ended func(map[string]any) (bool, error),
) (map[string]any, error) {
	was, err := ended(status)
	if err != nil {
		return nil, err
	}
	for _, p := range a.Plugins {
		if status, err = p.Status(ctx, a.Config.NodeName, host, status); err != nil {
			return nil, fault.Wait(fault.PluginFailed, "%v", err)
		}
		now, err := ended(status)
		if err != nil {
			return nil, fault.Wait(fault.PluginFailed, "plugin %q returned a status that is not valid: %v", p.Name(), err)
		}
		if now != was {
			return nil, fault.Wait(fault.PluginFailed, "plugin %q may not change whether the workload has ended", p.Name())
		}
	}
	return status, nil
}
