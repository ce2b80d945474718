package config

// Volumes says how the host's PersistentVolumeClaims follow their workloads to the remote.
type Volumes struct {
	// Provision gives each claim that a workload uses, and that mappings.claims does not match, a twin on the remote.
	Provision bool `json:"provision,omitempty"`
}
