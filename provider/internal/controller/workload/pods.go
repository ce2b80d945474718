package workload

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// PodOptions are what the lifecycle of pods needs besides Options.
type PodOptions struct {
	// HostPods are the host's pods on the node. Run starts their watch.
	HostPods *cluster.Cache[*corev1.Pod]
	// Unbound are the pods that have no node, of which the binder makes some guests in HostPods.
	Unbound *cluster.Cache[*corev1.Pod]
	// FindClaimed is told of a pod that has the node's claim, and that neither cache shows.
	FindClaimed func(types.NamespacedName)
	// Index is told which copy lies behind each of them.
	Index *podindex.Index
	// Resources are asked whether the host's own operator made a pod for one of their objects.
	Resources []*Resources
}

// Pods is the lifecycle of the pods that are bound to the node, and of those that ask for its pool.
type Pods struct {
	controller *controller[*corev1.Pod]
	index      *podindex.Index
	unbound    *cluster.Cache[*corev1.Pod]
}

// podKind fits pods to the steps.
type podKind struct {
	node      string
	rules     func() translate.Rules
	host      *cluster.Host
	resources []*Resources
	tracer    *lineage.Tracer
	clocks    clocks
}

// NewPods returns the lifecycle of pods. Its watches last until ctx ends.
func NewPods(ctx context.Context, options Options, pods PodOptions) *Pods {
	k := podKind{options.Config.NodeName, options.Rules, options.Host, pods.Resources, lineage.NewTracer(options.Host.Metadata), options.clocks()}
	c := newController(ctx, options,
		kind[*corev1.Pod]{
			name: kinds.PodKind, reader: k, intake: k, placer: k, gate: k, evictable: k, placeholder: k,
			mirror: k, sender: k, reporter: k, witness: k,
		},
		storage[*corev1.Pod]{
			hostAPI: options.Host.Pods(), remoteAPI: options.Remote.Pods(), hosts: pods.HostPods,
			trimCopy: translate.Slim, packCopy: cluster.PackPods(),
		})
	c.findClaimed = pods.FindClaimed
	p := &Pods{c, pods.Index, pods.Unbound}
	c.hosts.OnChange(func(host *corev1.Pod, _ bool) { p.link(cluster.Key(host)) })
	c.copies.OnChange(func(copied *corev1.Pod, gone bool) {
		p.link(c.hostKeyOf(copied))
		p.index.RemoteChanged(copied, gone)
		source, _ := c.sourceOf(copied)
		c.Waitlist.SeeCopy(source.UID, copied, gone)
	})
	c.hosts.OnState(p.relinkAll)
	c.copies.OnState(p.relinkAll)
	return p
}

// isOperatorsPod tells a copy from a pod that only has a copy's marks. A user's template can put any mark
// on an operator's pod, but cannot choose its controller.
func isOperatorsPod(pod *corev1.Pod, anchorName string) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return controller != nil && controller.Name != anchorName && !translate.IsGated(pod) && !translate.OwnsItself(pod)
}

// Run works until ctx ends.
func (p *Pods) Run(ctx context.Context, log logrus.FieldLogger) {
	c := p.controller
	for _, scope := range c.Remote.Scopes() {
		c.watchRemote(scope)
	}
	// Nothing may take the node's pods for listed while those that it has claimed are missing.
	_ = wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) {
		return p.unbound.State(metav1.NamespaceAll).Listed, nil
	})
	c.run(ctx, log.WithField("kind", kinds.PodKind), c.reconcile)
}

// Depth returns how many pods wait for a worker.
func (p *Pods) Depth() int { return p.controller.queue.Len() }

// RequeueAll looks at every pod again, and at the changes that were refused, which a new config may let through.
func (p *Pods) RequeueAll() {
	p.controller.memory.forgetRefusals()
	p.controller.requeueAll()
}

// Outstanding returns the remote namespaces in which an unfinished pod may have a copy, if that is known.
func (p *Pods) Outstanding() (namespaces sets.Set[string], known bool) {
	return p.controller.outstanding()
}

// CopiesArePending reports whether the copies of some remote namespace are still being listed.
func (p *Pods) CopiesArePending() bool {
	c := p.controller
	return slices.ContainsFunc(c.Remote.Scopes(), func(scope string) bool { return c.copies.State(scope).Pending() })
}

