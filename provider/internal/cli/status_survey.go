package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// statusSurvey reads the host for one report. It reads all that the user may, so that sums and places in line are whole,
// and keeps to one namespace only afterwards.
type statusSurvey struct {
	*statusOptions
	host      *cluster.Host
	inventory *inventory.Inventory
	// installations are by the node's name.
	installations map[string]*installation
}

// report takes the name of a node or pool, and a namespace. Each may be empty.
func (s *statusSurvey) report(ctx context.Context, name, namespace string) (report statusReport, err error) {
	nodes, err := listVirtualNodes(ctx, s.host)
	if s.inventory.GoesWithout(inventory.NodesResource, err) {
		report, err = s.withoutNodes(ctx, cmp.Or(name, s.pool))
	} else if err == nil {
		report, err = s.withNodes(ctx, nodes, name)
	}
	if err != nil {
		return report, err
	}
	report.keepTo(cmp.Or(namespace, s.inventory.OnlyNamespace()))
	report.isOverview = name+s.pool+report.Namespace == "" && !s.allNamespaces
	report.Workloads = append([]inventory.Workload{}, report.Workloads...) // JSON shows an empty list, and not null.
	report.Unseen, report.now = s.inventory.Unseen(), s.host.Now()
	return report, nil
}

func (s *statusSurvey) builtinKinds() ([]*kinds.Definition, error) {
	resolved, err := s.defaults()
	if err != nil {
		return nil, err
	}
	return resolved.Catalog.Definitions(resolved.Catalog.Names()), nil
}

func (s *statusSurvey) withoutNodes(ctx context.Context, name string) (report statusReport, err error) {
	definitions, err := s.builtinKinds()
	if err != nil {
		return report, err
	}
	if report.Workloads, err = s.inventory.Everywhere(ctx, definitions); err != nil {
		return report, err
	}
	if name != "" {
		report.Workloads = slices.DeleteFunc(report.Workloads, func(w inventory.Workload) bool { return !w.MayBeFor(name) })
	}
	report.Warnings, err = s.inventory.Warnings(ctx)
	return report, err
}

func (s *statusSurvey) withNodes(ctx context.Context, registered []corev1.Node, name string) (report statusReport, err error) {
	all, err := s.withInstalled(ctx, registered)
	if err != nil {
		return report, err
	}
	nodes, view, err := selectView(all, name, s.pool)
	if err != nil {
		return report, err
	}
	var surveyed []inventory.Surveyed
	report.Clusters = []inventory.Cluster{}
	for at := range nodes {
		found, err := s.survey(ctx, &nodes[at])
		if err != nil {
			return report, err
		}
		surveyed, report.Clusters = append(surveyed, found), append(report.Clusters, found.Summary)
	}
	report.Workloads = eachOnce(surveyed)
	if view == viewOfNode {
		err = s.addNodeParts(ctx, &report, surveyed[0])
	} else {
		err = s.addPools(ctx, &report, nodes, surveyed)
	}
	if err != nil {
		return report, err
	}
	err = s.addLeftovers(ctx, &report, surveyed, all, func(w inventory.Workload) bool { return view == viewOfAll || mayConcern(w, nodes, all) })
	return report, err
}

// mayConcern reports whether work that none of some nodes has belongs in a report about them. A name that nobody has may be a slip for theirs.
func mayConcern(w inventory.Workload, some, all []corev1.Node) bool {
	names := nodeNames(some)
	others := slices.DeleteFunc(slices.Clone(all), func(n corev1.Node) bool { return slices.Contains(names, n.Name) })
	switch selected := w.Selects(); {
	case selected == "" && !w.Taken:
		return len(others) == 0 || w.Reason == string(fault.NoSuchNode)
	case slices.Contains(nodeNames(others), cmp.Or(w.Node, selected)):
		return false
	case w.Taken:
		return slices.Contains(names, w.Node) || slices.Contains(poolNames(some), selected)
	default:
		return !slices.Contains(poolNames(others), selected)
	}
}

func (s *statusSurvey) survey(ctx context.Context, n *corev1.Node) (inventory.Surveyed, error) {
	installed, err := s.installationOf(ctx, n)
	if err != nil {
		return inventory.Surveyed{}, err
	}
	settings, inUse := installed.settings, marks.InUseOf(n)
	former := settings.Former(inUse)
	summary, workloads, err := s.inventory.Summary(ctx, n, &settings.Config, settings.Definitions, former.Definitions)
	if err != nil {
		return inventory.Surveyed{}, err
	}
	if installed.isKnown {
		summary.FormerPlugins = former.Plugins()
		// A namespace can be former and need no rule of its own, as when the config now covers the whole remote.
		for _, namespace := range inuse.FormerNamespaces(inUse, settings.Config.Remote) {
			summary.FormerNamespaces = append(summary.FormerNamespaces, namespace.Name)
		}
	}
	problem, err := s.problemOf(ctx, installed, summary.Reachable != corev1.ConditionUnknown)
	summary.AddProblem(problem)
	return inventory.Surveyed{Node: n, Definitions: settings.Definitions, Summary: summary, Workloads: workloads}, err
}

