package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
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
	// Problem is all that keeps the node from taking work, or from serving it in full.
	Problem          string  `json:"problem,omitempty"`
	RoundTripSeconds float64 `json:"roundTripSeconds,omitempty"`
	Usage
	FullQuotas placement.FullQuotas `json:"fullQuotas,omitempty"`
	// These are nil if the user may not list all its work. Troubled counts those of Running that have a reason.
	Running  *int   `json:"running,omitempty"`
	Waiting  *int   `json:"waiting,omitempty"`
	Troubled *int   `json:"troubled,omitempty"`
	Version  string `json:"version"`
	// FormerNamespaces, on the remote, and FormerPlugins still have work, although the config has dropped them.
	FormerNamespaces []string `json:"formerNamespaces,omitempty"`
	FormerPlugins    []string `json:"formerPlugins,omitempty"`

	// work is nil if only a part of it is known.
	work *Work
}

// AddProblem adds one that is not empty.
func (c *Cluster) AddProblem(problem string) {
	if c.Problem != "" && problem != "" {
		c.Problem += "; "
	}
	c.Problem += problem
}

func (c *Cluster) usageIn(namespace string) Usage {
	if c.work == nil {
		return Usage{}
	}
	return c.work.tally(namespace).usage()
}

// count fills in the sums, from all the node's work.
func (c *Cluster) count(n *corev1.Node, work Work) {
	var running, waiting, troubled int
	for _, w := range work.Workloads {
		switch w.State {
		case translate.StateRunning:
			running++
			if w.IsKnown() {
				troubled++
			}
		case translate.StateWaiting:
			waiting++
		}
	}
	c.Usage, c.work = work.usage(n), &work
	c.Running, c.Waiting, c.Troubled = &running, &waiting, &troubled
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
	if reachable := placement.NodeCondition(n, marks.RemoteReachable); reachable.Status == corev1.ConditionTrue {
		for at := range work.Workloads {
			work.Workloads[at].reachableSince = reachable.LastTransitionTime.Time
		}
	}
	if err := i.Explain(ctx, work.Workloads); err != nil {
		return Cluster{}, nil, err
	}
	summary := summarize(n)
	if i.access.seesAll(slices.Concat(enabled, former)) {
		summary.count(n, work)
	}
	for _, account := range c.Network.HostAPI {
		summary.HostAPI = append(summary.HostAPI, account.String())
	}
	// These have no object, and so must not be counted.
	unlisted := i.knownByPods(work)
	i.events.explainAll(unlisted)
	workloads := slices.Concat(work.Workloads, unlisted)
	if summary.Reachable != corev1.ConditionTrue {
		markStale(workloads, summary)
		return summary, workloads, nil
	}
	err = i.addHeartbeat(ctx, &summary)
	return summary, workloads, err
}

func (i *Inventory) addHeartbeat(ctx context.Context, summary *Cluster) error {
	heartbeat, err := readHeartbeat(ctx, i.host, summary.Name)
	if err != nil && !apierrors.IsNotFound(err) && !i.GoesWithout(leasesResource, err) {
		return fmt.Errorf("reading the lease of node %q on the host: %w", summary.Name, err)
	}
	summary.RoundTripSeconds, summary.FullQuotas = heartbeat.RoundTrip.Seconds(), heartbeat.FullQuotas
	summary.AddProblem(heartbeat.FullQuotas.String())
	return nil
}

// markStale is for the work of a node that hears nothing of its remote.
func markStale(workloads []Workload, node Cluster) {
	cause := Cause{Reason: stale, Message: fmt.Sprintf("node %q cannot reach its remote", node.Name)}
	if node.Reachable == corev1.ConditionUnknown {
		cause.Message = fmt.Sprintf("no farnode serves node %q", node.Name)
	}
	for at := range workloads {
		w := &workloads[at]
		if w.HasEnded() {
			continue
		}
		w.Stale = w.Record.MayRun() || w.State != translate.StateWaiting
		switch {
		case w.Reason == stale:
			w.Cause = cause
		case w.Stale:
			w.Cause = cause.and(w.Cause)
		case w.Reason != string(fault.RemoteUnreachable):
			w.Cause = w.and(Cause{Message: cause.Message})
		}
	}
}

// runBy leaves out the pods that are bound to a node, and that another runs. Of has them, since they would be deleted with that node.
func (w Work) runBy(node string) Work {
	w.Workloads = slices.DeleteFunc(w.Workloads, func(w Workload) bool { return w.Pod != nil && marks.IsAnothers(w.Pod, node) })
	return w
}

// summarize reads a Node, which has no conditions if it only stands for one that is missing.
func summarize(n *corev1.Node) Cluster {
	ready := placement.NodeCondition(n, corev1.NodeReady)
	s := Cluster{
		Name:      n.Name,
		Pool:      n.Labels[marks.PoolLabel],
		Ready:     ready.Status == corev1.ConditionTrue,
		Reachable: placement.NodeCondition(n, marks.RemoteReachable).Status,
		Network:   placement.NodeCondition(n, marks.NetworkReady).Status,
		LogExport: placement.NodeCondition(n, marks.LogExportReady).Status,
		Version:   strings.TrimPrefix(n.Status.NodeInfo.ContainerRuntimeVersion, "farnode://"),
	}
	switch ready.Status {
	case "":
		s.Reachable = corev1.ConditionUnknown
		s.AddProblem("it is installed, but has no Node")
	case corev1.ConditionUnknown:
		s.Reachable = corev1.ConditionUnknown
		s.AddProblem("no farnode serves the node")
		if s.Network != "" {
			s.Network = corev1.ConditionUnknown
		}
		if s.LogExport != "" {
			s.LogExport = corev1.ConditionUnknown
		}
	default:
		for _, c := range failedConditions(n) {
			s.AddProblem(cmp.Or(c.Message, string(c.Type)+" is false"))
		}
	}
	if n.Spec.Unschedulable {
		s.AddProblem("the node is cordoned")
	}
	for _, taint := range n.Spec.Taints {
		if placement.KeepsWorkOff(taint) {
			s.AddProblem("the node has the taint " + taint.ToString())
		}
	}
	return s
}

// goodWhenFalse are Kubernetes' own conditions of that sense. Each of farnode's is good when it is true.
var goodWhenFalse = []corev1.NodeConditionType{
	corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

// failedConditions leaves out a network that is down because the remote is, and what the cause of that has said already.
func failedConditions(n *corev1.Node) []corev1.NodeCondition {
	reachable := placement.NodeCondition(n, marks.RemoteReachable)
	return slices.DeleteFunc(slices.Clone(n.Status.Conditions), func(c corev1.NodeCondition) bool {
		repeats := c.Type == marks.RemoteNamespaceReady && strings.Contains(reachable.Message, c.Message)
		follows := reachable.Status == corev1.ConditionFalse && (c.Type == marks.NetworkReady || repeats)
		return follows || c.Status != corev1.ConditionFalse || slices.Contains(goodWhenFalse, c.Type)
	})
}
