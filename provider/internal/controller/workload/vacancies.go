package workload

import (
	"context"
	"fmt"

	"github.com/farnode/farnode/provider/internal/fault"
)

// A createRequest is a create on the remote, or its dry run.
type createRequest[T any] func(context.Context, T) (T, error)

// sendFilled sends a pod's copy with the IDs that it needs and that the remote does not pick.
func (r *reconcile[T]) sendFilled(wanted T, send createRequest[T]) (T, error) {
	vacancies := r.translated.Vacancies
	if vacancies.IsZero() {
		return send(r.ctx, wanted)
	}
	fill := func(admitted T) T { return r.kind.gate.Filled(wanted, admitted, vacancies) }
	return sendAfterTrial(r.ctx, wanted, fill, r.remoteAPI.DryRun, send)
}

// sendAfterTrial learns from a trial what the remote picks. A policy may refuse the trial just because it names no user,
// so a refusal counts as picking nothing. Any other error is returned: to guess then could get the pod refused by an OpenShift.
func sendAfterTrial[T any](ctx context.Context, wanted T, fill func(admitted T) T, try, send createRequest[T]) (T, error) {
	admitted, trialErr := try(ctx, wanted)
	if trialErr == nil {
		return send(ctx, fill(admitted))
	}
	if !isRemoteRefusal(trialErr) {
		return admitted, trialErr
	}
	answer, err := send(ctx, fill(wanted))
	if isRemoteRefusal(err) && err.Error() != trialErr.Error() {
		// An OpenShift now objects to the IDs, which would hide the first cause.
		err = fmt.Errorf("%w; and with the user left to the remote: %s", err, trialErr.Error())
	}
	return answer, err
}

func isRemoteRefusal(err error) bool { return fault.IsTerminal(fault.FromRemote("", "", err)) }
