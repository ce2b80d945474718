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
func RemoveFinalizer(copied metav1.Object) []byte {
	at := slices.Index(copied.GetFinalizers(), Finalizer)
	if at < 0 {
		return nil
	}
	path := fmt.Sprintf("/metadata/finalizers/%d", at)
	patch, _ := json.Marshal([]patchOperation{ // Strings always encode.
		{Op: "test", Path: "/metadata/uid", Value: string(copied.GetUID())},
		{Op: "test", Path: path, Value: Finalizer},
		{Op: "remove", Path: path},
	})
	return patch
}
