package marks

import (
	"iter"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WritersOf yields the field managers that own a field of this name, at any depth, through a subresource or through none.
// What a webhook writes counts as the work of whoever made the request.
func WritersOf(object metav1.Object, subresource, field string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, entry := range object.GetManagedFields() {
			owns := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+field+`"`)
			if owns && entry.Subresource == subresource && !yield(entry.Manager) {
				return
			}
		}
	}
}
