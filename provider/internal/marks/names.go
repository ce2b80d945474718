// Package marks holds every label, annotation and finalizer that farnode stores on live objects.
// Running jobs carry them across restarts and upgrades, so a name or a format may be added but never changed.
package marks

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Prefix starts every key that is farnode's. Such keys never travel from a user to the remote, or back.
const Prefix = "farnode.dev/"

// On the virtual node.
const (
	ClusterLabel = Prefix + "cluster"
	PoolLabel    = Prefix + "pool"
	TypeLabel    = "type"
	TypeValue    = "virtual-kubelet"

	ProviderTaint    = "virtual-kubelet.io/provider"
	ProviderValue    = "farnode"
	UnreachableTaint = Prefix + "remote-unreachable"

	RemoteReachable corev1.NodeConditionType = "RemoteReachable"
	// NetworkReady is there only while the config turns the network on.
	NetworkReady    corev1.NodeConditionType = "NetworkReady"
	KubeletAPIReady corev1.NodeConditionType = "KubeletAPIReady"
	// LogsKept is there only while it is false.
	LogsKept corev1.NodeConditionType = "LogsKept"
	// HostWatchesCurrent is there only while it is false.
	HostWatchesCurrent corev1.NodeConditionType = "HostWatchesCurrent"

	// RemoteAnnotation says which cluster holds the node's work.
	RemoteAnnotation = Prefix + "remote"
	// LabelsAnnotation and AllocatableAnnotation hold what the Node's own fields would mislead the host with.
	LabelsAnnotation      = Prefix + "labels"
	AllocatableAnnotation = Prefix + "allocatable"
	// MemberAnnotation holds what the other members of a pool plan with: the node's free room, labels and preference.
	MemberAnnotation = Prefix + "member"
	// CordonAnnotation is on the leader's Lease, for when the Node is deleted.
	CordonAnnotation = Prefix + "cordon"
	// CountedUntilAnnotation is on the leader's Lease. No usage after that time has been counted.
	CountedUntilAnnotation = Prefix + "counted-until"
)

// On the virtual node's Lease.
const (
	RoundTripAnnotation         = Prefix + "round-trip"
	CertificateExpiryAnnotation = Prefix + "certificate-expiry"
	FullQuotasAnnotation        = Prefix + "full-quotas"
)

// On what farnode join, the chart and the kustomize base install.
const (
	InstallLabel = Prefix + "node"
	// SharerPrefix and a node's name make a label on each admission policy that the node shares with others.
	SharerPrefix = "used-by." + Prefix
	// CommonLabel is on the admission policies that belong to no one node. It holds the namespace whose farnodes they bind, if any.
	CommonLabel = Prefix + "common"
	// CommonFinalizer keeps those in force until leave removes them with the last node.
	CommonFinalizer = Prefix + "until-last-leave"
	// CreatedAnnotation says that join made a namespace or CRD, which several nodes may then share.
	CreatedAnnotation = Prefix + "created-by-join"
	// JoinAnnotation holds, as JSON on the Deployment, what join's next run should keep.
	JoinAnnotation = Prefix + "join"
	// ChecksumAnnotation replaces farnode's pods when a setting changes that needs a restart.
	ChecksumAnnotation = Prefix + "config-checksum"
)

