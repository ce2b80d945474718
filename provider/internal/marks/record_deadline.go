package marks

// Clock says since when a workload's deadline runs.
type Clock struct {
	// Since is in seconds since 1970, by the clock of the host's API server. It is 0 while the deadline does not run.
	Since int64 `json:"since,omitempty"`
	// Generation is the one of a job for which that is known. A pod's clock has none.
	Generation int64 `json:"generation,omitempty"`
}

// Overdue is the deadline for which a job's copy is being deleted. It is on record first, so that this does not read as a loss.
type Overdue struct {
	Seconds int64  `json:"seconds"`
	Reason  string `json:"reason"`
}

// afterHandBack keeps a job's clock, which runs wherever the job waits. A pod's runs only while a node has it.
func (c Clock) afterHandBack() Clock {
	if c.Generation == 0 {
		return Clock{}
	}
	return c
}
