package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// maxWhy keeps a flood of words from the remote off the screen. JSON has them all.
const maxWhy = 1024

func (r statusReport) workSections() (sections []section) {
	// With one node in the table above, every row would repeat its name.
	namesNode := len(r.Clusters) != 1
	add := func(heading string, workloads []inventory.Workload, namesNode bool) {
		if shown, footer := firstRows(workloads, r.isOverview, "farnode status -A"); len(shown) > 0 {
			sections = append(sections, section{heading: heading, rows: workloadRows(shown, namesNode, r.now), footer: footer})
		}
	}
	switch {
	case r.isOverview:
		add("Work that waits, runs badly or has failed:", troubledFirst(r.Workloads), namesNode)
	case len(r.Workloads) > 0:
		add("", r.Workloads, namesNode)
	case len(r.Unattended) > 0:
	case r.Namespace != "":
		sections = append(sections, section{heading: fmt.Sprintf("No work was found in namespace %q.", r.Namespace)})
	case r.Clusters == nil:
		sections = append(sections, section{heading: "No work was found."})
	}
	if rows := jobPodRows(r.Workloads); len(rows) > 1 && !r.isOverview {
		sections = append(sections, section{heading: "The pods of those jobs:", rows: rows})
	}
	add("Work that no node takes:", r.Unattended, true)
	return sections
}

// troubledFirst leaves out what is well. What runs badly comes first, since a long line of waiting work is usual.
func troubledFirst(workloads []inventory.Workload) []inventory.Workload {
	order := []translate.State{translate.StateRunning, translate.StateWaiting, translate.StateFailed, translate.StateSucceeded}
	troubled := slices.DeleteFunc(slices.Clone(workloads), func(w inventory.Workload) bool { return !w.IsKnown() })
	slices.SortStableFunc(troubled, func(a, b inventory.Workload) int {
		return cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State))
	})
	return troubled
}

func workloadRows(workloads []inventory.Workload, namesNode bool, now time.Time) [][]string {
	rows := [][]string{{"NAMESPACE", "KIND", "NAME", "STATE", "AGE", "NODE", "COPY", "REMOTE NODE", "WHY"}}
	for _, w := range workloads {
		copyName := strings.TrimPrefix(w.Copy.Namespace+"/"+w.Copy.Name, "/")
		node := ""
		if namesNode {
			node = w.Node
		}
		rows = append(rows, []string{
			w.Namespace, w.Kind, w.Name, stateCell(w.State, w.Stale), ageCell(w.Created.Time, now), node, copyName, remoteNodesCell(w), whyCell(w.Cause),
		})
	}
	return withoutEmptyColumn(withoutEmptyColumn(rows, "NODE"), "REMOTE NODE")
}

func jobPodRows(workloads []inventory.Workload) [][]string {
	rows := [][]string{{"NAMESPACE", "JOB", "POD", "STATE", "REMOTE NODE", "WHY"}}
	for _, w := range workloads {
		for _, p := range w.Pods {
			rows = append(rows, []string{w.Namespace, w.Kind + "/" + w.Name, p.Name, stateCell(p.State, w.Stale), p.RemoteNode, whyCell(p.Cause)})
		}
	}
	return rows
}

func stateCell(state translate.State, isStale bool) string {
	if isStale {
		return string(state) + "?"
	}
	return string(state)
}

func remoteNodesCell(w inventory.Workload) string {
	nodes := sets.New(w.RemoteNode)
	for _, p := range w.Pods {
		nodes.Insert(p.RemoteNode)
	}
	return install.FirstFew(sets.List(nodes.Delete("")))
}

func whyCell(cause inventory.Cause) string { return fault.Clip(cause.Text(), maxWhy) }
