package workload

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// NetworkPolicies is what the lifecycle needs of the twins of the host's NetworkPolicies. A definition is nil for a pod.
type NetworkPolicies interface {
	// Ensure asks for the twins that a new copy needs, and reports whether they are there. With neither, they are on their way.
	Ensure(d *kinds.Definition, host, copied metav1.Object) (inForce bool, problem error)
	// EnsureForResume is Ensure for a copy that is to be resumed.
	EnsureForResume(d *kinds.Definition, host, copied metav1.Object) (inForce bool, problem error)
	// Check says why a policy does not hold for a copy that runs.
	Check(d *kinds.Definition, host, copied metav1.Object) error
	// OnChange adds a function that hears of a host namespace, or of all, for which those may have a new answer.
	OnChange(func(hostNamespace string))
}

// awaitPolicies holds a new copy back until the policies that select its pods are in force on the remote.
func (r *reconcile[T]) awaitPolicies() result {
	return r.policyResult(r.NetworkPolicies.Ensure(r.kind.definition, r.host, r.translated.Object))
}

func (r *reconcile[T]) policyResult(inForce bool, problem error) result {
	if problem == nil && !inForce {
		return r.waitUpTo(time.Second, fault.CacheBehind)
	}
	return resultOf(problem)
}

// warnOfPolicies only tells, since nothing may end a job that runs.
func (r *reconcile[T]) warnOfPolicies() {
	if r.facts.copy.ended() {
		return
	}
	if problem := fault.As(r.NetworkPolicies.Check(r.kind.definition, r.host, r.copy)); problem != nil {
		r.Events.Warn(r.host, problem.Reason, "it runs on, but "+problem.Message)
	}
}

func (c *controller[T]) requeueNamespace(namespace string) {
	if namespace == metav1.NamespaceAll {
		c.requeueAll()
		return
	}
	for _, host := range c.hosts.Entries() {
		if host.Key.Namespace == namespace {
			c.queue.Add(host.Key)
		}
	}
}
