package marks

// LogPositions names the ConfigMap, in farnode's own namespace, that says how far each log of a node has been exported.
// It lacks InstallLabel, since join deletes what has that label and is not part of the installation.
func LogPositions(node string) string { return "log-positions." + Manager + "-" + node }
