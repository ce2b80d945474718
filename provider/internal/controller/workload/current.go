package workload

// SeesRemote reports whether the watches of the copies are current.
func (p *Pods) SeesRemote() bool { return p.controller.copies.IsCurrent() }

// SeesCopiesIn is SeesRemote for one remote namespace.
func (p *Pods) SeesCopiesIn(namespace string) bool {
	return p.controller.copies.State(namespace).Synced()
}

// SeesRemote reports whether the watches of the copies are current.
func (r *Resources) SeesRemote() bool { return r.controller.copies.IsCurrent() }
