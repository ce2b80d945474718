package services

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file gives the workloads in a shared remote namespace the names of their own Services.

// IsReady reports whether Prepare would answer from filled caches. A watch that fails holds nothing up.
func (c *Controller) IsReady(w Workload) bool {
	p := c.placeOf(w.Object)
	if !c.rulesIn(p).SharesNamespace() {
		return true
	}
	if c.sources.State(p.host).Pending() {
		return false
	}
	if usesNone := c.sources.Count(p.host) == 0 && w.Definition == nil && w.subdomain() == ""; usesNone {
		return true
	}
	c.remotes.Start(c.lifetime, p.remote)
	return !c.remotes.State(p.remote).Pending()
}

// Check returns a fault if the names that a new workload would take on the remote are another tenant's. It makes no request.
func (c *Controller) Check(w Workload) error {
	p := c.placeOf(w.Object)
	if !c.rulesIn(p).SharesNamespace() {
		return nil
	}
	return cmp.Or(c.checkPodNames(w), c.checkOperatorsNames(w, p, p.remote))
}

// Prepare copies the Services that a workload needs before it starts, and says how its pods find those of its namespace.
// addresses are the names in its copy. With a fault, a name that it depends on would lead to another tenant.
func (c *Controller) Prepare(ctx context.Context, w Workload, addresses []translate.Address) ([]translate.OwnService, error) {
	p := c.placeOf(w.Object)
	if !c.rulesIn(p).SharesNamespace() {
		return nil, nil
	}
	sources, own, err := c.namedBeyondCache(ctx, w, p, addresses)
	sources = c.reachedOnRemote(append(sources, c.sources.Indexed(p.host)...))
	if err != nil || len(sources) == 0 {
		return own, err
	}
	defer c.lock(p.host)()
	for _, source := range sources {
		n := placedName{p, source.Name}
		found, err := c.prepareOne(ctx, w, n, source, w.names(source, addresses))
		if err != nil {
			return nil, err
		}
		if len(found.copies()) > 0 {
			// Nothing else shows that the workload is coming, until it has a record.
			c.idleSince.Store(n, time.Now())
		}
		if service, matters := c.ownService(n, found); matters {
			own = append(own, service)
		}
	}
	return own, nil
}

