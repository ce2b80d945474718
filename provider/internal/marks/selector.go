package marks

// SelectorLabel returns the key of the label by which a Service's copy selects pods, in place of one that names a job.
func SelectorLabel(key string) string { return Prefix + "selector-" + Digest(16, key) }
