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
		steps = append(steps, step{"rewrites", fault.OverlayFailed, func(copied map[string]any) (map[string]any, error) {
			return translate.Rewrite(a.Config.Rewrites, d, copied)
		}})
	}
	for _, o := range a.Config.Overlays {
		if targets(o.Target, d, &unstructured.Unstructured{Object: host}) {
			steps = append(steps, step{fmt.Sprintf("overlay %q", o.Name), fault.OverlayFailed, func(copied map[string]any) (map[string]any, error) {
				return overlay(o, d, copied)
			}})
		}
	}
	for _, p := range a.Plugins {
		steps = append(steps, step{fmt.Sprintf("plugin %q", p.Name()), fault.PluginFailed, func(copied map[string]any) (map[string]any, error) {
			return p.Copy(ctx, a.Config.NodeName, host, copied)
		}})
	}
	return steps
}

func targets(t config.Target, d *kinds.Definition, host metav1.Object) bool {
	selector, err := metav1.LabelSelectorAsSelector(t.Selector)
	return t.Covers(d.Plugin, d.Resource.Kind) && (len(t.Namespaces) == 0 || t.Namespaces.Match(host.GetNamespace())) &&
		(t.Selector == nil || err == nil && selector.Matches(labels.Set(host.GetLabels())))
}

// Status passes a status from the remote through the plugins. ended reads a status as the host would:
// a plugin may change how a workload ended, but not whether it has.
func (a Adapter) Status(ctx context.Context, host, status map[string]any, ended func(map[string]any) (bool, error)) (map[string]any, error) {
	was, err := ended(status)
	if err != nil {
		return nil, err
	}
	for _, p := range a.Plugins {
		if status, err = p.Status(ctx, a.Config.NodeName, host, status); err != nil {
			return nil, fault.Wait(fault.PluginFailed, "%v", err)
		}
		if now, err := ended(status); err != nil {
			return nil, fault.Wait(fault.PluginFailed, "plugin %q returned a status that is not valid: %v", p.Name(), err)
		} else if now != was {
			return nil, fault.Wait(fault.PluginFailed, "plugin %q may not change whether the workload has ended", p.Name())
		}
	}
	return status, nil
}
