package marks

// These names do not start like a node's other objects, so no node's name can make them collide.

// HostAPISecret names the Secret, in farnode's own namespace, with the key of a node's proxy to the host's API.
// The installation makes it empty, and farnode fills it.
func HostAPISecret(node string) string { return "hostapi-" + Manager + "-" + node }

// LogClaim names the claim that join or the chart makes for a node's kept logs.
func LogClaim(node string) string { return "logs-" + Manager + "-" + node }
