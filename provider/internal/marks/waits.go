package marks

import corev1 "k8s.io/api/core/v1"

// On the virtual node. The two conditions are there only while they are false.
const (
	// ServesAnnotation says what the node takes and from whom, so that any node can tell why none takes a workload.
	ServesAnnotation = Prefix + "serves"
	// DeletedNamespacesAnnotation lists the remote's namespaces that were seen being deleted. A later term may not be allowed to look.
	DeletedNamespacesAnnotation = Prefix + "deleted-namespaces"

	KindsWatched         corev1.NodeConditionType = "KindsWatched"
	RemoteNamespaceReady corev1.NodeConditionType = "RemoteNamespaceReady"
)