// eachOnce is needed because what no node has taken is the work of all that could.
func eachOnce(surveyed []inventory.Surveyed) (all []inventory.Workload) {
	listed := sets.New[types.UID]()
	for _, node := range surveyed {
		for _, w := range node.Workloads {
			if !listed.Has(w.UID) {
				listed.Insert(w.UID)
				all = append(all, w)
			}
		}
	}
	inventory.Sort(all)
	return all
}

func (s *statusSurvey) addNodeParts(ctx context.Context, report *statusReport, node inventory.Surveyed) (err error) {
	if report.Volumes, err = s.inventory.Volumes(ctx, node.Node.Name); err != nil {
		return err
	}
	report.Waiting, err = s.inventory.Line(ctx, node.Workloads, node.Definitions)
	return err
}

func (s *statusSurvey) addPools(ctx context.Context, report *statusReport, nodes []corev1.Node, surveyed []inventory.Surveyed) error {
	// A pool works out afresh why each waits, and knows of work that matches none of its members.
	waiters := map[types.UID]inventory.Workload{}
	for _, name := range poolNames(nodes) {
		members := slices.DeleteFunc(slices.Clone(surveyed), func(m inventory.Surveyed) bool { return m.Summary.Pool != name })
		summary, err := s.inventory.Pool(ctx, name, members)
		if err != nil {
			return err
		}
		report.Pools = append(report.Pools, summary)
		for _, w := range summary.Waiting {
			waiters[w.UID] = w.Workload
		}
	}
	report.Workloads = slices.DeleteFunc(report.Workloads, func(w inventory.Workload) bool { _, waits := waiters[w.UID]; return waits })
	report.Workloads = slices.AppendSeq(report.Workloads, maps.Values(waiters))
	inventory.Sort(report.Workloads)
	return nil
}

// addLeftovers adds the work that no node takes, and the warnings.
func (s *statusSurvey) addLeftovers(
	ctx context.Context, report *statusReport, surveyed []inventory.Surveyed, all []corev1.Node, concerns func(inventory.Workload) bool,
) error {
	var definitions []*kinds.Definition
	for _, node := range surveyed {
		definitions = append(definitions, s.installations[node.Node.Name].settings.Known...)
	}
	builtin, err := s.builtinKinds()
	if err != nil {
		return err
	}
	definitions = append(definitions, builtin...)
	unattended, err := s.inventory.Unattended(ctx, definitions, report.Workloads)
	if err != nil {
		return err
	}
	s.inventory.ExplainByNodes(ctx, unattended, all, definitions)
	report.Unattended = slices.DeleteFunc(unattended, func(w inventory.Workload) bool { return !concerns(w) })
	warnings, err := s.inventory.Warnings(ctx)
	report.Warnings = slices.DeleteFunc(warnings, func(w inventory.Warning) bool {
		return !slices.ContainsFunc(report.Clusters, func(c inventory.Cluster) bool { return c.Name == w.Node })
	})
	return err
}

// keepTo leaves out the objects of other namespaces. The empty one stands for all.
func (r *statusReport) keepTo(namespace string) {
	if r.Namespace = namespace; namespace == "" {
		return
	}
	isOthers := func(w inventory.Workload) bool { return w.Namespace != namespace }
	isOthersWaiter := func(w inventory.Waiter) bool { return isOthers(w.Workload) }
	r.Workloads, r.Unattended = slices.DeleteFunc(r.Workloads, isOthers), slices.DeleteFunc(r.Unattended, isOthers)
	r.Waiting = slices.DeleteFunc(r.Waiting, isOthersWaiter)
	r.Volumes = slices.DeleteFunc(r.Volumes, func(v inventory.Volume) bool { return !strings.HasPrefix(v.Claim, namespace+"/") })
	r.Warnings = slices.DeleteFunc(r.Warnings, func(w inventory.Warning) bool { return w.Namespace != "" && w.Namespace != namespace })
	for at := range r.Pools {
		p := &r.Pools[at]
		p.Waiting, p.Claimed = slices.DeleteFunc(p.Waiting, isOthersWaiter), slices.DeleteFunc(p.Claimed, isOthersWaiter)
	}
}
