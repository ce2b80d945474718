package kinds

// never is the condition of an outcome that a kind does not have.
const never = "false"

// IsLongLived reports whether the kind's objects run until they are deleted, as a cluster, a service or a schedule does.
func (d *Definition) IsLongLived() bool { return d.Succeeded == never }

// RecordsLoss reports whether no status of the kind reads as failed, so that only an object's record can say that its copy is lost.
func (d *Definition) RecordsLoss() bool { return d.Failed == never }

// defaultOutcomes makes a kind long-lived if it names neither outcome. One alone is more likely an oversight.
func (d *Definition) defaultOutcomes() {
	if d.Succeeded == "" && d.Failed == "" {
		d.Succeeded, d.Failed = never, never
	}
	if d.RecordsLoss() && d.Statuses.Failed == nil {
		d.Statuses.Failed = d.Statuses.Waiting
	}
}
