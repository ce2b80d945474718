package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault/spelling"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/plugin"
)

const statusExample = `farnode status
  farnode status east -o json`

// statusReport is what -o json prints. It has workloads only for one cluster.
type statusReport struct {
	Clusters  []inventory.Cluster  `json:"clusters"`
	Workloads []inventory.Workload `json:"workloads,omitzero"`
}

func defineStatus(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	output := addOutputFlag(set)
	flags := addKubectlFlags(set)
	return func(ctx context.Context, streams Streams) error {
		asJSON, err := output()
		if err != nil {
			return err
		}
		host, err := flags.host()
		if err != nil {
			return err
		}
		nodes, err := virtualNodes(ctx, host, set.Arg(0))
		if err != nil {
			return err
		}
		all, report := inventory.New(host), statusReport{Clusters: []inventory.Cluster{}}
		for _, n := range nodes {
			settings, err := settingsOf(ctx, host, flags.namespace, &n, compiled)
			if err != nil {
				return err
			}
			summary, workloads, err := all.Summary(ctx, &n, &settings.Config, settings.Definitions)
			if err == nil && set.NArg() > 0 {
				report.Workloads = append([]inventory.Workload{}, workloads...)
				err = all.Explain(ctx, report.Workloads)
			}
			if report.Clusters = append(report.Clusters, summary); err != nil {
				return err
			}
		}
		if asJSON {
			return printJSON(streams.Out, report)
		}
		return report.print(streams.Out)
	}
}

// virtualNodes returns the one of that name, or all.
func virtualNodes(ctx context.Context, host *cluster.Host, name string) ([]corev1.Node, error) {
	list, err := host.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: marks.ClusterLabel})
	if err != nil {
		return nil, fmt.Errorf("listing nodes on the host: %w", err)
	}
	var names []string
	for _, n := range list.Items {
		if names = append(names, n.Name); n.Name == name {
			return []corev1.Node{n}, nil
		}
	}
	switch {
	case name == "":
		return list.Items, nil
	case len(names) == 0:
		return nil, fmt.Errorf("the host has no farnode node; farnode doctor %s says why, if it was joined", name)
	}
	return nil, fmt.Errorf("the host has no farnode node %q; %s", name, spelling.Hint(name, names))
}

// settingsOf falls back on the defaults and the node's labels, for a farnode outside the host or a user who may not read its config.
func settingsOf(ctx context.Context, host *cluster.Host, namespace string, n *corev1.Node, compiled []plugin.Plugin) (install.Settings, error) {
	if found, err := install.NamespaceOf(ctx, host, "", n.Name); err == nil && namespace == "" {
		namespace = found
	}
	installed, err := install.Find(ctx, host, cmp.Or(namespace, install.DefaultNamespace), n.Name, compiled)
	if err != nil && !apierrors.IsForbidden(err) {
		return install.Settings{}, err
	}
	if installed != nil && installed.Broken == nil {
		return installed.Settings, nil
	}
	c := config.Default()
	c.NodeName, c.Pool = n.Name, n.Labels[marks.PoolLabel]
	resolved, err := c.Resolve()
	if err != nil {
		return install.Settings{}, err
	}
	return install.Bare(resolved), nil
}

func (r statusReport) print(out io.Writer) error {
	if len(r.Clusters) == 0 {
		_, err := fmt.Fprintln(out, "The host has no farnode nodes. farnode join adds one.")
		return err
	}
	rows := [][]string{{"NAME", "READY", "REACHABLE", "ROUND TRIP", "CPU USED/FREE", "MEMORY USED/FREE", "OTHER USED/FREE", "RUNNING", "WAITING", "PROBLEM"}}
	for _, c := range r.Clusters {
		roundTrip := ""
		if c.RoundTripSeconds > 0 {
			roundTrip = fmt.Sprintf("%.1fms", c.RoundTripSeconds*1000)
		}
		rows = append(rows, []string{
			c.Name, map[bool]string{true: "True", false: "False"}[c.Ready], string(c.Reachable), roundTrip,
			usage(c, corev1.ResourceCPU), usage(c, corev1.ResourceMemory), devices(c), strconv.Itoa(c.Running), strconv.Itoa(c.Waiting), c.Problem,
		})
	}
	if err := printTable(out, rows); err != nil || len(r.Workloads) == 0 {
		return err
	}
	rows = [][]string{{"NAMESPACE", "KIND", "NAME", "STATE", "AGE", "COPY", "WHY"}}
	for _, w := range r.Workloads {
		rows = append(rows, []string{
			w.Namespace, w.Kind, w.Name, string(w.State), duration.HumanDuration(time.Since(w.Created.Time)),
			strings.TrimPrefix(w.Copy.Namespace+"/"+w.Copy.Name, "/"), strings.Trim(w.Reason+": "+w.Message, ": "),
		})
	}
	if _, err := fmt.Fprintln(out); err != nil {
		return err
	}
	return printTable(out, rows)
}

// usage has a question mark where farnode does not know the capacity.
func usage(c inventory.Cluster, name corev1.ResourceName) string {
	short := func(amount resource.Quantity) string {
		if name == corev1.ResourceMemory {
			return strconv.FormatFloat(math.Round(amount.AsApproximateFloat64()/(1<<30)*100)/100, 'f', -1, 64) + "Gi"
		}
		return strconv.FormatFloat(math.Round(amount.AsApproximateFloat64()*1000)/1000, 'f', -1, 64)
	}
	if free, known := c.Free[name]; known {
		return short(c.Used[name]) + "/" + short(free)
	}
	return short(c.Used[name]) + "/?"
}

// devices are the extended resources, such as GPUs.
func devices(c inventory.Cluster) string {
	all := corev1.ResourceList{}
	maps.Copy(all, c.Used)
	maps.Copy(all, c.Free)
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.Contains(string(name), "/") {
			cells = append(cells, string(name)+"="+usage(c, name))
		}
	}
	return strings.Join(cells, ",")
}
