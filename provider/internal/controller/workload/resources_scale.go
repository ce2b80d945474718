package workload

import (
	"maps"

	"github.com/farnode/farnode/provider/internal/translate"
)

// followCopy brings what the host keeps for a custom resource in line with a copy that has every edit.
func (r *reconcile[T]) followCopy() result {
	host, isJob := any(r.host).(object)
	copied, _ := any(r.copy).(object)
	if !isJob || r.facts.copy.ended() {
		return done
	}
	if mayDiffer := copied.GetGeneration() > 1; !mayDiffer || !r.Rules().ResourceIsCurrent(host, copied) {
		return done
	}
	return worst(r.noteScale(host, copied), r.releaseReferences(copied))
}

// noteScale puts on record how far a copy is scaled down, so that the node's room and the host's quotas are freed of the rest.
func (r *reconcile[T]) noteScale(host, copied object) result {
	record := r.record
	record.Scaled = translate.ScaledDown(r.kind.definition, host, copied)
	if was := r.record.Scaled; was.Generation == record.Scaled.Generation && maps.Equal(was.Counts, record.Scaled.Counts) {
		return done
	}
	return r.writeRecord(r.ctx, record)
}
