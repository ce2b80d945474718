package workload

// outlastOutage gives the outage grace to a running pod that did not get it with its record,
// as when the host's default toleration was not known then.
func (r *reconcile[T]) outlastOutage(taken result) result {
	f := r.facts
	runs := f.recorded && !f.elsewhere && !f.host.ended() && !f.host.deleting && f.copy != nil && !f.copy.ended()
	if r.kind.evictable == nil || !taken.isDone() || !runs || r.record.Grace != 0 {
		return taken
	}
	if tolerations, _ := r.kind.evictable.OutageTolerations(r.host); tolerations == nil {
		return taken
	}
	record := r.signed(r.record)
	patchType, patch, err := r.patchFor(&record)
	if err != nil {
		return resultOf(err)
	}
	return r.patchRecord(r.ctx, record, patchType, patch)
}
