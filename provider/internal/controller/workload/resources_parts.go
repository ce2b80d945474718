package workload

import (
	"encoding/json"
	"slices"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

// partSender gets as many of a job's changes to its copy as can go.
//
// It splits them no further than it must, since half an edit may be a spec that nobody wanted. So each edit goes or is held
// by itself, as it would locally. Of one that is held, only the labels, the annotations and some switches go ahead.
type partSender struct {
	definition *kinds.Definition
	rules      translate.Rules
	to         copyWriter[object]
	// send brings the copy in line with one version of the host object.
	send func(wanted object) result
	// waiting is the first change of the spec that waits. Nothing that alters the run passes that, or the job would run without it.
	waiting result
}

// sendInParts is for changes that were held when they were tried all at once.
func (s *partSender) sendInParts(changes []merge.Change) result {
	var results []result
	for _, edit := range s.to.ByEdit(changes) {
		results = append(results, s.sendEdit(edit))
	}
	return worst(results...)
}

func (s *partSender) sendEdit(edit []merge.Change) result {
	if all := s.try(edit); !all.isHeld() {
		s.noteWait(all)
		return all
	}
	host, last := s.current()
	parts := translate.PartsOf(s.definition, host, last, edit)
	return worst(s.sendSpec(parts), s.sendMetadata(parts.Metadata))
}

func (s *partSender) sendSpec(parts translate.ChangeParts) result {
	all := s.try(parts.Spec)
	if s.noteWait(all); !all.isHeld() {
		return all
	}
	ahead := all
	if all.isRefusal() {
		ahead = s.try(parts.Switches)
	}
	if ahead.isHeld() {
		if suspended := s.try(parts.Suspend); !suspended.isDone() {
			ahead = suspended
		}
	}
	if ahead.isRefusal() {
		ahead = done
	}
	return worst(s.report(parts.Spec, all), ahead)
}

func (s *partSender) noteWait(answer result) {
	if s.waiting.isDone() && !answer.isRefusal() {
		s.waiting = answer
	}
}

func (s *partSender) sendMetadata(changes []merge.Change) result {
	if all := s.try(changes); !all.isRefusal() {
		return all
	}
	var results []result
	for alone := range slices.Chunk(changes, 1) {
		results = append(results, s.report(alone, s.try(alone)))
	}
	return worst(results...)
}

// current returns the host object, and the Payload that its copy has by now.
func (s *partSender) current() (host, last object) {
	host, copied := s.to.Current()
	last, _ = s.rules.LastPayload(host, copied)
	return host, last
}

// unsent returns those of some changes that the copy still lacks.
func (s *partSender) unsent(changes []merge.Change) []merge.Change {
	host, last := s.current()
	return slices.DeleteFunc(merge.Changes(last.Object, translate.Payload(host).Object), func(c merge.Change) bool {
		return !slices.ContainsFunc(changes, func(wanted merge.Change) bool { return slices.Equal(wanted.Path, c.Path) })
	})
}

func (s *partSender) try(changes []merge.Change) result {
	if changes = s.unsent(changes); len(changes) == 0 {
		return done
	}
	host, last := s.current()
	wanted := translate.WithChanges(host, last, changes)
	if !s.waiting.isDone() && translate.AltersRun(s.definition, last, translate.Payload(wanted)) {
		return s.waiting
	}
	if outgrowsHost(s.definition, host, last, wanted) {
		return resultOf(fault.Refuse("without an earlier edit that is held, the copy would take more than this spec asks for; mend that edit first"))
	}
	return s.tryVersion(wanted)
}

// outgrowsHost reports whether a part would give a copy more than its host object asks for, which is all that quotas and room count.
func outgrowsHost(d *kinds.Definition, host, last, wanted object) bool {
	getsPods := !translate.IsSuspended(wanted) && (translate.IsSuspended(last) || grows(d, last, wanted))
	return getsPods && grows(d, host, wanted)
}

// tryVersion goes by both versions, since the remote may take a change once another has arrived, such as a suspend.
func (s *partSender) tryVersion(wanted object) result {
	_, last := s.current()
	change, err := json.Marshal([]object{last, translate.Payload(wanted)})
	if err != nil {
		return resultOf(err)
	}
	return s.to.Try(string(change), func() result { return s.send(wanted) })
}

func (s *partSender) report(changes []merge.Change, answer result) result {
	if changes = s.unsent(changes); len(changes) == 0 {
		return done
	}
	return s.to.Report(translate.Part{Field: placesOf(changes)}, answer)
}

func placesOf(changes []merge.Change) string {
	var places []string
	for _, change := range changes {
		places = append(places, change.Where())
	}
	return firstFields(places)
}
