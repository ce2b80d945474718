// Package billing is an example plugin that charges each pod to its team. The three directories
// beside this file build it into farnode, into a WebAssembly module, and into a sidecar.
package billing

import (
	"context"

	"github.com/farnode/farnode/provider/plugin"
)

// Plugin refuses a pod that has no team, and tells the remote and the pod's owner who pays.
type Plugin struct{}

// A misspelt optional method would otherwise just never be called.
var (
	_ plugin.KindLimiter    = Plugin{}
	_ plugin.StatusAdjuster = Plugin{}
)

// Name is the plugin's name in --enabled-plugins and in events.
func (Plugin) Name() string { return "billing" }

// Kinds spares the plugin all workloads but plain pods.
func (Plugin) Kinds() []plugin.Kind { return []plugin.Kind{{Kind: "Pod"}} }

// Copy gives each container the variable COST_CENTER.
func (Plugin) Copy(_ context.Context, r *plugin.CopyRequest) error {
	if team(r.Host) == "" {
		return plugin.Refuse("add the label team, which says who pays for %s", r.Cluster)
	}
	for _, container := range r.Copy.Items("spec", "containers") {
		env, _ := container["env"].([]any)
		container["env"] = append(env, plugin.Object{"name": "COST_CENTER", "value": team(r.Host) + "/" + r.Cluster})
	}
	return nil
}

// Status says who paid for a pod that has succeeded.
func (Plugin) Status(_ context.Context, r *plugin.StatusRequest) error {
	if r.Status.Text("phase") == "Succeeded" {
		r.Status.Set("billed to "+team(r.Host), "message")
	}
	return nil
}

func team(host plugin.Object) string { return host.Text("metadata", "labels", "team") }
