package references

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/fault"
)

// Stale says why a copy that a workload holds does not follow its source, or returns nothing.
func (c *Controller) Stale(workload types.UID) (reasons []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.held[workload] {
		if e := c.entries[key]; e.stale != "" && e.isUsed() {
			reasons = append(reasons, "the copy of "+string(e.ref.Kind)+" "+e.ref.Name+" is not kept current: "+e.stale)
		}
	}
	return reasons
}

// noteResult wakes the holders of a copy whose update has begun to fail, so that they can tell their owners.
func (c *Controller) noteResult(e *entry, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := e.stale
	e.stale = ""
	if f := fault.As(err); f != nil {
		e.stale = f.Message
	}
	if was == "" && e.stale != "" {
		e.wakeHolders()
	}
}
