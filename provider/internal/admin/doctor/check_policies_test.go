package doctor

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func shippedPolicy(t *testing.T, role string) (policy admissionv1.ValidatingAdmissionPolicy) {
	t.Helper()
	objects := install.Plan{Namespace: "farnode"}.Policies()
	at := slices.IndexFunc(objects, func(o install.Object) bool { return o.GetName() == "farnode-"+role+"-" })
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[at].Object, &policy); err != nil {
		t.Fatal(err)
	}
	return policy
}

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
		policies := append(slices.Repeat([]admissionv1.ValidatingAdmissionPolicy{fence}, c.count), shippedPolicy(t, "certificate"), shippedPolicy(t, "drain"), shippedPolicy(t, "shadows"))
		expect(t, want, judgePolicies(install.Plan{Namespace: "farnode"}, policies, byJoin)...)
	}
}

func TestThePolicyOfAnEarlierReleaseDoesNotGuardANewKind(t *testing.T) {
	plan := install.Plan{Namespace: "farnode"}
	old := []admissionv1.ValidatingAdmissionPolicy{
		shippedPolicy(t, "fence"), shippedPolicy(t, "record"), shippedPolicy(t, "certificate"), shippedPolicy(t, "drain"), shippedPolicy(t, "shadows"),
	}
	plan.Definitions = []*kinds.Definition{{Resource: kinds.Resource{Group: "example.com", Plural: "toys"}}}
	expect(t, "warn: *does not know toys.example.com", judgePolicies(plan, old, byJoin)...)

	var current admissionv1.ValidatingAdmissionPolicy
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(plan.Policies()[2].Object, &current); err != nil {
		t.Fatal(err)
	}
	expect(t, "", judgePolicies(plan, append(old, current), byJoin)...)
}

func TestInboundNeedsItsOwnPolicy(t *testing.T) {
	plan := install.Plan{Namespace: "farnode"}
	plan.Config.Network.Inbound = true
	var fence, endpoints admissionv1.ValidatingAdmissionPolicy
	for policy, applied := range map[*admissionv1.ValidatingAdmissionPolicy]install.Object{
		&fence: plan.Policies()[0], &endpoints: plan.InboundPolicies()[0],
	} {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, policy); err != nil {
			t.Fatal(err)
		}
	}
	for want, policies := range map[string][]admissionv1.ValidatingAdmissionPolicy{
		"":                                     append(slices.Repeat([]admissionv1.ValidatingAdmissionPolicy{endpoints}, manyPolicies), fence, shippedPolicy(t, "certificate"), shippedPolicy(t, "drain"), shippedPolicy(t, "shadows")),
		"warn: *own EndpointSlices is missing": {fence},
		"warn: *are missing":                   {endpoints},
		"warn: *for another node is missing":   {fence, endpoints},
		"warn: *kubectl drain":                 {fence, endpoints, shippedPolicy(t, "certificate")},
		"warn: *through their shadows":         {fence, endpoints, shippedPolicy(t, "certificate"), shippedPolicy(t, "drain")},
	} {
		expect(t, want, judgePolicies(plan, policies, byJoin)...)
	}
}
