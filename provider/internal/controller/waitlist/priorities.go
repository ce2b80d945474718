package waitlist

import schedulingv1 "k8s.io/api/scheduling/v1"

// PriorityClasses returns the host's, as far as KnowsPriorities.
func (w *Waitlist) PriorityClasses() []*schedulingv1.PriorityClass { return w.classes.List() }
