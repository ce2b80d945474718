package workload

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// operatorTimeout is how long a copy may have no status before the host is told. Flyte gives up
// on a Kubeflow job that has none after a minute.
const operatorTimeout = 20 * time.Second

var resourceCodec = statusCodec[object]{
	toJSON: func(o object) (map[string]any, error) { return o.Object, nil },
	withStatus: func(copied object, status map[string]any) (object, error) {
		return translate.WithStatus(copied, status), nil
	},
}

func (k resourceKind) Mirror(r *resourceReconcile) result {
	if operator := r.facts.host.operator; operator != "" {
		warnOfSecondRun(r.Events, k.definition, r.host, "("+operator+") also acts on")
	}
	if len(translate.StatusOf(r.copy)) == 0 {
		return k.awaitOperator(r)
	}
	copied, err := r.copyThroughPlugins(resourceCodec)
	if copied == nil {
		return resultOf(err)
	}
	status, cut := translate.ResourceStatus(k.definition, r.host, copied)
	if len(cut) > 0 {
		r.Events.Warn(r.host, "StatusIncomplete", fmt.Sprintf("the copy's status is over %d KiB, so these fields are cut short: %s",
			translate.MaxResourceStatus>>10, strings.Join(cut, ", ")))
	}
	return r.writeStatus(translate.WithStatus(r.host, status), marks.MirrorManager(r.Config.NodeName))
}

func (k resourceKind) awaitOperator(r *resourceReconcile) result {
	left := operatorTimeout - time.Since(r.copy.GetCreationTimestamp().Time)
	problem := fault.Wait(fault.NoOperator, "the copy is on remote %q, and waits for the operator there to take it up", r.Remote.Name)
	shown := chooseOperatorReport(r.facts.host, left <= 0)
	if shown.event {
		r.Events.Warn(r.host, problem.Reason, problem.Message)
	}
	written := done
	if shown.status == statusWaiting {
		written = r.writeStatus(k.Waiting(r.host, problem), marks.Manager)
	}
	return worst(written, r.waitUpTo(min(left, operatorTimeout), fault.NoOperator))
}

// chooseOperatorReport says how to show that a copy has no status yet. That is normal until it is overdue,
// but a status that is already on the host gives a reason to wait that has passed.
func chooseOperatorReport(host hostFacts, overdue bool) report {
	shown := report{event: overdue}
	worthSaying := overdue || host.hasStatus
	if worthSaying && host.ranOn == "" {
		shown.status = statusWaiting
	}
	return shown
}

// Send stops at the end, since any write to the spec can make an operator run the job again.
func (k resourceKind) Send(r *resourceReconcile) result {
	if r.facts.copy.ended() || translate.ResourceIsCurrent(r.host, r.copy) {
		return done
	}
	payload := translate.Payload(r.host)
	change, err := json.Marshal(payload)
	if err != nil {
		return resultOf(err)
	}
	return r.sendOnce(string(change), func() result {
		edited, prepared := k.edit(r, payload)
		if !prepared.isDone() {
			return prepared
		}
		updated, err := r.remoteAPI.Update(r.ctx, edited)
		if apierrors.IsConflict(err) {
			return resultOf(err)
		}
		if err == nil {
			r.copies.Observe(updated)
		}
		return r.remoteResult(err, "updating", r.copy.GetNamespace())
	})
}

// edit returns the copy with the host's change, and puts on the remote what that names.
func (k resourceKind) edit(r *resourceReconcile, payload object) (object, result) {
	rules, last := r.adaptingRules(), translate.LastPayload(r.host, r.copy)
	if translate.OnlySwitchesDiffer(k.definition, last, payload) {
		// A suspend must not wait for the host's webhooks, for its quota, or for a Secret that has gone.
		edit, err := rules.ResourceEdit(k.definition, r.host, last, payload, r.copy)
		return edit.Object, resultOf(err)
	}
	admitter := k.admitter(r)
	admitted, err := rules.Admit(k.definition, payload, admitter)
	if err != nil {
		return nil, resultOf(err)
	}
	if last, err = rules.AdmitLast(k.definition, last, payload, admitter); err != nil {
		return nil, resultOf(err)
	}
	edit, err := rules.ResourceEdit(k.definition, r.host, last, admitted, r.copy)
	if err != nil {
		return nil, resultOf(err)
	}
	return edit.Object, r.addReferences(edit.Needs)
}
