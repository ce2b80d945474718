package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func shippedPolicy(t *testing.T, role string) (policy admissionv1.ValidatingAdmissionPolicy) {
	t.Helper()
	objects := install.Plan{Namespace: "farnode"}.Policies()
	at := slices.IndexFunc(objects, func(o install.Object) bool { return strings.HasPrefix(o.GetName(), "farnode-common-"+role+"-") })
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
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(plan.KindPolicies()[0].Object, &current); err != nil {
		t.Fatal(err)
	}
	expect(t, "", judgePolicies(plan, append(old, current), byJoin)...)
}

func TestOnlyAnEarlierPolicyWhoseSuccessorIsThereIsToBeDeleted(t *testing.T) {
	now := time.Now()
	var current []admissionv1.ValidatingAdmissionPolicy
	for _, role := range []string{"fence", "record", "certificate", "drain", "shadows"} {
		policy := shippedPolicy(t, role)
		policy.CreationTimestamp = metav1.NewTime(now)
		current = append(current, policy)
	}
	for _, c := range []struct {
		name string
		age  time.Duration
		want string
	}{
		{"farnode-common-fence-farnode-0123456789", time.Hour, "warn: *beside this one's: farnode-common-fence-farnode-0123456789"},
		{"farnode-common-fence-farnode-0123456789", -time.Hour, ""},
		{"farnode-common-fence-farnode-2-0123456789", time.Hour, ""},
		{"farnode-common-endpoints-farnode-0123456789", time.Hour, ""},
	} {
		other := shippedPolicy(t, "fence")
		other.Name, other.CreationTimestamp = c.name, metav1.NewTime(now.Add(-c.age))
		expect(t, c.want, judgePolicies(install.Plan{Namespace: "farnode"}, append(slices.Clone(current), other), byJoin)...)
	}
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
