package marks

// The names of Kueue's that farnode reads or writes.
const (
	// KueuePrefix starts its labels, annotations and scheduling gates.
	KueuePrefix = "kueue.x-k8s.io/"
	// KueueManager is the field manager of its writes.
	KueueManager = "kueue"
	// KueueQueueLabel names the LocalQueue of a workload.
	KueueQueueLabel = KueuePrefix + "queue-name"
	// KueueParentAnnotation tells it that another controller lifts a pod's gates, so that it makes no Workload for the pod.
	KueueParentAnnotation = KueuePrefix + "pod-suspending-parent"
	// KueueTopologyGate holds a pod until Kueue has chosen its nodes. Its other gates wait for quota.
	KueueTopologyGate = KueuePrefix + "topology"
	// KueueFinalizer is what its webhook may add to a pod.
	KueueFinalizer = KueuePrefix + "managed"
)
