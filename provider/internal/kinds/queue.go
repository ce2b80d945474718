package kinds

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/marks"
)

// IsQueuedInParts reports whether an object names a queue in which Kueue holds its pods or runs, and not the object itself.
func (d *Definition) IsQueuedInParts(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(d.QueueLabels, func(labels Path) bool {
		queue, _, _ := unstructured.NestedString(object.Object, labels.Below(marks.KueueQueueLabel).Fields()...)
		return queue != ""
	})
}

// QueuedInPartsCEL is IsQueuedInParts for the host's admission, about the variable named object.
func (d *Definition) QueuedInPartsCEL(object string) string {
	tests := []string{"false"}
	for _, labels := range d.QueueLabels {
		tests = append(tests, labels.Below(marks.KueueQueueLabel).CEL(object, 0, `""`)+` != ""`)
	}
	return "(" + strings.Join(tests, " || ") + ")"
}

func (d *Definition) checkQueueLabels() error {
	for i, labels := range d.QueueLabels {
		if len(labels.Fields()) == 0 {
			return fmt.Errorf("queueLabels[%d] is %q; want a path without [] or *", i, labels)
		}
	}
	return nil
}