// reachedOnRemote sorts a namespace's Services, and leaves out those whose names lead to the host through the network.
func (c *Controller) reachedOnRemote(sources []*corev1.Service) []*corev1.Service {
	network := c.options.Rules().Config.Network
	sources = slices.DeleteFunc(sources, func(s *corev1.Service) bool { return network.Allows(cluster.Key(s), s.Namespace) })
	slices.SortFunc(sources, func(a, b *corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(sources, func(a, b *corev1.Service) bool { return a.Name == b.Name })
}

// namedBeyondCache looks for the Services of its own namespace that a workload surely names, and that the cache lacks.
// Those are newer than the cache, or are for an operator to make, or have yet to be made.
func (c *Controller) namedBeyondCache(
	ctx context.Context, w Workload, p place, addresses []translate.Address,
) (sources []*corev1.Service, coming []translate.OwnService, err error) {
	names := []string{w.subdomain()}
	for _, address := range addresses {
		if address.Certain && address.Service.Namespace == p.host && p.host != p.remote {
			names = append(names, address.Service.Name)
		}
	}
	for _, name := range names {
		n := placedName{p, name}
		if name == "" || c.sources.Get(n.hostKey()) != nil {
			continue
		}
		live, err := c.options.Host.Services().Live(ctx, p.host, name)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, nil, fault.Wait(fault.HostError, "farnode cannot read the Service %s on the host: %v", n.hostKey(), err)
		}
		isItsSubdomain := name == w.subdomain() && c.look(n).holder == nobody
		switch {
		case live != nil:
			sources = append(sources, live)
		case isItsSubdomain || c.ownJobMakes(n):
			coming = append(coming, translate.OwnService{HostAlias: translate.HostAlias{Service: n.hostKey(), InDNS: true}})
		case name != w.subdomain():
			c.options.Events.Warn(w.Object, "HostAddress", fmt.Sprintf(
				"it names the Service %s, which the host does not have; on remote %q only the short name %s can find a later one",
				n.hostKey(), c.options.Remote.Name, name))
		}
	}
	return sources, coming, nil
}

func (c *Controller) prepareOne(ctx context.Context, w Workload, n placedName, source *corev1.Service, named bool) (holding, error) {
	found := c.look(n)
	if w.needs(n.name) {
		return holding{holder: ownOperator}, nil
	}
	selected := selects(source, w.Object)
	// A guess at a job's pods is no reason to hide a Service of the remote's owner.
	mayBeSelected := found.holder != remotesOwner && w.mayBeSelectedBy(source)
	if needsCopy(source, found.holder, selected || mayBeSelected, named) {
		var err error
		found, err = c.ensure(ctx, n, source)
		if mayPassSoon(err) {
			return found, err
		}
		if err != nil {
			c.options.Events.Warn(w.Object, "NotReachable", fmt.Sprintf("it runs without the Service %s: %v", n.hostKey(), err))
		}
	}
	isMember := selected && !isExternal(source)
	dependsOnIt := isCopyable(source) && (isMember || named)
	if leadsToAnother := found.holder == anotherTenant && found.spare == nil; leadsToAnother && dependsOnIt {
		return found, fault.Wait(fault.NameTaken, "%s, and no alias can stand for the Service %s; rename it, or wait until the name is free",
			c.nameIsTaken(n), n.hostKey())
	}
	return found, nil
}

// needsCopy reports whether a workload must find a copy of a Service when it starts.
func needsCopy(source *corev1.Service, heldBy holder, selected, named bool) bool {
	switch {
	case !isCopyable(source) || translate.CheckService(source) != nil:
		return false
	case heldBy == anotherTenant:
		// It may have the name from a file or a Secret.
		return true
	case heldBy == remotesOwner:
		// That Service may be meant to stand for one whose pods stay on the host.
		return selected
	default:
		return selected || named
	}
}

// mayPassSoon is false for a policy or a quota that allows no Service, which must not keep pods from running.
func mayPassSoon(err error) bool {
	f := fault.As(err)
	if f == nil {
		return err != nil
	}
	return !f.Terminal && f.Reason != fault.QuotaFull && f.Reason != fault.RemoteForbidden
}

// ownService says how pods find a Service. It is false if nothing can or need be done for it.
func (c *Controller) ownService(n placedName, found holding) (translate.OwnService, bool) {
	service := translate.OwnService{HostAlias: translate.HostAlias{Service: n.hostKey(), Domain: c.options.Domain}}
	service.InDNS = found.holder == itsCopy || found.holder == ownOperator
	switch copied := cmp.Or(found.own, found.spare); {
	case copied != nil && hasAddress(copied):
		service.Address, service.Ports = copied.Spec.ClusterIP, copied.Spec.Ports
	case found.holder == anotherTenant && n.name != translate.APIService:
		service.Address = translate.NoAddress
	}
	return service, service.InDNS || service.Address != ""
}

// checkPodNames refuses a pod that other tenants' pods would find in place of a Service of the host.
func (c *Controller) checkPodNames(w Workload) error {
	for _, name := range w.podNames() {
		lookalike := c.sources.Get(types.NamespacedName{Namespace: name.Subdomain, Name: name.Hostname})
		if lookalike != nil && lookalike.Namespace != w.Object.GetNamespace() {
			return name.Refusal()
		}
	}
	return nil
}

// checkOperatorsNames returns a fault if another tenant has one of the Services that a job's operator would make.
// It looks among the new copies, and among the remote's Services under an index key.
func (c *Controller) checkOperatorsNames(w Workload, p place, indexKey string) error {
	if w.Definition == nil {
		return nil
	}
	// A copy leaves justMade only once the cache has it, so this order misses none.
	for _, held := range append(c.justMadeIn(p.remote), c.remotes.Indexed(indexKey)...) {
		if !w.needs(held.Name) {
			continue
		}
		// The job's own name is then taken too, or has only just come free.
		controller := metav1.GetControllerOfNoCopy(held)
		ofNamesake := controller != nil && controller.Kind == w.kind() && controller.Name == w.Object.GetName()
		if n := (placedName{p, held.Name}); !ofNamesake && c.judge(n, held).holder == anotherTenant {
			return fault.Wait(fault.NameTaken, "%s, and the operator needs that name for the %s %q; rename the job, or wait until it is free",
				c.nameIsTaken(n), w.kind(), w.Object.GetName())
		}
	}
	return nil
}

func (c *Controller) justMadeIn(remoteNamespace string) (copies []*corev1.Service) {
	for _, value := range c.justMade.Range {
		if copied := value.(*corev1.Service); copied.Namespace == remoteNamespace {
			copies = append(copies, copied)
		}
	}
	return copies
}

// Follow tells a running workload which names do not mean for its copy what they do on the host. It returns
// what Prepare would, for the pods that a change adds. It makes no request.
func (c *Controller) Follow(w Workload, copied metav1.Object) (own []translate.OwnService) {
	p := place{w.Object.GetNamespace(), copied.GetNamespace()}
	if !c.rulesIn(p).SharesNamespace() {
		return nil
	}
	if err := c.checkOperatorsNames(w, p, copiesKey(p.remote)); err != nil {
		c.options.Events.Warn(w.Object, fault.NameTaken, err.Error())
	}
	addresses := sync.OnceValue(w.addresses)
	for _, source := range c.reachedOnRemote(c.heldIn(p)) {
		n := placedName{p, source.Name}
		found := c.look(n)
		service, matters := c.ownService(n, found)
		if matters {
			own = append(own, service)
		}
		hasAlias := service.Address != "" && translate.HasHostAlias(copied, service.HostAlias)
		uses := func() bool { return w.mayBeSelectedBy(source) || w.names(source, addresses()) }
		c.tell(w, n, found, hasAlias, uses)
	}
	return own
}

func (c *Controller) tell(w Workload, n placedName, found holding, hasAlias bool, uses func() bool) {
	warn := func(outcome string) {
		c.options.Events.Warn(w.Object, fault.NameTaken, c.nameIsTaken(n)+", so "+outcome)
	}
	switch {
	case found.own != nil:
		if lacksFullName := !hasAlias && n.host != n.remote; lacksFullName && uses() {
			c.options.Events.Note(w.Object, "Translated", onlyByShortName(n, c.options.Remote.Name))
		}
	case found.spare != nil:
		if !hasAlias {
			warn(fmt.Sprintf("its pods do not find the Service %s by that name; start it again, and they will", n.hostKey()))
		}
	case found.holder == anotherTenant && n.name != translate.APIService, found.holder == remotesOwner && uses():
		warn(fmt.Sprintf("its pods do not find the Service %s by that name", n.hostKey()))
	}
}
