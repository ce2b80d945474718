package fault

// ExceedsWholeQuota reports whether a cluster refused an object that its ResourceQuota would not take even if nothing else ran.
func ExceedsWholeQuota(err error) bool { return ExceedsQuota(err) && exceedsWholeQuota(err.Error()) }
