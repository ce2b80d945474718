package check

import "slices"

// wasAskedFor reports whether a write of farnode's deletes a worker pod whose shadow a user of that host had deleted as kubectl does.
// The same request for an earlier pod of the name does not count.
func wasAskedFor(w Write, worker *history, writes []Write) bool {
	if w.Verb != "delete" || worker.first().Labels[RoleLabel] != Worker {
		return false
	}
	return slices.ContainsFunc(writes, func(asked Write) bool {
		isPersons := asked.By.Party == User && asked.Cluster == w.By.Host && asked.LikeKubectl
		isInTime := asked.Time.After(worker.writes[0].Time) && asked.Time.Before(w.Time)
		return isPersons && isInTime && asked.Resource == w.Resource && asked.Name == w.Name
	})
}
