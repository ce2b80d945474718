package workload

import (
	"context"
	"encoding/json"
	"time"

	"github.com/farnode/farnode/provider/internal/translate"
)

func (k resourceKind) Send(ctx context.Context, rules translate.Rules, to copyWriter[object]) result {
	host, copied := to.Current()
	if rules.ResourceIsCurrent(host, copied) {
		return done
	}
	payload := translate.Payload(host)
	change, err := json.Marshal(payload)
	if err != nil {
		return resultOf(err)
	}
	return to.Once(string(change), func() result {
		last, complete := rules.LastPayload(host, copied)
		// A suspend must not wait for the host's webhooks, for its quota, or for a Secret that has gone.
		onlySwitches := translate.OnlySwitchesDiffer(k.definition, last, payload) || translate.IsEviction(k.definition, last, payload)
		if !onlySwitches {
			if last, payload, err = k.admitBoth(rules, last, payload, k.admitter(ctx, host, time.Time{})); err != nil {
				return resultOf(err)
			}
		}
		edit, err := rules.ResourceEdit(k.definition, host, last, payload, copied)
		if err != nil {
			return resultOf(err)
		}
		if !onlySwitches {
			trials, err := translate.JobTrials(k.definition, edit.Object.Object, copied.Object)
			if err != nil {
				return resultOf(err)
			}
			if tried := to.TryFields(trials); !tried.isDone() {
				return tried
			}
			if prepared := to.AddReferences(edit.Needs); !prepared.isDone() {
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
	})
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
