package inventory

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Cluster is the summary of one node.
type Cluster struct {
	Name  string `json:"name"`
	Pool  string `json:"pool,omitempty"`
	Ready bool   `json:"ready"`
	// Reachable is Unknown while no farnode serves the node.
	Reachable corev1.ConditionStatus `json:"reachable"`
	// Network says whether each remote namespace in use has a relay. It is empty with the network off.
	Network corev1.ConditionStatus `json:"network,omitempty"`
	// HostAPI lists the accounts whose pods talk to the host's API server, as NAMESPACE/NAME.
	HostAPI []string `json:"hostAPI,omitempty"`
	// LogExport says whether the receiver takes the logs. It is empty with the export off.
	LogExport corev1.ConditionStatus `json:"logExport,omitempty"`
	// Problem is why the node takes no new work, has no network, or does not serve, keep or export logs.
	Problem          string              `json:"problem,omitempty"`
	RoundTripSeconds float64             `json:"roundTripSeconds,omitempty"`
	Used             corev1.ResourceList `json:"used"`
	Free             corev1.ResourceList `json:"free"`
	Running          int                 `json:"running"`
	Waiting          int                 `json:"waiting"`
	Version          string              `json:"version"`
	// FormerNamespaces, on the remote, and FormerPlugins still have work, although the config has dropped them.
	FormerNamespaces []string `json:"formerNamespaces,omitempty"`
	FormerPlugins    []string `json:"formerPlugins,omitempty"`
}

// Summary returns that of a node, and its workloads. Of a former kind, only what the node has taken counts.
func (i *Inventory) Summary(
	ctx context.Context, n *corev1.Node, c *config.Config, enabled, former []*kinds.Definition,
) (Cluster, []Workload, error) {
	work, err := i.Of(ctx, c, slices.Concat(enabled, former))
	if err != nil {
		return Cluster{}, nil, err
	}
	work.Workloads = slices.DeleteFunc(work.Workloads, func(w Workload) bool { return !w.Taken && slices.Contains(former, w.Definition) })
	work = work.runBy(n.Name)
	work.noteTakenInLine()
	summary := summarize(n, work)
	for _, account := range c.Network.HostAPI {
		summary.HostAPI = append(summary.HostAPI, account.String())
	}
	if summary.Reachable == corev1.ConditionTrue {
		summary.RoundTripSeconds = HeartbeatOf(ctx, i.host, n.Name).RoundTrip.Seconds()
	}
	return summary, work.Workloads, nil
}

// runBy leaves out the pods that are bound to a node, and that another runs. Of has them, since they would be deleted with that node.
func (w Work) runBy(node string) Work {
	w.Workloads = slices.DeleteFunc(w.Workloads, func(w Workload) bool { return w.Pod != nil && marks.IsAnothers(w.Pod, node) })
	return w
}

func summarize(n *corev1.Node, work Work) Cluster {
	ready := placement.NodeCondition(n, corev1.NodeReady)
	reachable := placement.NodeCondition(n, marks.RemoteReachable)
	kubeletAPI := placement.NodeCondition(n, marks.KubeletAPIReady)
	network := placement.NodeCondition(n, marks.NetworkReady)
	export, kept := placement.NodeCondition(n, marks.LogExportReady), placement.NodeCondition(n, marks.LogsKept)
	s := Cluster{
		Name:      n.Name,
		Pool:      n.Labels[marks.PoolLabel],
		Ready:     ready.Status == corev1.ConditionTrue,
		Reachable: reachable.Status,
		Network:   network.Status,
		LogExport: export.Status,
		Version:   strings.TrimPrefix(n.Status.NodeInfo.ContainerRuntimeVersion, "farnode://"),
	}
	s.Used, s.Free = work.usage(n)
	switch {
	case ready.Status == corev1.ConditionUnknown:
		s.Reachable = corev1.ConditionUnknown
		s.Problem = "no farnode serves the node"
		if s.Network != "" {
			s.Network = corev1.ConditionUnknown
		}
		if s.LogExport != "" {
			s.LogExport = corev1.ConditionUnknown
		}
	case reachable.Status != corev1.ConditionTrue:
		s.Problem = reachable.Message
	case n.Spec.Unschedulable:
		s.Problem = "the node is cordoned"
	case network.Status == corev1.ConditionFalse:
		s.Problem = network.Message
	case kubeletAPI.Status != corev1.ConditionTrue:
		s.Problem = kubeletAPI.Message
	case export.Status == corev1.ConditionFalse:
		s.Problem = export.Message
	case kept.Status == corev1.ConditionFalse:
		s.Problem = kept.Message
	}
	for _, w := range work.Workloads {
		switch w.State {
		case translate.StateRunning:
			s.Running++
		case translate.StateWaiting:
			s.Waiting++
		}
	}
	return s
}
