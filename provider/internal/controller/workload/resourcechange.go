package workload

import (
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// send stops at the end, since any write to the spec can make an operator run the job again.
func (k *Resources) send(p *resourcePass) error {
	if k.outcome(p.copy) != kinds.Unfinished || translate.ResourceIsCurrent(p.host, p.copy) {
		return nil
	}
	payload := translate.Payload(p.host)
	change, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	return p.once(string(change), func() error {
		edit, err := k.edit(p, payload)
		if err != nil {
			return err
		}
		updated, err := k.remote.Update(p.ctx, edit)
		if err == nil {
			k.copies.Observe(updated)
		} else if !apierrors.IsConflict(err) {
			err = k.Remote.Fault(err, "updating", k.remote.Resource(), p.copy.GetNamespace())
		}
		return err
	})
}

// edit returns the copy with the host's change, and puts on the remote what that names.
func (k *Resources) edit(p *resourcePass, payload object) (object, error) {
	rules, admitter, last := k.adaptingRules(p.ctx), k.admitter(p.ctx, p.host), translate.LastPayload(p.host, p.copy)
	if translate.OnlySwitchesDiffer(k.Definition, last, payload) {
		// A suspend must not wait for the host's webhooks, for its quota, or for a Secret that has gone.
		edit, err := rules.ResourceEdit(k.Definition, p.host, last, payload, p.copy)
		return edit.Object, err
	}
	admitted, err := rules.Admit(k.Definition, payload, admitter)
	if err != nil {
		return nil, err
	}
	if last, err = rules.AdmitLast(k.Definition, last, payload, admitter); err != nil {
		return nil, err
	}
	edit, err := rules.ResourceEdit(k.Definition, p.host, last, admitted, p.copy)
	if err != nil {
		return nil, err
	}
	return edit.Object, p.need(edit.Needs)
}