// On host objects.
const (
	RecordAnnotation = Prefix + "record"
	PodIPAnnotation  = Prefix + "pod-ip"
	// RemoteNodeAnnotation names the remote's node that a pod's copy, or a shadow's pod, is on.
	RemoteNodeAnnotation = Prefix + "remote-node"
	// OutageGraceAnnotation holds the seconds to which the webhook raised a pod's toleration for an unreachable node.
	OutageGraceAnnotation = Prefix + "outage-grace"
	// StartedOnHostAnnotation holds the UID of a job for which the host's operator has made pods that its status did not show.
	StartedOnHostAnnotation = Prefix + "started-on-host"
	// AnsweredAnnotation says which edits of a job that has ended have been dealt with.
	AnsweredAnnotation = Prefix + "answered"
	// ChangesCondition is false on a host pod while a change of it has not reached the remote.
	ChangesCondition = Prefix + "ChangesArrived"
	// NeverLeave, as a label or an annotation, keeps a Secret or ConfigMap on the host.
	NeverLeave = Prefix + "never-leave"
	// AnyUserAnnotation, if "true", has a pod that names no user run as one that the remote accepts, and never as root.
	AnyUserAnnotation = Prefix + "any-user"

	// ShadowScheduler marks a shadow. It is in the spec, where nobody can change it.
	ShadowScheduler = "shadow.farnode.dev"
	// QuotaScheduler marks a pod that only stands for a job in the host's quotas. It is never bound, and any farnode may delete it.
	QuotaScheduler      = "quota.farnode.dev"
	ShadowLabel         = Prefix + "shadow"
	RemoteUIDAnnotation = Prefix + "remote-uid"
	ResourcesAnnotation = Prefix + "resources"
	// RemoteNamespaceAnnotation says where a shadow's pod is.
	RemoteNamespaceAnnotation = Prefix + "remote-namespace"
)

// On copies.
const (
	OwnerLabel         = Prefix + "owner"
	KindLabel          = Prefix + "kind"
	HostNamespaceLabel = Prefix + "host-namespace"

	HostClusterAnnotation     = Prefix + "host-cluster"
	NodeAnnotation            = Prefix + "node"
	HostNamespaceAnnotation   = Prefix + "host-namespace"
	HostNameAnnotation        = Prefix + "host-name"
	HostUIDAnnotation         = Prefix + "host-uid"
	HostLabelsAnnotation      = Prefix + "host-labels"
	HostAnnotationsAnnotation = Prefix + "host-annotations"
	// HostEntryPrefix starts an annotation that holds one label or annotation of the host, for the downward API.
	HostEntryPrefix = Prefix + "host-entry-"
	// SentAnnotation holds what the host last sent, encrypted, so that an update carries only the host's changes.
	SentAnnotation = Prefix + "sent"

	// RepeatedAnnotation says that the create of a custom resource was sent more than once.
	RepeatedAnnotation = Prefix + "repeated"
	// BoundLateAnnotation says that a pod was copied before it had a node on the host, when any deletion removes it at once.
	BoundLateAnnotation = Prefix + "bound-late"

	// Gate is the scheduling gate that keeps a pod's copy from running until the host pod has recorded it.
	Gate = Prefix + "unrecorded"
	// Finalizer keeps a copy until the host has its result.
	Finalizer = Prefix + "result"
)

// Manager is the field manager of farnode's writes.
const Manager = "farnode"

// OldFenceMessage is what the admission policy of an earlier release says to a write on a pod that has no node.
const OldFenceMessage = "farnode may change only the pods of its own node"

// OldFenceCreateMessage is what that policy says to a quota pod.
const OldFenceCreateMessage = "farnode may create pods only on its own node"

// LeaderLease names the Lease by which a node's replicas elect a leader.
func LeaderLease(node string) string { return Manager + "-" + node }

// WebhookConfiguration names a node's MutatingWebhookConfiguration.
func WebhookConfiguration(node string) string { return "farnode-" + node }

// MirrorManager is the field manager of a status that came from a node's remote.
func MirrorManager(node string) string { return Manager + "/" + node }

// Ours reports whether a label, annotation or taint key is farnode's.
func Ours(key string) bool { return strings.HasPrefix(key, Prefix) }

// IsNodeLabel reports whether farnode decides this label of the virtual node.
func IsNodeLabel(key string) bool {
	return Ours(key) || key == TypeLabel || key == corev1.LabelHostname
}

// IsShadow reports whether a host pod only shows a pod of the remote.
func IsShadow(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == ShadowScheduler }

// Digest returns length hex digits that depend on all of parts.
func Digest(length int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:length]
}

// NodeTaint returns the taint that keeps the host's own pods off a virtual node.
func NodeTaint() corev1.Taint {
	return corev1.Taint{Key: ProviderTaint, Value: ProviderValue, Effect: corev1.TaintEffectNoSchedule}
}
