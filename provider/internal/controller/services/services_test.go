package services

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAnExternalNameIsCopiedUnlessItMustStayOnTheHost(t *testing.T) {
	external, stay := corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}, map[string]string{marks.NeverLeave: ""}
	for name, c := range map[string]struct {
		service corev1.Service
		want    bool
	}{
		"an ExternalName":      {corev1.Service{Spec: external}, true},
		"one with the label":   {corev1.Service{ObjectMeta: metav1.ObjectMeta{Labels: stay}, Spec: external}, false},
		"one that's annotated": {corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: stay}, Spec: external}, false},
		"one being deleted":    {corev1.Service{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}, Spec: external}, false},
		"a selector":           {corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}, true},
		"no selector":          {corev1.Service{}, false},
	} {
		if got := isCopyable(&c.service); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
