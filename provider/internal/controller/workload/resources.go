package workload

import (
	"context"
	"slices"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/shadow"
	"github.com/farnode/farnode/provider/internal/controller/waitlist"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

type object = *unstructured.Unstructured

// HostResources are the host's objects of one kind of custom resource.
type HostResources struct {
	Definition *kinds.Definition
	// TurnedOff says that the kind's plugin is, so that its jobs are followed to their end and no more are taken.
	TurnedOff bool
	// Cache is indexed by namespace. Resources.Run starts its watch.
	Cache *cluster.Cache[*unstructured.Unstructured]
}

// NewHostResources returns a cache for each definition.
func NewHostResources(host *cluster.Host, enabled, turnedOff []*kinds.Definition) []HostResources {
	var all []HostResources
	for i, d := range slices.Concat(enabled, turnedOff) {
		all = append(all, HostResources{d, i >= len(enabled), cluster.NewCache(cluster.CacheOptions[object]{
			Source: host.Custom(d.Resource.GVR()).Source, Transform: translate.KeepStatusWriters,
			Index: func(o object) []string { return []string{o.GetNamespace()} },
		})})
	}
	return all
}

// Resources is the lifecycle of one kind of custom resource.
type Resources struct {
	controller *controller[object]
	definition *kinds.Definition
	// preferred are other versions of the same resource. This one acts only if the host serves none of them.
	preferred []HostResources
}

// resourceKind fits a kind definition to the steps.
type resourceKind struct {
	definition *kinds.Definition
	rules      func() translate.Rules
	hostPods   typedcorev1.PodsGetter
	accounts   accountReads
	waitlist   *waitlist.Waitlist
	quota      HostQuota
	clocks     clocks
}

// NewResources returns a lifecycle for each kind. Their watches last until ctx ends.
func NewResources(ctx context.Context, options Options, hostResources []HostResources) []*Resources {
	var all []*Resources
	for i, hosts := range hostResources {
		d := hosts.Definition
		core := options.Host.Core.CoreV1()
		k := resourceKind{d, options.Rules, core, newAccountReads(core), options.Waitlist, options.HostQuota, options.clocks()}
		c := newController(ctx, options,
			kind[object]{
				name: d.Resource.Kind, definition: d, turnedOff: hosts.TurnedOff,
				reader: k, intake: k, placer: k, mirror: k, sender: k, reporter: k, witness: k,
			},
			storage[object]{hostAPI: options.Host.Custom(d.Resource.GVR()), remoteAPI: options.Remote.Custom(d.Resource.GVR()), hosts: hosts.Cache})
		resources := &Resources{controller: c, definition: d}
		for _, earlier := range hostResources[:i] {
			if earlier.Definition.Resource.String() == d.Resource.String() {
				resources.preferred = append(resources.preferred, earlier)
				earlier.Cache.OnState(c.requeueAll)
			}
		}
		all = append(all, resources)
	}
	return all
}

// Run works until ctx ends.
func (r *Resources) Run(ctx context.Context, log logrus.FieldLogger) {
	c := r.controller
	log = log.WithField("kind", c.kind.name).WithField("version", r.definition.Resource.Version)
	c.hosts.OnState(func() {
		switch err := c.hosts.State(metav1.NamespaceAll).Err; {
		case err == nil:
			log.Info("watching the kind on the host")
		case apierrors.IsNotFound(err):
			log.Info("the host has no such CRD; farnode waits for it")
		case apierrors.IsForbidden(err):
			log.WithError(err).Warn("farnode may not watch the kind on the host; it waits for the RBAC rule")
		}
	})
	c.run(ctx, log, func(ctx context.Context, key types.NamespacedName) result {
		mayBeServed := func(other HostResources) bool { return !apierrors.IsNotFound(other.Cache.State(key.Namespace).Err) }
		if slices.ContainsFunc(r.preferred, mayBeServed) {
			return done
		}
		return c.reconcile(ctx, key)
	})
}

// Definition returns the definition of the kind.
func (r *Resources) Definition() *kinds.Definition { return r.definition }

// Depth returns how many objects wait for a worker.
func (r *Resources) Depth() int { return r.controller.queue.Len() }

// RequeueAll looks at every object again, and at the edits that were refused, which a new config may let through.
func (r *Resources) RequeueAll() {
	r.controller.memory.forgetRefusals()
	r.controller.requeueAll()
}

// Outstanding returns the remote namespaces in which an unfinished job may have a copy, if that is known.
func (r *Resources) Outstanding() (namespaces sets.Set[string], known bool) {
	return r.controller.outstanding()
}

// CountByState counts the objects that the node has claimed or keeps waiting. It is nil for a kind that the host does not serve.
func (r *Resources) CountByState() map[string]int {
	c := r.controller
	return c.countByState(func(host object) (translate.State, bool) {
		ours := marks.RecordOf(host).Node == c.Config.NodeName || c.memory.waitOf(cluster.Key(host)).reason != ""
		return translate.StateOf(r.definition.Outcome(host), translate.HasStarted(r.definition, host)), ours
	})
}

// HostOf returns the host object whose recorded copy is the remote's object of that key and UID, or nil.
func (r *Resources) HostOf(key types.NamespacedName, uid types.UID) *unstructured.Unstructured {
	c := r.controller
	copied := c.copies.Get(key)
	if copied == nil || copied.GetUID() != uid {
		return nil
	}
	source, _ := c.sourceOf(copied)
	host := c.hosts.Get(source.NamespacedName)
	if host == nil || host.GetUID() != source.UID || c.recordOf(host).Copy.UID != uid {
		return nil
	}
	return host
}

// Job returns the host object of a key and UID with what is known of its copy. known is false while the caches cannot tell.
func (r *Resources) Job(key types.NamespacedName, uid types.UID) (job shadow.Job, known bool) {
	c := r.controller
	known = c.hosts.State(key.Namespace).Listed
	host := c.hosts.Get(key)
	if host == nil || host.GetUID() != uid {
		return job, known
	}
	job.Host = host
	switch record := c.recordOf(host); {
	case record.Node != c.Config.NodeName:
	case record.HasCopy():
		isPending := c.copies.State(record.Copy.Namespace).Pending()
		copied := c.copies.Get(types.NamespacedName{Namespace: record.Copy.Namespace, Name: record.Copy.Name})
		job.CopyUID = record.Copy.UID
		job.CopyEnded = copied != nil && copied.GetUID() == job.CopyUID && r.definition.Outcome(copied) != kinds.Unfinished
		known = known && (!isPending || r.definition.Outcome(host) != kinds.Unfinished)
	case record.Intent:
		// The last leader may have made shadows for a copy that is yet to be adopted.
		known = known && r.definition.Outcome(host) != kinds.Unfinished
	}
	return job, known
}

// OnJob adds a function that hears the UID of a host object that has changed. Call it before Run.
func (r *Resources) OnJob(f func(types.UID)) {
	r.controller.hosts.OnChange(func(host object, _ bool) { f(host.GetUID()) })
}

// OnCopy adds a function that hears the UID of a copy when HostOf may have a new answer for it. Call it before Run.
func (r *Resources) OnCopy(f func(types.UID)) {
	r.controller.copies.OnChange(func(copied object, _ bool) { f(copied.GetUID()) })
	r.controller.hosts.OnChange(func(host object, _ bool) { f(r.controller.recordOf(host).Copy.UID) })
}

func (k resourceKind) ReadHost(host object) hostFacts {
	f := hostFacts{
		deletionFacts: deletionOf(host, k.clocks.host), outcome: k.definition.Outcome(host),
		claimedBy: marks.ClaimedBy(host), ranOn: translate.RanOn(host), longLived: k.definition.IsLongLived(),
		hasStatus: len(translate.StatusOf(host)) > 0, operator: translate.OperatorOf(host), suspended: translate.IsSuspended(host),
		foundPods: translate.HasHostPods(host), queuedInParts: k.definition.IsQueuedInParts(host),
	}
	f.neverStarted = f.operator != "" && k.definition.NeverStarted(host)
	return f
}

// ReadCopy calls every copy stopped, since it has no container of its own.
func (k resourceKind) ReadCopy(copied object) copyFacts {
	f := copyFacts{deletionFacts: deletionOf(copied, k.clocks.remote), outcome: k.definition.Outcome(copied), stopped: true}
	f.silent = len(translate.StatusOf(copied)) == 0
	// What an operator writes about a job that is being deleted says nothing of the job.
	f.idle = translate.IsSuspended(copied) && (f.deleting || k.definition.ConfirmsSuspension(copied))
	f.setInterruption(translate.ResourceInterruption(copied, f.outcome))
	return f
}

// IsOperators is false: an operator hands down a copy's marks, but they name the parent's kind and not the child's.
func (resourceKind) IsOperators(object) bool { return false }

// WasInterrupted reads the versions of a copy since its deletion, while the remote has them. It is asked when
// the last status is no older than the deletion, which is usual for a job that its operator cleans up at once.
func (k resourceKind) WasInterrupted(ctx context.Context, remote *cluster.Remote, copied object) (bool, error) {
	return remote.DeletedUnfinished(ctx, k.definition, copied, k.ReadCopy(copied).interrupted)
}

func (resourceKind) CopyNames(source marks.Source) []string { return []string{source.Name} }
