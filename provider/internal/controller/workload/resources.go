package workload

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// operatorPatience is how long a copy may have no status before the host is told. Flyte gives up
// on a Kubeflow job that has none after a minute.
const operatorPatience = 20 * time.Second

type (
	object       = *unstructured.Unstructured
	resourcePass = pass[object]
)

// Resources is the lifecycle of one kind of custom resource.
type Resources struct {
	controller[object]
	Definition *kinds.Definition
	// preferred are other versions of the same resource. This one acts only if the host serves none of them.
	preferred []*Resources
	accounts  accountReads
}

// NewResources returns a lifecycle for each definition. Their watches last until ctx ends.
func NewResources(ctx context.Context, options Options, definitions []*kinds.Definition) []*Resources {
	var all []*Resources
	for _, d := range definitions {
		k := &Resources{Definition: d, accounts: newAccountReads(options.Host.Core.CoreV1())}
		host := options.Host.Custom(d.Resource.GVR())
		k.controller = controller[object]{
			Options: options, kind: k, kindName: d.Resource.Kind, lifetime: ctx, host: host, remote: options.Remote.Custom(d.Resource.GVR()),
			hosts: cluster.NewCache(cluster.CacheOptions[object]{
				Source: host.Source, Transform: translate.KeepStatusWriters,
				Index: func(o object) []string { return []string{o.GetNamespace()} },
			}),
		}
		k.connect(func(object) bool { return true })
		for _, other := range all {
			if other.Definition.Resource.String() == d.Resource.String() {
				k.preferred = append(k.preferred, other)
				other.hosts.OnState(k.RequeueAll)
			}
		}
		all = append(all, k)
	}
	return all
}

// Run works until ctx ends.
func (k *Resources) Run(ctx context.Context, log logrus.FieldLogger) {
	log = log.WithField("kind", k.kindName).WithField("version", k.Definition.Resource.Version)
	k.hosts.OnState(func() {
		switch err := k.hosts.State(metav1.NamespaceAll).Err; {
		case err == nil:
			log.Info("watching the kind on the host")
		case apierrors.IsNotFound(err):
			log.Info("the host has no such CRD; farnode waits for it")
		case apierrors.IsForbidden(err):
			log.WithError(err).Warn("farnode may not watch the kind on the host; it waits for the right")
		}
	})
	k.run(ctx, log, func(ctx context.Context, key types.NamespacedName) error {
		if slices.ContainsFunc(k.preferred, func(other *Resources) bool { return !apierrors.IsNotFound(other.hosts.State(key.Namespace).Err) }) {
			return nil
		}
		return k.reconcile(ctx, key)
	})
}

// HostState says whether the host's objects of the kind are known.
func (k *Resources) HostState() cluster.State { return k.hosts.State(metav1.NamespaceAll) }

// HostOf returns the host object whose copy a remote object is, or nil.
func (k *Resources) HostOf(key types.NamespacedName, uid types.UID) *unstructured.Unstructured {
	return k.hostOf(key, uid)
}

// OnCopy adds a function that hears the UID of a copy when HostOf may have a new answer for it. Call it before Run.
func (k *Resources) OnCopy(f func(types.UID)) {
	k.copies.OnChange(func(copied object, _ bool) { f(copied.GetUID()) })
	k.hosts.OnChange(func(host object, _ bool) { f(marks.RecordOf(host).Copy.UID) })
}

func (k *Resources) outcome(o object) kinds.Outcome { return k.Definition.Outcome(o) }

func (k *Resources) inspect(copied object) copyFacts {
	return copyFacts{interrupted: copied.GetDeletionTimestamp() != nil && k.outcome(copied) == kinds.Unfinished, stopped: true}
}

func (*Resources) copyNames(source marks.Source) []string { return []string{source.Name} }

func (k *Resources) translate(ctx context.Context, host object) (translate.Copy[object], error) {
	admitted, err := k.Rules().Admit(k.Definition, translate.Payload(host), k.admitter(ctx, host))
	if err != nil {
		return translate.Copy[object]{}, err
	}
	copied, err := k.adaptingRules(ctx).Resource(k.Definition, host, admitted)
	if err == nil {
		k.warnOfHostServices(ctx, host, translate.Addresses(k.Definition, host.GetNamespace(), copied.Object.Object))
	}
	return copied, err
}

