package fault

// Reason is the one word that says why a workload waits or has failed. Users see it in events and statuses.
//
// This file is the whole list. A test holds docs/reference/reasons.md to it, so a new reason needs a row there.
type Reason string

// The reasons for which a workload fails.
const (
	Refused       Reason = "Refused"
	RemoteRefused Reason = "RemoteRefused"
	Lost          Reason = "Lost"
	// SysctlForbidden and DeadlineExceeded are the kubelet's words.
	SysctlForbidden  Reason = "SysctlForbidden"
	DeadlineExceeded Reason = "DeadlineExceeded"
)

// The reasons for which a workload waits, and which the host shows on it.
const (
	RemoteUnreachable Reason = "RemoteUnreachable"
	RemoteForbidden   Reason = "RemoteForbidden"
	RemoteError       Reason = "RemoteError"
	QuotaFull         Reason = "QuotaFull"
	MissingCRD        Reason = "MissingCRD"
	MissingNamespace  Reason = "MissingNamespace"
	MissingReference  Reason = "MissingReference"
	NameTaken         Reason = "NameTaken"
	NoRoom            Reason = "NoRoom"
	NoMember          Reason = "NoMember"
	Unschedulable     Reason = "Unschedulable"
	HostQuotaFull     Reason = "HostQuotaFull"
	NoOperator        Reason = "NoOperator"
	NoScheduler       Reason = "NoScheduler"
	SchedulingGated   Reason = "SchedulingGated"
	SuspendedOnRemote Reason = "SuspendedOnRemote"
	NoRunYet          Reason = "NoRunYet"
	NodeUnschedulable Reason = "NodeUnschedulable"
	HostAdmission     Reason = "HostAdmission"
	HostOperator      Reason = "HostOperator"
	HostError         Reason = "HostError"
	OverlayFailed     Reason = "OverlayFailed"
	PluginFailed      Reason = "PluginFailed"
	RelayNotReady     Reason = "RelayNotReady"
	CopyStopping      Reason = "CopyStopping"
	NoNetworkPolicy   Reason = "NoNetworkPolicy"
	NoShadow          Reason = "NoShadow"
	NotForwarded      Reason = "NotForwarded"
	VolumeElsewhere   Reason = "VolumeElsewhere"
	VolumeLost        Reason = "VolumeLost"
	NoSuchNode        Reason = "NoSuchNode"
	PluginOff         Reason = "PluginOff"
	NodeDown          Reason = "NodeDown"
	NamespaceDeleted  Reason = "NamespaceDeleted"
)

// The reasons that only the debug log shows. These waits pass by themselves, or are not this node's to explain.
const (
	CacheBehind     Reason = "CacheBehind"
	NodeStarting    Reason = "NodeStarting"
	NotSelected     Reason = "NotSelected"
	AnothersTurn    Reason = "AnothersTurn"
	HandedBack      Reason = "HandedBack"
	CopyChanged     Reason = "CopyChanged"
	CopyStarting    Reason = "CopyStarting"
	StatusContested Reason = "StatusContested"
	RequestFailed   Reason = "RequestFailed"
)
