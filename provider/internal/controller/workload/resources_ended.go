package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

// One host object never starts twice, so the copy of a job that has ended gets only the edits that its definition lists as safe.
// Every other edit is answered with an event, once.

const runAgain = "to run the job again, delete it and create it again"

// answer is the last state of an ended job that has been dealt with, as marks.AnsweredAnnotation has it.
type answer struct {
	generation int64
	// refused is a digest of the changes that its copy did not get, if it had one.
	refused string
}

// answerOf takes a job without the annotation for one that nobody had edited when it ended, which spares most jobs the write.
func answerOf(host metav1.Object) answer {
	text, isOwn := strings.CutPrefix(host.GetAnnotations()[marks.AnsweredAnnotation], string(host.GetUID())+"/")
	number, refused, _ := strings.Cut(text, "/")
	generation, err := strconv.ParseInt(number, 10, 64)
	if !isOwn || err != nil {
		return answer{generation: 1}
	}
	return answer{generation, refused}
}

func hasUnansweredEdit(host metav1.Object) bool {
	return host.GetGeneration() > answerOf(host).generation
}

// followEnded is the step for a job that has ended, whether or not it has a copy.
func (r *reconcile[T]) followEnded() result {
	if !r.hasCopy() && !hasUnansweredEdit(r.host) && !r.record.Lingers {
		return done
	}
	if r.record.HasCopy() && !r.hasCopy() {
		// Only a cache that is filled can tell that the copy has gone. One that fills has every job looked at.
		if watched := unlessCRDWent(r.facts, r.watchState(r.copyNamespace())); !watched.isDone() {
			return waitFor(watched.reason)
		}
	}
	return worst(r.followLateEdits(), r.followRemains())
}

func (r *reconcile[T]) followLateEdits() result {
	if !r.hasCopy() || r.facts.copy.deleting {
		return r.answerWithoutCopy()
	}
	r.keepSent(sentOn(r.copy))
	rules, host, copied := r.Rules(), any(r.host).(object), any(r.copy).(object)
	if !rules.SaysWhatWasSent(host, copied) {
		return r.answerWithoutCopy()
	}
	var sent, refused []merge.Change
	if !rules.ResourceIsCurrent(host, copied) {
		last, _ := rules.LastPayload(host, copied)
		sent, refused = translate.ChangesAfterEnd(r.kind.definition, host, last)
	}
	return worst(r.answerChanges(refused), r.settleChanges(r.sendLate(sent)))
}

// sendLate needs neither the host's admission nor any Secret, as none of its changes makes a pod.
func (r *reconcile[T]) sendLate(changes []merge.Change) result {
	if len(changes) == 0 {
		return done
	}
	_ = r.readAliases() // They only keep the translation from waiting for the network.
	d, rules, to := r.kind.definition, r.adaptingRules(), any(r).(copyWriter[object])
	sender := partSender{definition: d, rules: rules, to: to, send: func(wanted object) result {
		_, copied := to.Current()
		last, _ := rules.LastPayload(wanted, copied)
		edit, err := rules.ResourceEdit(d, wanted, last, translate.Payload(wanted), copied)
		if err != nil {
			return resultOf(err)
		}
		return r.replaceCopy(any(translate.WithinAfterEnd(d, copied, edit.Object)).(T))
	}}
	return sender.sendInParts(changes)
}

func (r *reconcile[T]) answerChanges(refused []merge.Change) result {
	now := answer{generation: r.host.GetGeneration()}
	if len(refused) > 0 {
		var ids []string
		for _, change := range refused {
			ids = append(ids, change.ID())
		}
		now.refused = marks.Digest(16, ids...)
	}
	if now.refused != "" && now.refused != answerOf(r.host).refused {
		because := cmp.Or(r.kind.definition.AfterEnd.Because, "its operator might start it a second time")
		r.Events.Warn(r.host, translate.ChangeRefused, fmt.Sprintf("the job has ended, so the edit of %s (generation %d) does not reach remote %q: %s; %s",
			placesOf(refused), now.generation, r.Remote.Name, because, runAgain))
	}
	return r.writeAnswer(now)
}

// answerWithoutCopy goes by the generation, since nothing says what the spec was before.
func (r *reconcile[T]) answerWithoutCopy() result {
	now := answer{generation: r.host.GetGeneration()}
	if now.generation <= answerOf(r.host).generation {
		return done
	}
	if ours, judged := r.answersForEnd(); !ours {
		return judged
	}
	r.Events.Warn(r.host, translate.ChangeRefused, fmt.Sprintf(
		"the job has ended, so the edit (generation %d) reaches no remote, and starts nothing; %s", now.generation, runAgain))
	return r.writeAnswer(now)
}

// noteEditsBeforeEnd is called as a job's end is written. If it fails, the job's last edit is taken for a late one, which costs an event.
func (r *reconcile[T]) noteEditsBeforeEnd(outcome kinds.Outcome) {
	if r.facts.hasOperator && outcome != kinds.Unfinished && !r.facts.host.ended() {
		_ = r.writeAnswer(answer{generation: r.host.GetGeneration()})
	}
}

func (r *reconcile[T]) writeAnswer(now answer) result {
	if now == answerOf(r.host) {
		return done
	}
	var patch struct {
		Metadata struct {
			UID         types.UID         `json:"uid"`
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID = r.host.GetUID()
	patch.Metadata.Annotations = map[string]string{marks.AnsweredAnnotation: fmt.Sprintf("%s/%d/%s", r.host.GetUID(), now.generation, now.refused)}
	data, err := json.Marshal(patch)
	if err != nil {
		return resultOf(err)
	}
	host, err := r.hostAPI.Patch(r.ctx, r.host, types.MergePatchType, data)
	if err != nil {
		return hostResult("annotate it on", err)
	}
	// The answer may hold a newer edit, which the rest of this reconcile has not judged.
	r.hosts.Observe(host)
	return done
}
