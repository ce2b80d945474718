package doctor

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func TestPoliciesMustCoverTheNamespaceAndBeFew(t *testing.T) {
	for want, c := range map[string]struct {
		namespace string
		count     int
	}{
		"":                            {"farnode", manyPolicies},
		"warn: *are missing":          {"other", 1},
		"warn: the host evaluates 11": {"farnode", manyPolicies + 1},
	} {
		var fence admissionv1.ValidatingAdmissionPolicy
		applied := install.Plan{Namespace: c.namespace}.Policies()[0]
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, &fence); err != nil {
			t.Fatal(err)
		}
		policies := slices.Repeat([]admissionv1.ValidatingAdmissionPolicy{fence}, c.count)
		expect(t, want, judgePolicies(install.Plan{Namespace: "farnode"}, policies, byJoin)...)
	}
}
