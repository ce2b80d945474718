package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/lineage"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (k *Resources) counts(host object) bool {
	return marks.RecordOf(host).Node == k.Config.NodeName || k.memory.waiter(cluster.Key(host)).reason != ""
}

func (*Resources) started(host object) bool { return translate.RanOn(host) != "" }

func (*Resources) ranOn(host object) string { return translate.RanOn(host) }

// accept claims nothing that this node cannot send at once, so that another node of the pool can take it.
func (k *Resources) accept(ctx context.Context, host object) (bool, error) {
	choice, err := k.Policy.Resource(ctx, k.Definition, host)
	if err != nil || !choice.Wanted {
		return false, err
	}
	if operator := translate.OperatorOf(host); operator != "" {
		return false, fault.Wait(fault.HostOperator, "the host's own operator (%s) took this %s first, so farnode leaves it alone; %s",
			operator, k.kindName, k.remedy())
	}
	if choice.Refusal != nil {
		return choice.Exclusive, choice.Refusal
	}
	if !k.Node.Registered() {
		k.queue.AddRateLimited(types.NamespacedName{Namespace: host.GetNamespace(), Name: host.GetName()})
		return false, errLater
	}
	if err := k.Node.CheckSchedulable(nil); err != nil {
		return false, err
	}
	err = k.remoteProblemIn(k.Rules().Namespace(host.GetNamespace()))
	return err == nil, err
}

func (k *Resources) remedy() string {
	const scope = "scope that operator away from this namespace"
	if k.Definition.ManagedBy.IsZero() {
		return "to forward such objects, " + scope
	}
	return "to forward such objects, set webhook.enabled in farnode's config or " + scope
}

func (k *Resources) warnOfHostOperator(host object) {
	if operator := translate.OperatorOf(host); operator != "" {
		k.warnOfSecondRun(host, "("+operator+") also acts on")
	}
}

func (k *Resources) warnOfSecondRun(host object, deed string) {
	k.Events.Warn(host, fault.HostOperator, "the host's own operator "+deed+" this forwarded "+k.kindName+", so it may run twice; "+k.remedy())
}

// WarnOfTwin looks on the host for a twin of what owns a remote pod, such as its RayCluster. An operator
// on the host that finds the mirrored status makes one of the same name, and may never write a status itself.
func (k *Resources) WarnOfTwin(ctx context.Context, host *unstructured.Unstructured, remote *corev1.Pod) {
	ref := metav1.GetControllerOfNoCopy(remote)
	// The twin of a pod is its shadow.
	if ref == nil || ref.Kind == kinds.PodKind {
		return
	}
	for _, r := range k.Definition.PodOwners {
		if !lineage.Is(*ref, r) {
			continue
		}
		// An error is the usual answer: most hosts lack even the CRD.
		twin, err := k.Host.Metadata.Resource(r.GVR()).Namespace(host.GetNamespace()).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil && metav1.IsControlledBy(twin, host) {
			k.warnOfSecondRun(host, "has made a "+ref.Kind+" for")
		}
	}
}

// refuseChild returns a fault if the host's operator made a pod for an object that is forwarded, or is about to be.
func (k *Resources) refuseChild(ctx context.Context, tracer *lineage.Tracer, pod *corev1.Pod) error {
	if !lineage.MayLeadTo(k.Definition, pod) {
		return nil
	}
	if k.HostState().Pending() {
		return fault.Wait(fault.HostError, "farnode has yet to read the host's %s", k.host.Resource())
	}
	if k.hosts.Count(pod.Namespace) == 0 {
		return nil
	}
	root, err := tracer.Root(ctx, k.Definition, pod)
	if err != nil {
		return fault.Wait(fault.HostError, "farnode cannot tell whether the pod belongs to a forwarded %s: %v", k.kindName, err)
	}
	if root == nil {
		return nil
	}
	host := k.hosts.Get(types.NamespacedName{Namespace: pod.Namespace, Name: root.Name})
	if host == nil || host.GetUID() != root.UID {
		return nil
	}
	forwarded := k.recordOf(host, false).Node != ""
	if forwarded {
		k.warnOfSecondRun(host, "has made pods for")
	} else if translate.OperatorOf(host) == "" && k.outcome(host) == kinds.Unfinished {
		choice, err := k.Policy.Resource(ctx, k.Definition, host)
		if err != nil {
			return err
		}
		forwarded = choice.Wanted
	}
	if !forwarded {
		return nil
	}
	return fault.Wait(fault.HostOperator, "the host's own operator made this pod for %s %q, which farnode forwards whole; running it would run the job twice; %s",
		k.kindName, root.Name, k.remedy())
}
