package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// overviewRows bounds each list of workloads in the overview of all nodes and pools.
const overviewRows = 20

// section is a table with the sentence above it and the one below. Each part may be empty.
type section struct {
	heading string
	rows    [][]string
	footer  string
}

func printSections(out io.Writer, sections []section) error {
	for i, s := range sections {
		above, below := "", ""
		if i > 0 {
			above = "\n"
		}
		if s.heading != "" {
			above += oneLine(s.heading) + "\n"
		}
		if s.footer != "" {
			below = oneLine(s.footer) + "\n"
		}
		if _, err := io.WriteString(out, above); err != nil {
			return err
		}
		if err := printTable(out, s.rows); err != nil {
			return err
		}
		if _, err := io.WriteString(out, below); err != nil {
			return err
		}
	}
	return nil
}

func poolSections(p inventory.Pool, isOverview bool) []section {
	sections := []section{{heading: "Pool " + p.Name + ":", rows: memberRows(p.Members)}}
	if p.FirstCome != "" {
		sections[0].footer = "The members do not plan together: " + p.FirstCome + ". farnode doctor says more."
	}
	add := func(heading string, waiters []inventory.Waiter, isLine bool) {
		s := section{heading: heading}
		if more := len(waiters) - overviewRows; isOverview && more > 0 {
			waiters, s.footer = waiters[:overviewRows], fmt.Sprintf("And %d more, which farnode status --pool %s lists.", more, p.Name)
		}
		if s.rows = waiterRows(waiters, isLine); len(waiters) > 0 {
			sections = append(sections, s)
		}
	}
	add("Waiting in pool "+p.Name+", in order:", p.Waiting, true)
	add("Claimed in pool "+p.Name+", and not started:", p.Claimed, false)
	return sections
}

func memberRows(members []inventory.Member) [][]string {
	rows := [][]string{{"MEMBER", "QUOTA FOR", "PREFERENCE", "CPU USED/FREE", "MEMORY USED/FREE", "OTHER USED/FREE", "RUNNING", "STATE"}}
	cells := func(room inventory.Room) []string {
		c := inventory.Cluster{Used: room.Used, Free: room.Free}
		return []string{usageCell(c, corev1.ResourceCPU), usageCell(c, corev1.ResourceMemory), extendedResourcesCell(c)}
	}
	for _, m := range members {
		rows = append(rows, slices.Concat([]string{m.Name, "", numberCell(m.Preference)}, cells(m.Room), []string{strconv.Itoa(m.Running), m.State}))
		for _, namespace := range slices.Sorted(maps.Keys(m.Namespaces)) {
			rows = append(rows, slices.Concat([]string{m.Name, namespace, ""}, cells(m.Namespaces[namespace]), []string{"", ""}))
		}
	}
	return withoutEmptyColumn(rows, "QUOTA FOR")
}

// waiterRows numbers those that are in line.
func waiterRows(waiters []inventory.Waiter, isLine bool) [][]string {
	rows := [][]string{{"PLACE", "NAMESPACE", "KIND", "NAME", "MEMBER", "PRIORITY", "AGE", "DEMAND", "WHY"}}
	for i, w := range waiters {
		place := ""
		if isLine {
			place = strconv.Itoa(i + 1)
		}
		rows = append(rows, []string{
			place, w.Namespace, w.Kind, w.Name, w.Member, numberCell(w.Priority), ageCell(w.Workload),
			strings.ReplaceAll(pool.AmountsOf(w.Demand).String(), " ", ""), whyCell(w.Workload),
		})
	}
	return withoutEmptyColumn(withoutEmptyColumn(rows, "PLACE"), "MEMBER")
}

// numberCell has a question mark for nil.
func numberCell[N int | int32](number *N) string {
	if number == nil {
		return "?"
	}
	return fmt.Sprint(*number)
}
