package hostquota

import "fmt"

// The remote's operator starts a schedule's runs without asking. So a run is charged once its pods exist, and cannot be made to wait.

// noteOverrun sets exceeded if a run's charge has not fitted for a while. A shorter lack may be a quota that has yet to count afresh.
func (p *planner) noteOverrun(d *decision, free usage) {
	if !d.isScheduled {
		return
	}
	short := free.shortOf(p.needOf(d.owed))
	if d.overrun.set(short != none, p.now); d.overrun.value && p.hasLasted(d.overrun.since, settleTime) {
		d.exceeded = p.limits[short].quota.Name
	}
}

func (p *pass) warnOfOverrun(d *decision) {
	if d.exceeded != "" {
		p.options.Events.Warn(d.object, "HostQuotaExceeded", fmt.Sprintf("the ResourceQuota %q of its namespace on the host "+
			"has too little left for the pods of its runs; they go on, and are charged as soon as they fit", d.exceeded))
	}
}
