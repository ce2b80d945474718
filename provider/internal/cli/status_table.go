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

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (r statusReport) print(out io.Writer) error {
	var sections []section
	switch {
	case len(r.Clusters) > 0:
		sections = append(sections, section{rows: clusterRows(r.Clusters)})
	case r.Clusters != nil:
		sections = append(sections, section{heading: "The host has no farnode nodes. farnode join adds one."})
	}
	sections = append(sections, r.workSections()...)
	if warnings, footer := firstRows(r.Warnings, r.isOverview, "farnode status -A"); len(warnings) > 0 {
		sections = append(sections, section{heading: "Recent warnings about other objects:", rows: warningRows(warnings, r.now), footer: footer})
	}
	if len(r.Waiting) > 0 {
		sections = append(sections, section{heading: "Waiting for their turn, in order:", rows: waiterRows(r.Waiting, true, r.now)})
	}
	if len(r.Volumes) > 0 {
		sections = append(sections, section{heading: "Claims whose data is on the remote:", rows: volumeRows(r.Volumes)})
	}
	for _, p := range r.Pools {
		sections = append(sections, poolSections(p, r.isOverview, r.now)...)
	}
	if len(r.Unseen) > 0 {
		sections = append(sections, section{heading: "Your rights hide some of this:", rows: unseenRows(r.Unseen)})
	}
	return printSections(out, sections)
}

func warningRows(warnings []inventory.Warning, now time.Time) [][]string {
	rows := [][]string{{"NAMESPACE", "OBJECT", "NODE", "LAST SEEN", "WHY"}}
	for _, w := range warnings {
		rows = append(rows, []string{w.Namespace, w.Kind + "/" + w.Name, w.Node, ageCell(w.LastSeen.Time, now), whyCell(w.Cause)})
	}
	return rows
}

// unseenRows gives one row to the resources whose lack hides the same.
func unseenRows(unseen []inventory.Unseen) [][]string {
	rows := [][]string{{"YOU MAY NOT READ", "EXCEPT IN", "SO THIS LACKS"}}
	for _, u := range unseen {
		name, _, _ := strings.Cut(u.Resource, ".")
		if at := slices.IndexFunc(rows, func(row []string) bool { return row[1] == u.ExceptIn && row[2] == u.Missing }); at >= 0 {
			rows[at][0] += "," + name
		} else {
			rows = append(rows, []string{name, u.ExceptIn, u.Missing})
		}
	}
	for _, row := range rows {
		row[0] = install.FirstFew(strings.Split(row[0], ","))
	}
	return rows
}

func clusterRows(clusters []inventory.Cluster) [][]string {
	rows := [][]string{{
		"NAME", "READY", "REACHABLE", "ROUND TRIP",
		"CPU USED/FREE", "MEMORY USED/FREE", "OTHER USED/FREE",
		"RESERVED", "RUNNING", "WAITING", "TROUBLED", "NETWORK", "HOST API", "LOG EXPORT", "FORMER", "PROBLEM",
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
		troubled := ""
		if c.Troubled != nil && *c.Troubled > 0 {
			troubled = numberCell(c.Troubled)
		}
		rows = append(rows, []string{
			c.Name, string(ready), string(c.Reachable), roundTrip,
			usageCell(c.Usage, corev1.ResourceCPU), usageCell(c.Usage, corev1.ResourceMemory), otherResourcesCell(c.Usage),
			amountsCell(c.Reserved), numberCell(c.Running), numberCell(c.Waiting), troubled,
			string(c.Network), strings.Join(c.HostAPI, ","), string(c.LogExport), formerCell(c), c.Problem,
		})
	}
	for _, optional := range []string{"RESERVED", "TROUBLED", "NETWORK", "HOST API", "LOG EXPORT", "FORMER"} {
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

func ageCell(since, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(since))) }

func amountsCell(list corev1.ResourceList) string {
	if len(list) == 0 {
		return ""
	}
	return strings.ReplaceAll(pool.AmountsOf(list).String(), " ", "")
}

// usageCell has a question mark where farnode does not know the capacity, or the user may not list all the work.
func usageCell(u inventory.Usage, name corev1.ResourceName) string {
	used, free := "?", "?"
	if u.Used != nil {
		used = formatAmount(name, u.Used[name])
	}
	if amount, known := u.Free[name]; known {
		free = formatAmount(name, amount)
	}
	return used + "/" + free
}

func formatAmount(name corev1.ResourceName, amount resource.Quantity) string {
	const gibibyte = 1 << 30
	isBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	if isBytes {
		return formatRounded(amount.AsApproximateFloat64()/gibibyte, 2) + "Gi"
	}
	return formatRounded(amount.AsApproximateFloat64(), 3)
}

// formatRounded prints no trailing zeros.
func formatRounded(value float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// otherResourcesCell shows devices such as GPUs, and any other resource that has run out.
func otherResourcesCell(u inventory.Usage) string {
	all := corev1.ResourceList{}
	maps.Copy(all, u.Used)
	maps.Copy(all, u.Free)
	delete(all, corev1.ResourceCPU)
	delete(all, corev1.ResourceMemory)
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		used := u.Used[name]
		free, isLimited := u.Free[name]
		isNeeded := name == corev1.ResourcePods || !used.IsZero()
		hasRunOut := isLimited && free.IsZero() && isNeeded
		if hasRunOut || strings.Contains(string(name), "/") {
			cells = append(cells, string(name)+"="+usageCell(u, name))
		}
	}
	return strings.Join(cells, ",")
}
