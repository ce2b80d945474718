package cli

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (r statusReport) print(out io.Writer) error {
	if len(r.Clusters) == 0 {
		_, err := fmt.Fprintln(out, "The host has no farnode nodes. farnode join adds one.")
		return err
	}
	sections := []section{{rows: clusterRows(r.Clusters)}}
	if len(r.Workloads) > 0 {
		sections = append(sections, section{rows: workloadRows(r.Workloads)})
	}
	if len(r.Waiting) > 0 {
		sections = append(sections, section{heading: "Waiting for their turn, in order:", rows: waiterRows(r.Waiting, true)})
	}
	if len(r.Volumes) > 0 {
		sections = append(sections, section{heading: "Claims whose data is on the remote:", rows: volumeRows(r.Volumes)})
	}
	for _, p := range r.Pools {
		sections = append(sections, poolSections(p, r.isOverview)...)
	}
	return printSections(out, sections)
}

func clusterRows(clusters []inventory.Cluster) [][]string {
	rows := [][]string{{
		"NAME", "READY", "REACHABLE", "ROUND TRIP",
		"CPU USED/FREE", "MEMORY USED/FREE", "OTHER USED/FREE",
		"RUNNING", "WAITING", "NETWORK", "HOST API", "LOG EXPORT", "FORMER", "PROBLEM",
	}}
	for _, c := range clusters {
		ready := corev1.ConditionFalse
		if c.Ready {
			ready = corev1.ConditionTrue
		}
		roundTrip := ""
		if c.RoundTripSeconds > 0 {
			roundTrip = fmt.Sprintf("%.1fms", c.RoundTripSeconds*1000)
		}
		rows = append(rows, []string{
			c.Name, string(ready), string(c.Reachable), roundTrip,
			usageCell(c, corev1.ResourceCPU), usageCell(c, corev1.ResourceMemory), extendedResourcesCell(c),
			strconv.Itoa(c.Running), strconv.Itoa(c.Waiting),
			string(c.Network), strings.Join(c.HostAPI, ","), string(c.LogExport), formerCell(c), c.Problem,
		})
	}
	for _, optional := range []string{"NETWORK", "HOST API", "LOG EXPORT", "FORMER"} {
		rows = withoutEmptyColumn(rows, optional)
	}
	return rows
}

func volumeRows(volumes []inventory.Volume) [][]string {
	rows := [][]string{{"CLAIM", "TWIN", "CAPACITY", "STATE", "PROBLEM"}}
	for _, v := range volumes {
		problem := v.Message
		if v.State == translate.VolumeBound {
			problem = ""
		}
		rows = append(rows, []string{v.Claim, v.Twin, v.Capacity, string(v.State), problem})
	}
	return rows
}

func formerCell(c inventory.Cluster) string {
	var cells []string
	for _, namespace := range c.FormerNamespaces {
		cells = append(cells, "namespace/"+namespace)
	}
	for _, plugin := range c.FormerPlugins {
		cells = append(cells, "plugin/"+plugin)
	}
	return strings.Join(cells, ",")
}

func withoutEmptyColumn(rows [][]string, heading string) [][]string {
	at := slices.Index(rows[0], heading)
	if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[at] != "" }) {
		return rows
	}
	for i, row := range rows {
		rows[i] = slices.Delete(row, at, at+1)
	}
	return rows
}

func workloadRows(workloads []inventory.Workload) [][]string {
	rows := [][]string{{"NAMESPACE", "KIND", "NAME", "STATE", "AGE", "COPY", "WHY"}}
	for _, w := range workloads {
		copyName := strings.TrimPrefix(w.Copy.Namespace+"/"+w.Copy.Name, "/")
		rows = append(rows, []string{w.Namespace, w.Kind, w.Name, string(w.State), ageCell(w), copyName, whyCell(w)})
	}
	return rows
}

func ageCell(w inventory.Workload) string { return duration.HumanDuration(time.Since(w.Created.Time)) }

func whyCell(w inventory.Workload) string { return strings.Trim(w.Reason+": "+w.Message, ": ") }

// usageCell has a question mark where farnode does not know the capacity.
func usageCell(c inventory.Cluster, name corev1.ResourceName) string {
	free := "?"
	if amount, known := c.Free[name]; known {
		free = formatAmount(name, amount)
	}
	return formatAmount(name, c.Used[name]) + "/" + free
}

func formatAmount(name corev1.ResourceName, amount resource.Quantity) string {
	const gibibyte = 1 << 30
	if name == corev1.ResourceMemory {
		return formatRounded(amount.AsApproximateFloat64()/gibibyte, 2) + "Gi"
	}
	return formatRounded(amount.AsApproximateFloat64(), 3)
}

// formatRounded prints no trailing zeros.
func formatRounded(value float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// extendedResourcesCell shows resources such as GPUs.
func extendedResourcesCell(c inventory.Cluster) string {
	all := corev1.ResourceList{}
	maps.Copy(all, c.Used)
	maps.Copy(all, c.Free)
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.Contains(string(name), "/") {
			cells = append(cells, string(name)+"="+usageCell(c, name))
		}
	}
	return strings.Join(cells, ",")
}
