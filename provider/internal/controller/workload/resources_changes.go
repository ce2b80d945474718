package workload

import (
	"context"

	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (k resourceKind) Send(ctx context.Context, rules translate.Rules, to copyWriter[object]) result {
	host, copied := to.Current()
	if rules.ResourceIsCurrent(host, copied) {
		return done
	}
	admitter := k.admitter(ctx, host, freshness{})
	sender := partSender{definition: k.definition, rules: rules, to: to, send: func(wanted object) result {
		return k.sendVersion(rules, to, wanted, admitter)
	}}
	all := sender.tryVersion(host)
	if !all.isHeld() {
		return all
	}
	_, last := sender.current()
	changes := merge.Changes(last.Object, translate.Payload(host).Object)
	// A part is sent on top of last. Without a seal the remote may have written that, and named any Secret in it.
	if len(changes) == 0 || last.Object["spec"] == nil || !translate.IsSealed(copied) {
		return to.Report(translate.Part{Field: "spec"}, all)
	}
	return sender.sendInParts(changes)
}

// sendVersion brings the copy in line with one version of the host object.
func (k resourceKind) sendVersion(rules translate.Rules, to copyWriter[object], wanted object, host *admitter) result {
	_, copied := to.Current()
	payload := translate.Payload(wanted)
	last, complete := rules.LastPayload(wanted, copied)
	// A suspend must not wait for the host's webhooks, for its quota, or for a Secret that has gone.
	onlySwitches := translate.OnlySwitchesDiffer(k.definition, last, payload) || translate.IsEviction(k.definition, last, payload)
	if !onlySwitches {
		var err error
		if last, payload, err = k.admitBoth(rules, last, payload, host); err != nil {
			return resultOf(err)
		}
	}
	edit, err := rules.ResourceEdit(k.definition, wanted, last, payload, copied)
	if err != nil {
		return resultOf(err)
	}
	if !onlySwitches {
		if prepared := k.prepareEdit(to, edit, copied); !prepared.isDone() {
			return prepared
		}
	}
	to.Note(edit.Notes)
	updated := to.Update(edit.Object)
	if updated.isDone() && !complete {
		to.WarnOfUncertainChange("the spec is too large for its copy to say all that was sent, " +
			"so what this edit removed from a long list or map may still be on the copy")
	}
	return updated
}

// prepareEdit makes sure that the remote keeps an edit's fields, and has its Secrets and ConfigMaps.
func (k resourceKind) prepareEdit(to copyWriter[object], edit translate.Copy[object], copied object) result {
	trials, err := translate.JobTrials(k.definition, edit.Object.Object, copied.Object)
	if err != nil {
		return resultOf(err)
	}
	if tried := to.TryFields(trials); !tried.isDone() {
		return tried
	}
	return to.AddReferences(edit.Needs)
}

func (resourceKind) AssumedSent(rules translate.Rules, host, copied object) (string, error) {
	return rules.AssumedResourceSent(host, copied)
}

// admitBoth gives the last payload and the next the same answers of the host, so that only the user's change differs.
func (k resourceKind) admitBoth(rules translate.Rules, last, next object, host *admitter) (admittedLast, admittedNext object, err error) {
	if admittedNext, err = rules.Admit(k.definition, next, host); err != nil {
		return nil, nil, err
	}
	admittedLast, err = rules.AdmitLast(k.definition, last, next, host)
	return admittedLast, admittedNext, err
}
