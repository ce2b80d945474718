package hostquota

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
	"github.com/farnode/farnode/provider/internal/translate"
)

const (
	// turnTime is how long each member of a pool has to charge an unclaimed job, before the next does.
	turnTime = time.Second
	// prioritiesRecheck is for the one cache that does not tell when it is filled.
	prioritiesRecheck = 100 * time.Millisecond
)

// ledger is what a term remembers of one namespace. Only that namespace's reconcile uses it.
type ledger struct {
	entries map[types.UID]*entry
	// created holds the quota pods that this process has made.
	created sets.Set[types.UID]
	// undercount is whether a quota's status shows less than farnode's pods take.
	undercount  spell[bool]
	recountedAt time.Time
}

type entry struct {
	description
	history
	definition *kinds.Definition
}

// pass is one reconcile of a namespace.
type pass struct {
	*Controller
	*ledger
	ctx       context.Context // A pass lasts for one call.
	namespace string
	planner   planner
}

func (c *Controller) reconcile(ctx context.Context, namespace string) error {
	hasJobs := slices.ContainsFunc(c.options.Jobs, func(jobs Jobs) bool { return jobs.Cache.Count(namespace) > 0 })
	isBound := hasJobs && !c.bindsNothingIn(namespace)
	if !isBound {
		c.shadows.Stop(namespace)
		c.letAllIn(namespace)
		if c.pods.Count(namespace) == 0 {
			c.dropLedger(namespace)
			return nil
		}
	}
	if !c.isReady(namespace, isBound) {
		return nil
	}
	if wait := c.fencedFor(); wait > 0 {
		c.letAllIn(namespace)
		c.queue.AddAfter(namespace, wait)
		return nil
	}
	p := &pass{Controller: c, ledger: c.ledgerOf(namespace), ctx: ctx, namespace: namespace}
	if isBound {
		p.planner.rules = newRules(c.quotas.Indexed(namespace), c.ranges.Indexed(namespace), c.options.Waitlist.PriorityClasses())
	}
	err := p.run()
	if p.planner.recheck > 0 {
		c.queue.AddAfter(namespace, p.planner.recheck)
	}
	return err
}

// isReady starts the watches that a plan needs, and reports whether they have been filled. Each has the namespace planned when it is.
func (c *Controller) isReady(namespace string, isBound bool) bool {
	isPending := func(jobs Jobs) bool { return jobs.Cache.State(namespace).Pending() }
	if !c.pods.State(namespace).Listed || slices.ContainsFunc(c.options.Jobs, isPending) {
		return false
	}
	if !isBound {
		return true
	}
	if !c.quotas.State(namespace).Listed {
		return false
	}
	c.ranges.Start(c.lifetime, metav1.NamespaceAll)
	c.shadows.Start(c.lifetime, namespace)
	if !c.options.Waitlist.KnowsPriorities() {
		c.queue.AddAfter(namespace, prioritiesRecheck)
		return false
	}
	return c.shadows.State(namespace).Listed && !c.ranges.State(namespace).Pending()
}

func (c *Controller) ledgerOf(namespace string) *ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ledgers[namespace] == nil {
		c.ledgers[namespace] = &ledger{created: sets.New[types.UID]()}
	}
	return c.ledgers[namespace]
}

func (c *Controller) dropLedger(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.ledgers, namespace)
	delete(c.othersWroteAt, namespace)
}

// letAllIn forgets what has been asked in a namespace whose quotas are not enforced, and has the lifecycle ask again.
func (c *Controller) letAllIn(namespace string) {
	var woken []request
	c.mu.Lock()
	for uid, r := range c.requests {
		if r.key.Namespace == namespace {
			woken = append(woken, *r)
			delete(c.requests, uid)
		}
	}
	c.mu.Unlock()
	for _, r := range woken {
		for _, f := range c.onChange[r.kind] {
			f(r.key)
		}
	}
}

// run plans from the caches, and once more from the host itself before it writes.
func (p *pass) run() error {
	p.readJobs()
	decisions, strays, err := p.plan(p.pods.Indexed(p.namespace))
	if err != nil {
		return err
	}
	if len(strays) > 0 || slices.ContainsFunc(decisions, func(d *decision) bool { return !d.isEmpty() }) {
		live, err := p.listLive()
		if err != nil {
			return err
		}
		if decisions, strays, err = p.plan(live); err != nil {
			return err
		}
	}
	return p.carryOut(decisions, strays)
}

// readJobs brings the ledger up to date. A job that the host serves in two versions is read in the preferred one.
func (p *pass) readJobs() {
	entries := map[types.UID]*entry{}
	for _, jobs := range p.options.Jobs {
		for _, object := range jobs.Cache.Indexed(p.namespace) {
			uid := object.GetUID()
			if entries[uid] != nil {
				continue
			}
			e := cmp.Or(p.entries[uid], &entry{})
			if e.object != object {
				e.definition, e.description = jobs.Definition, p.describe(jobs.Definition, object)
			}
			entries[uid] = e
		}
	}
	p.entries = entries
}

