package workload

// A job that is refused after its claim fails, and so frees its room and its quota. A long-lived object waits instead.
// It gives both up, is only tried in dry runs, and asks for them again like a new one once those pass.

// noteRefusal puts on record that one of those trials has refused a long-lived object.
func (r *reconcile[T]) noteRefusal(tried result) result {
	if !r.facts.host.longLived || !tried.isRefusal() || r.hasCopy() {
		return tried
	}
	record := r.record
	record.Refused, record.Suspended = true, true
	if written := r.writeRecord(r.ctx, record); !written.isDone() {
		return written
	}
	return tried
}

// liftRefusal ends this reconcile. The watch reports its write, and the next takes all the steps.
func (r *reconcile[T]) liftRefusal() result {
	record := r.record
	record.Refused = false
	return r.writeRecord(r.ctx, record)
}
