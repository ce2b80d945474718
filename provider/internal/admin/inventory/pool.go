package inventory

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Pool is the summary of one pool.
type Pool struct {
	Name string `json:"name"`
	// FirstCome says what goes to the first member that claims it, and why. It is empty while the members plan together.
	FirstCome string   `json:"firstCome,omitempty"`
	Members   []Member `json:"members"`
	// Waiting are in the order in which they get room. Claimed have that on a member, and have not started.
	Waiting []Waiter `json:"waiting"`
	Claimed []Waiter `json:"claimed"`
}

// Surveyed is what has been found out about one node.
type Surveyed struct {
	Node *corev1.Node
	// Definitions are those of its enabled plugins.
	Definitions []*kinds.Definition
	Summary     Cluster
	Workloads   []Workload
}

// Pool returns the summary of the pool that has these members.
func (i *Inventory) Pool(ctx context.Context, name string, members []Surveyed) (summary Pool, err error) {
	var nodes []*corev1.Node
	var definitions []*kinds.Definition
	summary.Name = name
	for _, m := range members {
		nodes, definitions = append(nodes, m.Node), append(definitions, m.Definitions...)
		summary.Members = append(summary.Members, describeMember(m.Node, m.Summary))
	}
	selecting, err := i.selecting(ctx, name, members)
	if err != nil {
		return summary, err
	}
	waiting, claimed := unstarted(members, selecting)
	if summary.Waiting, err = i.Line(ctx, waiting, definitions); err != nil {
		return summary, err
	}
	p := pool.Of(name, nodes)
	for at := range summary.Waiting {
		summary.Waiting[at].explainByPool(p)
	}
	summary.FirstCome = firstCome(nodes)
	summary.Claimed, err = i.inOrder(ctx, claimed)
	return summary, err
}

// selecting returns the workloads that ask for a pool and that no node has, even those that match none of its members.
func (i *Inventory) selecting(ctx context.Context, name string, members []Surveyed) (found []Workload, err error) {
	pods, err := i.podsOn(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if !marks.IsShadow(pod) && !marks.IsQuotaPod(pod) {
			found = append(found, describePod(pod))
		}
	}
	for _, m := range members {
		for _, kind := range crds.Kinds(m.Definitions) {
			d, objects, err := i.Resources(ctx, kind)
			if err != nil {
				return nil, err
			}
			for _, object := range objects {
				w, _ := describeResource(d, object)
				found = append(found, w)
			}
		}
	}
	selectsPool := func(spec *corev1.PodSpec) bool { return translate.NodeLabels{}.Select(spec).Pool == name }
	return slices.DeleteFunc(found, func(w Workload) bool {
		return !w.waitsForTurn() || !slices.ContainsFunc(w.placed(nil).Specs, selectsPool)
	}), nil
}

// unstarted lists each workload once, although one that no member has taken is the work of all that could.
func unstarted(members []Surveyed, selecting []Workload) (waiting, claimed []Workload) {
	listed := sets.New[marks.Source]()
	add := func(w Workload) {
		if w.State != translate.StateWaiting || listed.Has(w.Source()) {
			return
		}
		listed.Insert(w.Source())
		if w.waitsForTurn() {
			waiting = append(waiting, w)
		} else if w.Taken {
			claimed = append(claimed, w)
		}
	}
	for _, m := range members {
		for _, w := range m.Workloads {
			add(w)
		}
	}
	for _, w := range selecting {
		add(w)
	}
	return waiting, claimed
}

// explainByPool works out a wait for room or for a member afresh, since no member may have spoken yet, or lately.
func (w *Waiter) explainByPool(p pool.Pool) {
	for _, spec := range w.place.Specs {
		w.Member = cmp.Or(w.Member, translate.NodeLabels{}.Select(spec).Cluster)
	}
	isPlaced := p.PlacesJobs
	if w.Pod != nil {
		isPlaced = p.PlacesPods && pool.MayBindLate(w.Pod)
	}
	hasOtherReason := !slices.Contains([]string{notTaken, string(fault.NoRoom), string(fault.NoMember)}, w.Reason)
	if w.Member != "" || !isPlaced || hasOtherReason || p.HasRoomFor(w.place) {
		return
	}
	why := p.Explain(w.place)
	w.Cause = Cause{Reason: string(why.Reason), Message: why.Message}
}
