package marks

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ClaimManagerPrefix starts the field manager that repeats a claim. The host object's UID and the node's name follow.
// kubectl replace erases annotations, and keeps field managers.
const ClaimManagerPrefix = "farnode-claim/"

// claimedField never exists, so no later write takes it from its manager.
const claimedField = `{"f:metadata":{"f:annotations":{"f:` + Prefix + `claimed":{}}}}`

func claimManager(host metav1.Object, node string) string {
	return ClaimManagerPrefix + string(host.GetUID()) + "/" + node
}

// ClaimedBy returns the node that a host object's field managers say has claimed it, or "".
func ClaimedBy(host metav1.Object) string {
	for manager := range Managers(host) {
		if node, claimed := strings.CutPrefix(manager, claimManager(host, "")); claimed {
			return node
		}
	}
	return ""
}

type claimOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// ClaimPatch returns the JSON patch that stores the record of a claim, and repeats its claim as a field manager.
// It carries the resourceVersion that was read, so it is a compare-and-swap. Any tolerations replace a pod's.
func ClaimPatch(host metav1.Object, apiVersion string, record Record, tolerations ...corev1.Toleration) ([]byte, error) {
	annotations := map[string]string{}
	maps.Copy(annotations, host.GetAnnotations())
	annotations[RecordAnnotation] = record.String()
	entry := metav1.ManagedFieldsEntry{
		Manager: claimManager(host, record.Node), Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiVersion,
		Time: new(metav1.Now()), FieldsType: "FieldsV1",
	}
	if err := json.Unmarshal([]byte(claimedField), &entry.FieldsV1); err != nil {
		return nil, err
	}
	addManager := claimOperation{"add", "/metadata/managedFields", []metav1.ManagedFieldsEntry{entry}}
	for range Managers(host) {
		addManager = claimOperation{"add", "/metadata/managedFields/-", entry}
	}
	patch := []claimOperation{
		{"replace", "/metadata/resourceVersion", host.GetResourceVersion()},
		{"add", "/metadata/annotations", annotations},
		addManager,
	}
	if len(tolerations) > 0 {
		patch = append(patch, claimOperation{"replace", "/spec/tolerations", tolerations})
	}
	return json.Marshal(patch)
}

// ReleasePatch undoes ClaimPatch, and takes off the field manager that says whose status the object shows.
// host must have all its managed fields. The patch is a compare-and-swap too.
func ReleasePatch(host metav1.Object, released Record) ([]byte, error) {
	annotations := labels.Merge(host.GetAnnotations(), labels.Set{RecordAnnotation: released.String()})
	kept := slices.DeleteFunc(slices.Clone(host.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, ClaimManagerPrefix) || entry.Manager == MirrorManager(released.By.Node)
	})
	if len(kept) == 0 {
		// The API server ignores an empty list, and clears the fields for this one.
		kept = []metav1.ManagedFieldsEntry{{}}
	}
	return json.Marshal([]claimOperation{
		{"replace", "/metadata/resourceVersion", host.GetResourceVersion()},
		{"add", "/metadata/annotations", annotations},
		{"add", "/metadata/managedFields", kept},
	})
}

// OnlyClaims trims managed fields to what ClaimedBy and ClaimPatch need of them.
func OnlyClaims(entries []metav1.ManagedFieldsEntry) (kept []metav1.ManagedFieldsEntry) {
	for _, entry := range entries {
		if kept == nil || strings.HasPrefix(entry.Manager, ClaimManagerPrefix) {
			kept = append(kept, metav1.ManagedFieldsEntry{Manager: entry.Manager})
		}
	}
	return kept
}

// Holder returns the node that has claimed a host object, even if its record has been erased, or "".
func Holder(host metav1.Object) string { return cmp.Or(RecordOf(host).Node, ClaimedBy(host)) }

// IsAnothers reports whether a node other than this one holds a host object. That node runs a pod wherever it is bound.
func IsAnothers(host metav1.Object, node string) bool {
	holder := Holder(host)
	return holder != "" && holder != node
}
