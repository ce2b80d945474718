package services

import (
	"context"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/events"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Jobs are the host's objects of one kind of custom resource.
type Jobs struct {
	Definition *kinds.Definition
	// Cache is indexed by namespace.
	Cache *cluster.Cache[*unstructured.Unstructured]
}

// Workload is a host pod, or a custom resource with its Definition.
type Workload struct {
	Object     events.Object
	Definition *kinds.Definition
}

func (w Workload) kind() string {
	if w.Definition == nil {
		return kinds.PodKind
	}
	return w.Definition.Resource.Kind
}

// makes reports whether the workload's operator may make a Service of this name.
func (w Workload) makes(name string) bool {
	job, isJob := w.Object.(*unstructured.Unstructured)
	return isJob && w.Definition.MakesService(job, name)
}

// needs is makes for the names that the operator cannot do without.
func (w Workload) needs(name string) bool {
	job, isJob := w.Object.(*unstructured.Unstructured)
	return isJob && w.Definition.NeedsService(job, name)
}

// mayBeSelectedBy is selects, and for a job goes by the labels that its pods can have.
func (w Workload) mayBeSelectedBy(s *corev1.Service) bool {
	job, isJob := w.Object.(*unstructured.Unstructured)
	if !isJob || !isCopyable(s) || isExternal(s) {
		return selects(s, w.Object)
	}
	return translate.MayBeSelected(w.Definition, job, s.Spec.Selector)
}

func (w Workload) subdomain() string {
	if pod, isPod := w.Object.(*corev1.Pod); isPod {
		return pod.Spec.Subdomain
	}
	return ""
}

// addresses are the names in the host object that could be those of Services.
func (w Workload) addresses() []translate.Address {
	if job, isJob := w.Object.(*unstructured.Unstructured); isJob {
		return translate.Addresses(w.Definition, job.GetNamespace(), job.Object)
	}
	return translate.PodAddresses(w.Object.GetNamespace(), w.Object.(*corev1.Pod))
}

func (w Workload) podNames() []translate.PodName {
	if job, isJob := w.Object.(*unstructured.Unstructured); isJob {
		return translate.JobPodNames(w.Definition, job)
	}
	return []translate.PodName{translate.PodNameOf(w.Object.(*corev1.Pod))}
}

// names reports whether a workload has a Service of its namespace as its subdomain, or among its addresses.
func (w Workload) names(s *corev1.Service, addresses []translate.Address) bool {
	return w.subdomain() == s.Name || slices.ContainsFunc(addresses, func(a translate.Address) bool {
		// db-0.db reads like the Service db-0 of the namespace db.
		namesItsPod := !a.Certain && !hasAddress(s) && a.Service.Namespace == s.Name
		return a.Service == cluster.Key(s) || namesItsPod
	})
}

// place is a host namespace's part of one remote namespace.
type place struct{ host, remote string }

// placedName is a host Service's name in one place.
type placedName struct {
	place
	name string
}

func (n placedName) hostKey() types.NamespacedName {
	return types.NamespacedName{Namespace: n.host, Name: n.name}
}

func (n placedName) remoteKey() types.NamespacedName {
	return types.NamespacedName{Namespace: n.remote, Name: n.name}
}

func (c *Controller) placeOf(workload metav1.Object) place {
	return place{workload.GetNamespace(), c.options.Rules().NamespaceOf(workload)}
}

func (c *Controller) rulesIn(p place) translate.Rules { return c.options.Rules().In(p.remote) }

// placesFor returns where a host namespace may have work: where new work goes, and then the former namespaces.
func (c *Controller) placesFor(host string) []place {
	rules := c.options.Rules()
	places := []place{{host, rules.Namespace(host)}}
	for _, former := range rules.Former {
		if p := (place{host, former.Name}); former.Takes(host) && !slices.Contains(places, p) {
			places = append(places, p)
		}
	}
	return places
}

// IndexKeys are what the Controller needs the cache of the node's pods to index a pod by.
func IndexKeys(pod *corev1.Pod) []string {
	if kinds.PodOutcome(pod) != kinds.Unfinished || marks.IsShadow(pod) {
		return nil
	}
	if remote := marks.RecordOf(pod).RemoteNamespace(); remote != "" {
		return []string{forwardedKey(place{pod.Namespace, remote})}
	}
	return []string{unrecordedKey(pod.Namespace)}
}

func unrecordedKey(hostNamespace string) string { return "unrecorded:" + hostNamespace }

func forwardedKey(p place) string { return "forwarded:" + p.host + "/" + p.remote }

// podsIn returns the unfinished pods whose records name a place.
func (c *Controller) podsIn(p place) []*cluster.PodEntry {
	return c.options.HostPods.IndexedEntries(forwardedKey(p))
}

// jobsIn yields the jobs that this node has sent to a place and that may have pods there, of those that pick takes. An empty host namespace means any.
func (c *Controller) jobsIn(p place, pick func(Workload) bool) iter.Seq[Workload] {
	return func(yield func(Workload) bool) {
		for _, jobs := range c.options.Jobs {
			candidates := jobs.Cache.Indexed(p.host)
			if p.host == metav1.NamespaceAll {
				candidates = jobs.Cache.List()
			}
			for _, job := range candidates {
				w := Workload{job, jobs.Definition}
				runsThere := pick(w) && c.isSentTo(job, p.remote) && c.mayHavePods(jobs.Definition, job)
				if runsThere && !yield(w) {
					return
				}
			}
		}
	}
}

// mayHavePods holds past a job's end for as long as its pods live on.
func (c *Controller) mayHavePods(d *kinds.Definition, job *unstructured.Unstructured) bool {
	return d.Outcome(job) == kinds.Unfinished || marks.RecordOf(job).Lingers || shadow.HasUnfinished(c.options.HostPods, job.GetUID())
}

func (c *Controller) isSentTo(job metav1.Object, remoteNamespace string) bool {
	record := marks.RecordOf(job)
	return record.Node == c.options.Remote.Name && record.RemoteNamespace() == remoteNamespace
}

func everyJob(Workload) bool { return true }

func (c *Controller) hasJob(p place, pick func(Workload) bool) bool {
	for range c.jobsIn(p, pick) {
		return true
	}
	return false
}

// ownJobMakes reports whether the operator of one of a place's jobs may make a Service of that name.
func (c *Controller) ownJobMakes(n placedName) bool {
	return c.hasJob(n.place, func(w Workload) bool { return w.makes(n.name) && marks.RecordOf(w.Object).MayRun() })
}

func (c *Controller) hasWork(p place) bool {
	return c.options.HostPods.Count(forwardedKey(p)) > 0 || c.hasJob(p, everyJob)
}

// expectsPod reports whether a pod that has no record yet is on its way to a place.
// Its gated copy may have its aliases already, and wait for its Secrets for any length of time.
func (c *Controller) expectsPod(p place) bool {
	own := c.options.Policy.Labels()
	isComing := func(pod *cluster.PodEntry) bool { return placement.OptedIn(own, pod.Object()) }
	return p.remote == c.options.Rules().Namespace(p.host) && slices.ContainsFunc(c.options.HostPods.IndexedEntries(unrecordedKey(p.host)), isComing)
}

// knowsWork reports whether a false from hasWork can be believed.
func (c *Controller) knowsWork(hostNamespace string) bool {
	isPending := func(jobs Jobs) bool { return jobs.Cache.State(hostNamespace).Pending() }
	return c.options.HostPods.State(hostNamespace).Synced() && !slices.ContainsFunc(c.options.Jobs, isPending)
}

// wakeUsers has the lifecycle look at the workloads that a Service, or whoever holds its name, matters to.
func (c *Controller) wakeUsers(_ context.Context, key types.NamespacedName) error {
	source := c.sources.Get(key)
	if source == nil {
		return nil
	}
	for _, p := range c.placesFor(source.Namespace) {
		if !c.rulesIn(p).SharesNamespace() {
			continue
		}
		found := c.look(placedName{p, source.Name})
		if found.isEmpty() {
			continue
		}
		wakeIfItMatters := func(w Workload) {
			if matters := found.own == nil || w.mayBeSelectedBy(source) || w.names(source, w.addresses()); matters {
				for _, wake := range c.wakers[w.kind()] {
					wake(cluster.Key(w.Object))
				}
			}
		}
		for job := range c.jobsIn(p, everyJob) {
			wakeIfItMatters(job)
		}
		for _, pod := range c.podsIn(p) {
			wakeIfItMatters(Workload{Object: pod.Object()})
		}
	}
	return nil
}
