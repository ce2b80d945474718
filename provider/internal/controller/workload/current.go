package workload

// SeesRemote reports whether the watches of the copies are current.
func (p *Pods) SeesRemote() bool { return p.controller.copies.IsCurrent() }

// SeesRemote reports whether the watches of the copies are current.
func (r *Resources) SeesRemote() bool { return r.controller.copies.IsCurrent() }