// CountByState counts the node's pods, or is nil while they are not known.
func (p *Pods) CountByState() map[string]int {
	labels := p.controller.Policy.Labels()
	return p.controller.countByState(func(host *corev1.Pod) (translate.State, bool) {
		isTaken := host.Spec.NodeName != "" || marks.Holder(host) != ""
		return translate.StateOf(kinds.PodOutcome(host), host.Status.Phase == corev1.PodRunning), isTaken && placement.OptedIn(labels, host)
	})
}

// link tells the index which copy lies behind a host pod.
func (p *Pods) link(key types.NamespacedName) {
	c := p.controller
	p.index.Update(c.lifetime, c.hosts, key, func(host *corev1.Pod) (copied *cluster.PodEntry, known bool) {
		if marks.IsShadow(host) {
			return nil, false
		}
		recorded := c.recordOf(host).Copy
		copied = c.copies.Entry(types.NamespacedName{Namespace: recorded.Namespace, Name: recorded.Name})
		isCopy := copied != nil && podindex.IsCopy(c.Rules().Owner, host, recorded, copied.Object())
		c.memory.noteLook(host.UID, isCopy && translate.LooksMirrored(host, copied.Object()))
		if isCopy {
			return copied, true
		}
		return nil, !c.copies.State(recorded.Namespace).Pending()
	})
}

// relinkAll drops the pairs whose pods went between two terms, which no watch reports.
func (p *Pods) relinkAll() {
	c := p.controller
	for _, link := range p.index.List() {
		if isCurrent := c.hosts.Entry(link.Host.Key) == link.Host && c.copies.Entry(link.Remote.Key) == link.Remote; !isCurrent {
			p.link(link.Host.Key)
		}
	}
	p.index.Sweep(c.copies, false)
}

func (k podKind) ReadHost(host *corev1.Pod) hostFacts {
	f := hostFacts{
		deletionFacts: deletionOf(host, k.clocks.host), outcome: kinds.PodOutcome(host), bound: host.Spec.NodeName == k.node,
		unscheduled: host.Spec.NodeName == k.node && isUnscheduled(host), placeholder: placement.IsPlaceholder(host),
		replacedOnFailure: host.Spec.RestartPolicy == corev1.RestartPolicyAlways && metav1.GetControllerOfNoCopy(host) != nil,
	}
	f.unbound = host.Spec.NodeName == ""
	f.boundElsewhere = !f.bound && !f.unbound
	if f.unbound {
		f.claimedBy, f.hasStatus = marks.ClaimedBy(host), host.Status.Reason != ""
		f.unjudged = len(host.Status.Conditions) == 0
	}
	switch {
	case marks.IsShadow(host):
		// No node has this name, so the lifecycle leaves shadows alone.
		f.ranOn = marks.ShadowLabel
	case host.Status.StartTime != nil:
		f.ranOn = cmp.Or(host.Spec.NodeName, k.node)
	}
	return f
}

func (k podKind) ReadCopy(copied *corev1.Pod) copyFacts {
	f := copyFacts{
		deletionFacts: deletionOf(copied, k.clocks.remote), outcome: kinds.PodOutcome(copied),
		silent: translate.HasNoNews(copied), gated: translate.IsGated(copied), stopped: translate.HasStopped(copied),
		lacksOwner: !translate.HasBothOwners(copied), idle: copied.Spec.NodeName == "", whyUnscheduled: translate.WhyUnscheduled(copied),
	}
	f.setInterruption(translate.PodInterruption(copied))
	return f
}

func (k podKind) IsOperators(pod *corev1.Pod) bool {
	return isOperatorsPod(pod, k.rules().Owner.AnchorName())
}

// WasInterrupted goes by the kubelet's events, while the remote has them.
func (podKind) WasInterrupted(ctx context.Context, remote *cluster.Remote, copied *corev1.Pod) (bool, error) {
	events, err := remote.EventsAbout(ctx, copied.Namespace, kinds.PodKind, copied.Name)
	return translate.KubeletStopped(copied, events), err
}

func (podKind) CopyNames(source marks.Source) []string {
	return []string{source.Name, source.SpareName()}
}

func (k podKind) OutageTolerations(host *corev1.Pod) ([]corev1.Toleration, int64) {
	return k.rules().OutlastingFarnode(host)
}
