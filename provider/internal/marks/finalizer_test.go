package marks

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestRemovingTheFinalizerTestsTheUIDAndThePlace(t *testing.T) {
	copied := &metav1.ObjectMeta{UID: "c", Finalizers: []string{"other"}}
	if patch := RemoveFinalizer(copied); patch != nil {
		t.Errorf("a copy without the finalizer gets %s", patch)
	}
	copied.Finalizers = append(copied.Finalizers, Finalizer)
	const want = `[{"op":"test","path":"/metadata/uid","value":"c"},` +
		`{"op":"test","path":"/metadata/finalizers/1","value":"farnode.dev/result"},{"op":"remove","path":"/metadata/finalizers/1"}]`
	if got := string(RemoveFinalizer(copied)); got != want {
		t.Errorf("got %s", got)
	}
}
