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
	NoOperator        Reason = "NoOperator"
	NodeUnschedulable Reason = "NodeUnschedulable"
	HostAdmission     Reason = "HostAdmission"
	HostOperator      Reason = "HostOperator"
	HostError         Reason = "HostError"
	OverlayFailed     Reason = "OverlayFailed"
	PluginFailed      Reason = "PluginFailed"
	NotForwarded      Reason = "NotForwarded"
)

// The reasons for which a workload waits only while farnode catches up. They pass by themselves, so no event tells of them.
const (
	// CacheBehind says that a cache has yet to show what an API server has. The watch that brings it ends the wait.
	CacheBehind Reason = "CacheBehind"
	// NodeStarting says that the Node is not registered yet.
	NodeStarting Reason = "NodeStarting"
	// CopyChanged says that an object on the remote went away between two requests.
	CopyChanged Reason = "CopyChanged"
	// CopyStopping says that the copy has been deleted, and has yet to go.
	CopyStopping Reason = "CopyStopping"
)
