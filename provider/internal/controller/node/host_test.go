package node

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestTheNodeFitsTheKindOfHost(t *testing.T) {
	const cidr = "10.244.0.0/24"
	for name, c := range map[string]struct {
		spec       corev1.NodeSpec
		reported   bool
		providerID string
		address    corev1.NodeAddressType
	}{
		"GKE":                 {corev1.NodeSpec{ProviderID: "gce://p/z/n", PodCIDR: cidr}, true, "far://n/a/east", corev1.NodeInternalIP},
		"EKS":                 {corev1.NodeSpec{ProviderID: "aws:///z/i-1"}, false, "", corev1.NodeInternalIP},
		"k3s":                 {corev1.NodeSpec{ProviderID: "k3s://n", PodCIDR: cidr}, false, "", corev1.NodeInternalIP},
		"kind":                {corev1.NodeSpec{ProviderID: "kind://docker/kind/n", PodCIDR: cidr}, false, "", corev1.NodeHostName},
		"minikube":            {corev1.NodeSpec{PodCIDR: cidr}, false, "", corev1.NodeHostName},
		"kubeadm with Calico": {corev1.NodeSpec{PodCIDR: cidr}, true, "", corev1.NodeInternalIP},
		"no pod ranges":       {corev1.NodeSpec{}, false, "", corev1.NodeInternalIP},
	} {
		machine := corev1.Node{Spec: c.spec}
		if c.reported {
			machine.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse}}
		}
		o := observedAfter(0, nil)
		o.host = traitsOf("1.31.4", []corev1.Node{{}, machine})
		node := o.desired(nil)
		if node.Spec.ProviderID != c.providerID || node.Status.Addresses[0].Type != c.address {
			t.Errorf("%s: the ID is %q, and the address %v", name, node.Spec.ProviderID, node.Status.Addresses)
		}
		if got := node.Status.NodeInfo.KubeletVersion; got != "v1.31.4-farnode" {
			t.Errorf("%s: the version is %s", name, got)
		}
		o.config.KubeletAPI.AddressType = corev1.NodeExternalIP
		if got := o.desired(nil).Status.Addresses[0].Type; got != corev1.NodeExternalIP {
			t.Errorf("%s: the config's type gave way to %s", name, got)
		}
	}
}

func TestAnOlderNodeGetsItsProviderIDOnceAndLosesTheWithheldLabels(t *testing.T) {
	o := observedAfter(0, nil)
	o.host.cloud = "gce"
	desired := o.desired(nil)
	older := &corev1.Node{Spec: corev1.NodeSpec{Taints: ownTaints(true)}, ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
		corev1.LabelOSStable: "linux", "beta.kubernetes.io/os": "linux", corev1.LabelHostname: "east", "team": "ml",
	}}}
	next := withOwnSpec(older, desired)
	if next.Spec.ProviderID != "far://n/a/east" || !reflect.DeepEqual(next.Labels, map[string]string{"team": "ml"}) {
		t.Errorf("the ID is %q, and the labels %v", next.Spec.ProviderID, next.Labels)
	}
	next.Spec.ProviderID = "gce://null/null/null"
	if again := withOwnSpec(next, desired); again != nil {
		t.Errorf("it is written again, as %v", again.Spec)
	}
}

func TestANewNodeStartsWithTheCordonOfTheLast(t *testing.T) {
	shutDown := corev1.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule}
	last := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true, Taints: append(ownTaints(false), maintenance, shutDown)}}
	var lease metav1.ObjectMeta
	cordonOf(last).StoreOn(&lease)
	o := observedAfter(0, nil)
	o.cordon = storedCordon(&lease)
	want := corev1.NodeSpec{Unschedulable: true, Taints: append(ownTaints(true), maintenance)}
	if got := o.desired(nil).Spec; !reflect.DeepEqual(got, want) {
		t.Errorf("the new Node has %+v", got)
	}
	// An administrator's change to a Node that is there stands.
	if uncordoned := (&corev1.Node{Spec: corev1.NodeSpec{Taints: ownTaints(true)}}); withOwnSpec(uncordoned, o.desired(nil)) != nil {
		t.Error("the cordon is put back")
	}
	if cordonOf(&corev1.Node{}).StoreOn(&lease); len(lease.Annotations) > 0 {
		t.Errorf("with no cordon, the lease has %v", lease.Annotations)
	}
	if !storedCordon(&metav1.ObjectMeta{Annotations: map[string]string{marks.CordonAnnotation: "{"}}).Unschedulable {
		t.Error("a text that cannot be read counts as no cordon")
	}
}
