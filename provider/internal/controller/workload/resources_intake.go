package workload

import (
	"context"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (k resourceKind) Judge(ctx context.Context, policy *placement.Policy, host object) (ours bool, judged result) {
	choice, err := policy.Resource(ctx, k.definition, host)
	if err != nil {
		return false, resultOf(err)
	}
	queue := queueFacts{waiting: translate.IsQueued(host), edited: translate.EditedByKueue(host)}
	return judgeResource(k.definition, choice, k.ReadHost(host), queue)
}

// queueFacts say that a job waits for Kueue to admit it, and that Kueue has suspended or resumed it.
type queueFacts struct{ waiting, edited bool }

func judgeResource(d *kinds.Definition, choice placement.Choice, host hostFacts, queue queueFacts) (ours bool, judged result) {
	// A claim would tie it down, so a route or a pool must leave the choice of a cluster to the flavour.
	awaitsFlavour := queue.waiting && !choice.Exclusive
	switch {
	case choice.Parent != "":
		return false, result{fault.HostOperator, childWait{madeForParent(d.Resource.Kind, choice.Parent)}}
	case choice.QueuedInParts:
		return false, resultOf(fault.Wait(fault.HostOperator, "this %s names a queue, and Kueue can hold only what an operator on the host makes for it; "+
			"so it stays with that operator, and what Kueue admits is forwarded; remove the label %s to send it whole", d.Resource.Kind, marks.KueueQueueLabel))
	case !choice.Wanted || awaitsFlavour:
		return false, waitFor(fault.NotSelected)
	case host.staysSplit(choice):
		return false, resultOf(fault.Wait(fault.HostOperator,
			"the parts of this %s select different clusters or pools, or a label that their node lacks, so it stays with the host's own operator (%s), "+
				"and its pods are forwarded one by one; if Kueue chose them, give each cluster a ClusterQueue of its own", d.Resource.Kind, host.operator))
	case host.foundPods:
		return false, startedOnHost(d, host)
	case host.staysWithOperator() && queue.edited:
		return false, resultOf(fault.Wait(fault.HostOperator,
			"the host's own operator (%s) took this %s first, and nothing proves that it has never started it, so farnode leaves it alone; "+
				"create the job again, and do not edit its spec while it waits in its queue", host.operator, d.Resource.Kind))
	case host.staysWithOperator():
		return false, resultOf(fault.Wait(fault.HostOperator, "the host's own operator (%s) took this %s first, so farnode leaves it alone; %s",
			host.operator, d.Resource.Kind, hostOperatorRemedy))
	case choice.Refusal != nil:
		return choice.Exclusive, resultOf(choice.Refusal)
	default:
		return true, done
	}
}

func (k resourceKind) Translate(
	ctx context.Context, rules translate.Rules, host object, accounts freshness,
) (translate.Copy[object], []translate.Address, error) {
	admitted, err := rules.Admit(k.definition, translate.Payload(host), k.admitter(ctx, host, accounts))
	if err != nil {
		return translate.Copy[object]{}, nil, err
	}
	copied, err := rules.Resource(k.definition, host, admitted)
	if err != nil {
		return copied, nil, err
	}
	return copied, translate.Addresses(k.definition, host.GetNamespace(), copied.Object.Object), nil
}
