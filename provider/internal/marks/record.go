package marks

import (
	"cmp"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
)

// Record is what a host object remembers of its forwarding, as JSON in RecordAnnotation.
// UID and Node must stay its first fields, since the fence reads a claim from the start of that text.
type Record struct {
	// UID is the host object's own, so that an object made from another's YAML inherits nothing.
	UID types.UID `json:"uid"`
	// Node has claimed the object. It stays so unless that node proves that nothing runs, and hands the object back.
	Node string `json:"node,omitempty"`
	// By is set in its place while the object has no claim.
	By Writer `json:"by,omitzero"`
	// Epoch counts the hand-backs, so that no record from before one is taken for current.
	Epoch int `json:"epoch,omitempty"`
	// Selected says that a job was claimed for its selectors, and not by a route.
	Selected bool `json:"selected,omitempty"`
	// Suspended says that the job has been so, or Refused, since its claim, and has no copy yet.
	Suspended bool `json:"suspended,omitempty"`
	// Refused says that a long-lived object waits for the remote to accept its copy, and takes no quota meanwhile.
	Refused bool `json:"refused,omitempty"`
	// Namespace is where on the remote the claim sends the copy, until Copy says where it is.
	Namespace string `json:"namespace,omitempty"`
	// Intent says that a copy may have been created which no gate holds, and Attempt from when on.
	Intent  bool    `json:"intent,omitempty"`
	Attempt Attempt `json:"attempt,omitzero"`
	// Unanswered says that an earlier create got no answer, and so may yet arrive.
	Unanswered bool `json:"unanswered,omitempty"`
	// Copy is the only copy that may ever run.
	Copy Copy `json:"copy,omitzero"`
	// References are the Secrets and ConfigMaps to keep on the remote until the workload ends, and while it Lingers.
	References []Reference `json:"references,omitempty"`
	// Lingers says that a job's pods, or what would make them again, may have outlived its end.
	Lingers bool `json:"lingers,omitempty"`
	// Scaled says where Copy asks for fewer pods than the object does.
	Scaled Scaled `json:"scaled,omitzero"`
	// Lost says that Copy has gone, for a kind whose status cannot say so.
	Lost bool `json:"lost,omitempty"`
	// Grace is what the pod's unreachable toleration was raised to, in seconds.
	Grace int64 `json:"grace,omitempty"`
	// Clock says since when the deadline runs. Spent is for how many seconds a pod's ran before Copy.
	Clock   Clock   `json:"clock,omitzero"`
	Spent   int64   `json:"spent,omitempty"`
	Overdue Overdue `json:"overdue,omitzero"`
	// HandBack says that Copy is being deleted so that the claim can be given up. Returned are the copies that were.
	HandBack HandBack    `json:"handBack,omitzero"`
	Returned []types.UID `json:"returned,omitempty"`
	// Declines are by the name of a pool's member.
	Declines map[string]Decline `json:"declines,omitempty"`
}

// Attempt is the moment before a create was sent, from which the remote's history shows what became of it.
type Attempt struct {
	// Version is a resourceVersion of the remote, and Time is by the remote's clock.
	Version string      `json:"version"`
	Time    metav1.Time `json:"time"`
}

// Scaled holds numbers of pods by the place of their template. They are for one generation of the host object.
type Scaled struct {
	Generation int64            `json:"generation"`
	Counts     map[string]int64 `json:"counts"`
}

// Copy names an object on the remote.
type Copy struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// ReferenceKind is Secret or ConfigMap.
type ReferenceKind string

// The kinds of object that are copied for a workload.
const (
	Secret    ReferenceKind = "Secret"
	ConfigMap ReferenceKind = "ConfigMap"
)

// Reference is the part of a Secret or ConfigMap that a workload uses.
type Reference struct {
	Kind ReferenceKind `json:"kind"`
	Name string        `json:"name"`
	// Keys are sorted. None means all.
	Keys []string `json:"keys,omitempty"`
}

func (r Reference) equal(other Reference) bool {
	return r.Kind == other.Kind && r.Name == other.Name && slices.Equal(r.Keys, other.Keys)
}

// RecordOf returns the record of a host object. It is the zero Record if the object has none of its own.
func RecordOf(host metav1.Object) Record {
	if record := ParseRecord(host.GetAnnotations()[RecordAnnotation]); record.UID == host.GetUID() {
		return record
	}
	return Record{}
}

// parsedRecords holds the last few by their text, since a dozen controllers read the record at each change of an object.
var parsedRecords = lru.New(256)

// ParseRecord undoes String. It returns the zero Record for anything else. The lists and maps in it are shared, and must not be changed.
func ParseRecord(text string) Record {
	if text == "" {
		return Record{}
	}
	if parsed, found := parsedRecords.Get(text); found {
		return *parsed.(*Record)
	}
	var record Record
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		return Record{}
	}
	parsedRecords.Add(text, &record)
	return record
}

// HasCopy reports whether a copy was recorded.
func (r Record) HasCopy() bool { return r.Copy.UID != "" }

// Admits reports whether the copy with a UID is the recorded one, or could become that.
func (r Record) Admits(copied types.UID) bool {
	if r.HasCopy() {
		return r.Copy.UID == copied
	}
	return !slices.Contains(r.Returned, copied)
}

// MayRun reports whether the record allows for a copy that is free to run.
func (r Record) MayRun() bool { return r.HasCopy() || r.Intent }

// NeedsRoom reports whether a claimed job has yet to be given any, since it needed none while it was suspended or refused.
func (r Record) NeedsRoom() bool { return r.Suspended && !r.MayRun() }

// IsRefused reports whether a claimed object's copy has been refused, and surely not been made since.
func (r Record) IsRefused() bool { return r.Refused && !r.MayRun() }

// RemoteNamespace returns where the record says that the work is, or "". A user may have written that,
// so translate.Rules.NamespaceOf is what decides where anything goes.
func (r Record) RemoteNamespace() string { return cmp.Or(r.Copy.Namespace, r.Namespace) }

// With returns the record with refs added. None is taken out: running pods may still use it.
func (r Record) With(refs ...Reference) Record {
	r.References = slices.Clone(r.References)
	for _, ref := range refs {
		if !slices.ContainsFunc(r.References, ref.equal) {
			r.References = append(r.References, ref)
		}
	}
	return r
}

// String returns the value for RecordAnnotation.
func (r Record) String() string {
	data, _ := json.Marshal(r) // Strings, numbers and booleans always encode.
	return string(data)
}
