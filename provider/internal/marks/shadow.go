package marks

import corev1 "k8s.io/api/core/v1"

// KeptAnnotation is on a shadow that stays for its log, although its pod has been deleted.
const KeptAnnotation = Prefix + "kept"

// IsKept reports whether a host pod is such a shadow. It has ended, and nothing will run for it again.
func IsKept(pod *corev1.Pod) bool { return IsShadow(pod) && pod.Annotations[KeptAnnotation] != "" }
