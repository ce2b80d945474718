package references

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
)

// Stale says why a copy that a workload holds does not follow its source, or returns nothing.
func (k *Controller) Stale(workload types.UID) (reasons []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range k.held[workload] {
		if e := k.entries[key]; e.stale != "" {
			reasons = append(reasons, "the copy of "+string(e.ref.Kind)+" "+e.ref.Name+" is not kept current: "+e.stale)
		}
	}
	return reasons
}

// noteOutcome wakes the holders of a copy whose update has begun to fail, so that they can tell their owners.
func (k *Controller) noteOutcome(e *entry, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	was := e.stale
	e.stale = ""
	if f := fault.As(err); f != nil {
		e.stale = f.Message
	}
	if was == "" && e.stale != "" {
		for _, wake := range e.holders {
			wake()
		}
	}
}
