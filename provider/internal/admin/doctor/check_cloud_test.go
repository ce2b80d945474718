package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheProviderIDMustSuitTheCloud(t *testing.T) {
	withID := func(id string) *corev1.Node {
		node := labelled(nil)
		node.Spec.ProviderID = id
		return node
	}
	for _, c := range []struct{ want, machine, own string }{
		{"ok: the host is on GCE", "gce://p/z/m", "far://n/a/east"},
		{"FAIL: *no providerID; fix: upgrade", "gce://p/z/m", ""},
		{`FAIL: *stops at the providerID "far"*kubectl delete node east`, "gce://p/z/m", "far"},
		{"FAIL: *stops at the providerID", "gce://p/z/m", "farnode://east/a/b"},
		{"warn: *delete the Node while it is not Ready", "gce://p/z/m", "gce://null/null/null"},
		{"ok: the host is on AWS", "aws:///z/i-1", ""},
		{"FAIL: the host is on AWS*up to 1.32", "aws:///z/i-1", "far://n/a/east"},
		{"ok: the host is on Azure", "azure:///m", ""},
		{`ok: the host is on the cloud "hcloud"`, "hcloud://1", ""},
		{"", "kind://docker/kind/m", ""},
		{"", "", ""},
	} {
		expect(t, c.want, judgeCloud(withID(c.own), []*corev1.Node{withID(""), withID(c.machine)})...)
	}
}
