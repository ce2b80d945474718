package services

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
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

func TestAWorkloadFindsACopyOfTheServicesThatItUsesOrCouldMistake(t *testing.T) {
	web := &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}
	for name, c := range map[string]struct {
		source                *corev1.Service
		heldBy                holder
		selected, named, want bool
	}{
		"it selects the pod":                  {web, nobody, true, false, true},
		"the pod names it":                    {web, nobody, false, true, true},
		"the pod has nothing to do with it":   {web, nobody, false, false, false},
		"another tenant has its name":         {web, anotherTenant, false, false, true},
		"the remote's own stands for it":      {web, remotesOwner, false, true, false},
		"the remote's own would hide its pod": {web, remotesOwner, true, false, true},
		"it has no selector":                  {&corev1.Service{}, anotherTenant, false, true, false},
	} {
		if got := needsCopy(c.source, c.heldBy, c.selected, c.named); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestARemoteThatAllowsNoServiceHoldsUpNoPod(t *testing.T) {
	for err, want := range map[error]bool{
		nil: false, fault.Refuse("policy"): false, fault.Wait(fault.QuotaFull, "quota"): false, fault.Wait(fault.RemoteError, "500"): true,
	} {
		if got := mayPassSoon(err); got != want {
			t.Errorf("%v: waiting is %t", err, got)
		}
	}
}
