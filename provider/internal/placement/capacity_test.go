package placement

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/marks"
)

// amountsOf reads a list such as "cpu=1 pods=2".
func amountsOf(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func quotaOf(hard, used string, scopes ...corev1.ResourceQuotaScope) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		Spec: corev1.ResourceQuotaSpec{Hard: amountsOf(hard), Scopes: scopes}, Status: corev1.ResourceQuotaStatus{Used: amountsOf(used)},
	}
}

func machineOf(allocatable string, ready corev1.ConditionStatus, spec corev1.NodeSpec) *corev1.Node {
	return &corev1.Node{Spec: spec, Status: corev1.NodeStatus{
		Allocatable: amountsOf(allocatable), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
	}}
}

func TestWhatTheNodeOffersAndWhereEachAmountComesFrom(t *testing.T) {
	type quotas = map[string][]*corev1.ResourceQuota
	const gpu = "nvidia.com/gpu"
	ready := func(allocatable string, taints ...corev1.Taint) *corev1.Node {
		return machineOf(allocatable, corev1.ConditionTrue, corev1.NodeSpec{Taints: taints})
	}
	one := func(list ...*corev1.ResourceQuota) Readings { return Readings{Quotas: quotas{"a": list}} }
	withOurs := func(r Readings, ours string) Readings {
		r.Ours = map[string]corev1.ResourceList{"a": amountsOf(ours)}
		return r
	}
	small := []*corev1.Node{ready("cpu=4")}

	for name, c := range map[string]struct {
		Readings Readings
		resource corev1.ResourceName
		// want is allocatable/total.
		want   string
		origin Origin
	}{
		"nothing known is a generous guess": {Readings{}, "cpu", "10k/10k", Unknown},
		"but invents no GPU":                {Readings{}, gpu, "0/0", Unknown},
		"nodes add up, tainted ones too":    {Readings{Nodes: []*corev1.Node{ready(gpu + "=1"), ready(gpu+"=8", corev1.Taint{Key: gpu})}}, gpu, "9/9", FromNodes},
		"nodes without a GPU say so":        {Readings{Nodes: small}, gpu, "0/0", FromNodes},
		"nodes that take no work are left out": {Readings{Nodes: []*corev1.Node{
			ready("cpu=4"),
			machineOf("cpu=1", corev1.ConditionUnknown, corev1.NodeSpec{}),
			machineOf("cpu=2", corev1.ConditionTrue, corev1.NodeSpec{Unschedulable: true}),
			ready("cpu=8", corev1.Taint{Key: "node-role.kubernetes.io/control-plane"}),
		}}, "cpu", "4/4", FromNodes},
		"the remote's own virtual nodes are other clusters": {Readings{Nodes: []*corev1.Node{
			ready("cpu=4"), ready("cpu=10k", corev1.Taint{Key: marks.ProviderTaint, Value: marks.ProviderValue}),
		}}, "cpu", "4/4", FromNodes},
		"a quota beats the nodes, which may grow": {Readings{Nodes: small, Quotas: quotas{"a": {quotaOf("cpu=64", "")}}}, "cpu", "64/64", FromQuota},
		"the config beats a quota":                {Readings{Configured: amountsOf("cpu=2"), Quotas: quotas{"a": {quotaOf("cpu=64", "cpu=63")}}}, "cpu", "2/2", FromConfig},
		"an extended resource":                    {one(quotaOf("requests."+gpu+"=4", "")), gpu, "4/4", FromQuota},
		"huge pages":                              {one(quotaOf("hugepages-2Mi=1Gi", "")), "hugepages-2Mi", "1Gi/1Gi", FromQuota},
		"a count of pods":                         {one(quotaOf("count/pods=10", "count/pods=3")), "pods", "7/10", FromQuota},
		"storage is not a node's":                 {one(quotaOf("requests.storage=1Ti", "")), "storage", "0/0", Unknown},
		"nor are Secrets":                         {one(quotaOf("secrets=5", "")), "secrets", "0/0", Unknown},
		"a scoped quota binds only some pods":     {one(quotaOf("cpu=1", "", corev1.ResourceQuotaScopeTerminating)), "cpu", "10k/10k", Unknown},
		"the tightest quota counts":               {one(quotaOf("requests.cpu=8", "requests.cpu=5"), quotaOf("limits.cpu=6", "limits.cpu=1")), "cpu", "3/6", FromQuota},
		"the node's own pods are not taken off":   {withOurs(one(quotaOf("cpu=8", "cpu=5")), "cpu=3"), "cpu", "6/8", FromQuota},
		"but their limits beyond requests are":    {withOurs(one(quotaOf("limits.cpu=8", "limits.cpu=4")), "cpu=1"), "cpu", "5/8", FromQuota},
		"a quota that lags adds nothing":          {withOurs(one(quotaOf("cpu=8", "cpu=0")), "cpu=3"), "cpu", "8/8", FromQuota},
		"a quota lowered below its use is empty":  {one(quotaOf("cpu=2", "cpu=5")), "cpu", "0/2", FromQuota},
		"namespaces add up":                       {Readings{Quotas: quotas{"a": {quotaOf("cpu=2", "cpu=1")}, "b": {quotaOf("cpu=3", "")}}}, "cpu", "4/5", FromQuota},
		"unless one has no limit":                 {Readings{Nodes: small, Quotas: quotas{"a": {quotaOf("cpu=2", "")}, "b": nil}}, "cpu", "4/4", FromNodes},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.Readings.Capacity()
			free, total := got.Allocatable[c.resource], got.Total[c.resource]
			if shown := free.String() + "/" + total.String(); shown != c.want || got.Origin(c.resource) != c.origin {
				t.Errorf("%s is %s from origin %d, want %s from %d", c.resource, shown, got.Origin(c.resource), c.want, c.origin)
			}
		})
	}
}