func (p *pass) describe(d *kinds.Definition, object *unstructured.Unstructured) description {
	j := description{
		object: object, workload: p.options.Waitlist.OfJob(d, object), sets: translate.PodSets(d, object.Object),
		groups: translate.PodGroups(d, object.Object), hasCopy: marks.RecordOf(object).MayRun(), holder: marks.Holder(object),
		saysItWaits: strings.Contains(fmt.Sprint(translate.StatusOf(object)), string(fault.HostQuotaFull)),
	}
	// The pods that the host's own operator makes are counted as they are.
	isOperators := j.holder == "" && translate.StaysWithOperator(d, object)
	j.isScheduled = d.Scheduled
	isHeld := translate.IsSuspended(object) || marks.RecordOf(object).IsRefused()
	j.isStopped = isHeld || isOperators || object.GetDeletionTimestamp() != nil || d.Outcome(object) != kinds.Unfinished
	return j
}

// plan also returns the quota pods that belong to no job.
func (p *pass) plan(pods []*corev1.Pod) (decisions []*decision, strays []*corev1.Pod, err error) {
	p.preparePlanner()
	byUID, others := map[types.UID]*job{}, p.planner.noUsage()
	for uid, e := range p.entries {
		byUID[uid] = &job{description: e.description, history: &e.history}
	}
	for _, pod := range pods {
		h := heldOf(pod, p.created.Has(pod.UID))
		_, wasDeleted := p.deleted.Get(ownerOf(pod))
		switch j := byUID[ownerOf(pod)]; {
		case j != nil:
			j.pods = append(j.pods, h)
		case wasDeleted || ownerOf(pod) == "":
			strays = append(strays, pod)
		default:
			others.add(p.planner.usageOfHeld([]held{h}), 1)
		}
	}
	for _, shadow := range p.shadows.Indexed(p.namespace) {
		if j := byUID[ownerOf(shadow)]; j != nil {
			j.shadows = append(j.shadows, shadow)
		}
	}
	for uid, j := range byUID {
		p.readRequest(j)
		if err := p.chooseKeeper(j, p.entries[uid].definition); err != nil {
			return nil, nil, err
		}
	}
	return p.planner.plan(slices.Collect(maps.Values(byUID)), others), strays, nil
}

func (p *pass) preparePlanner() {
	p.planner.now, p.planner.handBackAfter, p.planner.hostNames = time.Now(), p.options.Config.HandBackAfter.Duration, pool.Renames{}
	for _, rewrite := range p.options.Rewrites().Resources {
		p.planner.hostNames[corev1.ResourceName(rewrite.To)] = corev1.ResourceName(rewrite.From)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.planner.othersWroteAt = p.othersWroteAt[p.namespace]
}

func (p *pass) readRequest(j *job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.requests[j.object.GetUID()]
	if r == nil {
		return
	}
	for _, shadow := range j.shadows {
		delete(r.awaited, shadow.Name)
	}
	maps.DeleteFunc(r.awaited, func(_ string, refused refusals) bool {
		return j.isStopped || p.planner.hasLasted(refused.last, awaitTime)
	})
	j.isAsked, j.awaited = r.generation == j.object.GetGeneration(), len(r.awaited)
}

// chooseKeeper says whether this node writes a job's quota pods. Those of a claimed job are its holder's.
// Those of another are for any node that would take it, and for the one that made them.
func (p *pass) chooseKeeper(j *job, d *kinds.Definition) error {
	name := p.options.Config.NodeName
	isBehind := slices.ContainsFunc(j.pods, func(h held) bool { return !h.isVoid && h.Generation > j.object.GetGeneration() })
	madeAny := slices.ContainsFunc(j.pods, func(h held) bool { return h.pod.Labels[marks.QuotaLabel] == name })
	switch {
	case j.holder != "":
		j.isKept = j.holder == name
	case isBehind:
	case j.isStopped:
		j.isKept = true
	case j.isAsked || madeAny:
		isWanted, err := p.isWanted(d, j)
		j.isKept, j.isStopped, j.delay = true, !isWanted, p.delayFor(j.workload)
		return err
	}
	return nil
}

// isWanted reports whether an unclaimed job selects some virtual node, or is routed to this one.
func (p *pass) isWanted(d *kinds.Definition, j *job) (bool, error) {
	optsIn := func(spec *corev1.PodSpec) bool { return translate.NodeLabels{}.Select(spec).OptedIn }
	if slices.ContainsFunc(placement.SelectorsOf(d, j.object), optsIn) {
		return true, nil
	}
	choice, err := p.options.Policy.Resource(p.ctx, d, j.object)
	return choice.Wanted, err
}

// delayFor goes by the order of the members' names, so that as a rule one of them charges all of a pool's jobs, one at a time.
func (p *pass) delayFor(w pool.Workload) (delay time.Duration) {
	if w.NamesNode() {
		return 0
	}
	members, _ := p.options.Waitlist.Pool()
	for _, m := range members.Members {
		if m.Name < p.options.Config.NodeName && m.Closed == "" {
			delay += turnTime
		}
	}
	return delay
}
