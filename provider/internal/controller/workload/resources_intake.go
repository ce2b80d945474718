package workload

import (
	"context"
	"time"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (k resourceKind) Judge(ctx context.Context, policy *placement.Policy, host object) (ours bool, judged result) {
	choice, err := policy.Resource(ctx, k.definition, host)
	if err != nil {
		return false, resultOf(err)
	}
	return judgeResource(k.definition, choice, translate.OperatorOf(host))
}

func judgeResource(d *kinds.Definition, choice placement.Choice, operator string) (ours bool, judged result) {
	switch {
	case !choice.Wanted:
		return false, waitFor(fault.NotSelected)
	case operator != "":
		return false, resultOf(fault.Wait(fault.HostOperator, "the host's own operator (%s) took this %s first, so farnode leaves it alone; %s",
			operator, d.Resource.Kind, hostOperatorRemedy))
	case choice.Refusal != nil:
		return choice.Exclusive, resultOf(choice.Refusal)
	default:
		return true, done
	}
}

func (k resourceKind) Translate(
	ctx context.Context, rules translate.Rules, host object, firstSeen time.Time,
) (translate.Copy[object], []translate.Address, error) {
	admitted, err := rules.Admit(k.definition, translate.Payload(host), k.admitter(ctx, host, firstSeen))
	if err != nil {
		return translate.Copy[object]{}, nil, err
	}
	copied, err := rules.Resource(k.definition, host, admitted)
	if err != nil {
		return copied, nil, err
	}
	return copied, translate.Addresses(k.definition, host.GetNamespace(), copied.Object.Object), nil
}
