package marks

import corev1 "k8s.io/api/core/v1"

// On a quota pod, which stands for a job in the host's ResourceQuotas.
const (
	// QuotaLabel holds the node that made it.
	QuotaLabel = Prefix + "quota"
	// ChargeAnnotation holds, as JSON, what it stands for.
	ChargeAnnotation = Prefix + "charge"
	// QuotaGate is a scheduling gate that is never lifted.
	QuotaGate = Prefix + "quota"
)

// QuotaPods is the field selector for quota pods. Unlike a label, nobody can take that off one.
// They never have a node, and saying so lets the API server use its only index of pods. Without that, it would look at
// every pod of the host for each list, and at every change of one for each node's watch.
const QuotaPods = "spec.nodeName=,spec.schedulerName=" + QuotaScheduler

// IsQuotaPod reports whether a host pod only stands for a job in the host's quotas.
func IsQuotaPod(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == QuotaScheduler }
