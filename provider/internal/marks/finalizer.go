package marks

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value string `json:"value,omitempty"`
}

// RemoveFinalizer returns the JSON patch that takes Finalizer off this very copy, and no other finalizer.
// It is nil if the copy has none.
func RemoveFinalizer(copied metav1.Object) []byte { return WithoutFinalizer(copied, Finalizer) }

// WithoutFinalizer is RemoveFinalizer for any object and any finalizer.
func WithoutFinalizer(object metav1.Object, finalizer string) []byte {
	at := slices.Index(object.GetFinalizers(), finalizer)
	if at < 0 {
		return nil
	}
	path := fmt.Sprintf("/metadata/finalizers/%d", at)
	patch, _ := json.Marshal([]patchOperation{ // Strings always encode.
		{Op: "test", Path: "/metadata/uid", Value: string(object.GetUID())},
		{Op: "test", Path: path, Value: finalizer},
		{Op: "remove", Path: path},
	})
	return patch
}
