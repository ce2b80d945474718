package workload

import (
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

// Accept takes nothing that this node cannot send at once, so that another node of the pool can.
func (k resourceKind) Accept(r *resourceReconcile) (ours bool, accepted result) {
	choice, err := r.Policy.Resource(r.ctx, k.definition, r.host)
	if err != nil {
		return false, resultOf(err)
	}
	if ours, judged := judgeResource(k.definition, choice, r.facts.host); !judged.isDone() {
		return ours, judged
	}
	if !r.Node.Registered() {
		return false, r.waitUpTo(soon, fault.NodeStarting)
	}
	if err := r.Node.CheckSchedulable(nil); err != nil {
		return false, resultOf(err)
	}
	watched := r.watchState(r.remoteNamespace())
	return watched.isDone(), watched
}

// judgeResource is the part of Accept that depends on the object alone.
func judgeResource(d *kinds.Definition, choice placement.Choice, host hostFacts) (ours bool, judged result) {
	switch {
	case !choice.Wanted:
		return false, waitFor(fault.NotSelected)
	case host.operator != "":
		return false, resultOf(fault.Wait(fault.HostOperator, "the host's own operator (%s) took this %s first, so farnode leaves it alone; %s",
			host.operator, d.Resource.Kind, hostOperatorRemedy(d)))
	case choice.Refusal != nil:
		return choice.Exclusive, resultOf(choice.Refusal)
	default:
		return true, done
	}
}

func (k resourceKind) Translate(r *resourceReconcile) (translate.Copy[object], error) {
	admitted, err := r.Rules().Admit(k.definition, translate.Payload(r.host), k.admitter(r))
	if err != nil {
		return translate.Copy[object]{}, err
	}
	copied, err := r.adaptingRules().Resource(k.definition, r.host, admitted)
	if err == nil {
		r.warnOfHostServices(translate.Addresses(k.definition, r.host.GetNamespace(), copied.Object.Object))
	}
	return copied, err
}