func (k *Resources) claim(p *resourcePass, record marks.Record) error {
	if written, err := p.writeRecord(record); written || err != nil {
		return err
	}
	live, err := k.host.Live(p.ctx, p.key.Namespace, p.key.Name)
	if err == nil && (live == nil || live.GetResourceVersion() != p.host.GetResourceVersion()) {
		return errLater
	}
	return err
}

func (*Resources) alongWithRecord(object, *recordPatch, *marks.Record) {}

func (*Resources) start(*resourcePass) error { return nil }

func (k *Resources) mirror(p *resourcePass) error {
	k.warnOfHostOperator(p.host)
	if len(translate.StatusOf(p.copy)) == 0 {
		return k.awaitOperator(p)
	}
	copied, err := p.adjusted(func(o object) (map[string]any, error) { return o.Object, nil },
		func(status map[string]any) (object, error) { return translate.WithStatus(p.copy, status), nil })
	if copied == nil {
		return err
	}
	status, cut := translate.ResourceStatus(k.Definition, p.host, copied)
	if len(cut) > 0 {
		k.Events.Warn(p.host, "StatusIncomplete", fmt.Sprintf("the copy's status is over %d KiB, so these fields are cut short: %s",
			translate.MaxResourceStatus>>10, strings.Join(cut, ", ")))
	}
	return p.writeStatus(translate.WithStatus(p.host, status), marks.MirrorManager(k.Config.NodeName))
}

func (k *Resources) awaitOperator(p *resourcePass) error {
	wait := operatorPatience - time.Since(p.copy.GetCreationTimestamp().Time)
	f := fault.Wait(fault.NoOperator, "the copy is on remote %q, and waits for the operator there to take it up", k.Remote.Name)
	if wait > 0 {
		k.queue.AddAfter(p.key, min(wait, operatorPatience))
	} else {
		k.Events.Warn(p.host, f.Reason, f.Message)
	}
	// A status that is already there gives a reason to wait that has passed.
	if wait > 0 && len(translate.StatusOf(p.host)) == 0 || k.ranOn(p.host) != "" {
		return nil
	}
	return p.writeStatus(k.withWait(p.host, f), marks.Manager)
}

func (k *Resources) needsStatus(host object, f *fault.Fault) bool {
	return !f.Terminal && len(translate.StatusOf(host)) == 0 || f.Reason == fault.RemoteUnreachable && k.ranOn(host) == ""
}

func (*Resources) sameStatus(a, b object) bool {
	return reflect.DeepEqual(translate.StatusOf(a), translate.StatusOf(b))
}

func (k *Resources) withCause(host object, base, template map[string]any, f *fault.Fault) object {
	cause := kinds.Cause{Reason: string(f.Reason), Message: f.Message, Created: host.GetCreationTimestamp().Time, Now: time.Now()}
	return translate.WithStatus(host, cause.Over(base, template))
}

// withWait keeps a status that already says all of it. Such a one differs only by the defaults of the kind's schema.
func (k *Resources) withWait(host object, f *fault.Fault) object {
	if over := k.withCause(host, translate.StatusOf(host), k.Definition.Statuses.Waiting, f); k.sameStatus(host, over) {
		return over
	}
	return k.withCause(host, nil, k.Definition.Statuses.Waiting, f)
}

// waiting leaves the status to the host's operator, or to another node of the pool that wrote its own reason first.
func (k *Resources) waiting(host object, f *fault.Fault) object {
	unclaimed := k.recordOf(host, false).Node == ""
	if translate.OperatorOf(host) != "" || unclaimed && len(translate.StatusOf(host)) > 0 && k.memory.recall(host.GetUID()).written.digest == "" {
		return nil
	}
	return k.withWait(host, f)
}

func (k *Resources) failed(host object, f *fault.Fault) object {
	return k.withCause(host, translate.StatusOf(host), k.Definition.Statuses.Failed, f)
}

func (k *Resources) lose(p *resourcePass, message string) error {
	if translate.DeletedWhenLost(k.Config, p.host) {
		return hostFault("delete it from", k.host.DeleteUnchanged(p.ctx, p.host))
	}
	return p.writeStatus(k.failed(p.host, &fault.Fault{Reason: "Lost", Message: message}), marks.Manager)
}

// outlives is true because an operator on the host can write an end that says nothing of the copy.
func (*Resources) outlives() bool { return true }

// isOver does not take the word of an operator on the host.
func (k *Resources) isOver(host object) bool {
	return k.outcome(host) != kinds.Unfinished && translate.OperatorOf(host) == ""
}

func (*Resources) finish(*resourcePass) error { return nil }
