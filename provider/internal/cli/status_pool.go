package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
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

// firstRows cuts a list short in the overview. The footer then names the command that shows it all.
func firstRows[T any](all []T, isOverview bool, command string) (shown []T, footer string) {
	if more := len(all) - overviewRows; isOverview && more > 0 {
		return all[:overviewRows], fmt.Sprintf("And %d more, which %s lists.", more, command)
	}
	return all, ""
}

func poolSections(p inventory.Pool, isOverview bool, now time.Time) []section {
	sections := []section{{heading: "Pool " + p.Name + ":", rows: memberRows(p.Members)}}
	if p.FirstCome != "" {
		sections[0].footer = "The members do not plan together: " + p.FirstCome + ". farnode doctor says more."
	}
	add := func(heading string, waiters []inventory.Waiter, isLine bool) {
		if waiters, footer := firstRows(waiters, isOverview, "farnode status --pool "+p.Name); len(waiters) > 0 {
			sections = append(sections, section{heading: heading, rows: waiterRows(waiters, isLine, now), footer: footer})
		}
	}
	add("Waiting in pool "+p.Name+", in order:", p.Waiting, true)
	add("Claimed in pool "+p.Name+", and not started:", p.Claimed, false)
	return sections
}

func memberRows(members []inventory.Member) [][]string {
	rows := [][]string{{"MEMBER", "QUOTA FOR", "PREFERENCE", "CPU USED/FREE", "MEMORY USED/FREE", "OTHER USED/FREE", "RESERVED", "RUNNING", "STATE"}}
	cells := func(room inventory.Room) []string {
		u := room.Usage
		return []string{usageCell(u, corev1.ResourceCPU), usageCell(u, corev1.ResourceMemory), otherResourcesCell(u), amountsCell(u.Reserved)}
	}
	for _, m := range members {
		rows = append(rows, slices.Concat([]string{m.Name, "", numberCell(m.Preference)}, cells(m.Room), []string{numberCell(m.Running), m.State}))
		for _, namespace := range slices.Sorted(maps.Keys(m.Namespaces)) {
			rows = append(rows, slices.Concat([]string{m.Name, namespace, ""}, cells(m.Namespaces[namespace]), []string{"", ""}))
		}
	}
	return withoutEmptyColumn(withoutEmptyColumn(rows, "QUOTA FOR"), "RESERVED")
}

// waiterRows numbers those that are in line.
func waiterRows(waiters []inventory.Waiter, isLine bool, now time.Time) [][]string {
	rows := [][]string{{"PLACE", "NAMESPACE", "KIND", "NAME", "MEMBER", "PRIORITY", "AGE", "DEMAND", "WHY"}}
	for _, w := range waiters {
		place := ""
		if w.Place > 0 {
			place = strconv.Itoa(w.Place)
		} else if isLine {
			place = "?"
		}
		rows = append(rows, []string{
			place, w.Namespace, w.Kind, w.Name, w.Member, numberCell(w.Priority), ageCell(w.Created.Time, now), amountsCell(w.Demand), whyCell(w.Cause),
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
