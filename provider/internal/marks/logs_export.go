package marks

import corev1 "k8s.io/api/core/v1"

// LogExportReady is a condition of the virtual node, and is there only while the config exports logs.
const LogExportReady corev1.NodeConditionType = "LogExportReady"

// LogPositions names the ConfigMap, in farnode's own namespace, that says how far each log of a node has been exported.
// It lacks InstallLabel, since join deletes what has that label and is not part of the installation.
func LogPositions(node string) string { return "log-positions." + Manager + "-" + node }
