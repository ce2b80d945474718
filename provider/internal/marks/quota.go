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
const QuotaPods = "spec.schedulerName=" + QuotaScheduler

// IsQuotaPod reports whether a host pod only stands for a job in the host's quotas.
func IsQuotaPod(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == QuotaScheduler }
