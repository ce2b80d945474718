package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestOnlyUnfinishedPodsWithACopyUseTheQuota(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	pod := func(namespace, amount string, phase corev1.PodPhase, copyUID types.UID) *cluster.PodEntry {
		annotations := map[string]string{marks.RecordAnnotation: marks.Record{Copy: marks.Copy{UID: copyUID}}.String()}
		return cluster.NewEntry(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Annotations: annotations},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpu(amount)}}}},
			Status:     corev1.PodStatus{Phase: phase},
		})
	}
	pods := []*cluster.PodEntry{
		pod("a", "2", corev1.PodRunning, "copy"),
		pod("a", "1", corev1.PodRunning, "copy"),
		pod("a", "2", corev1.PodPending, "copy"),
		pod("a", "4", corev1.PodPending, ""),
		pod("a", "8", corev1.PodSucceeded, "copy"),
		pod("b", "16", corev1.PodRunning, "copy"),
	}
	quotas := map[string][]*corev1.ResourceQuota{"a": {{Spec: corev1.ResourceQuotaSpec{Hard: cpu("100")}}}}
	for sharedNamespace, want := range map[string]string{"": "5", "a": "21"} {
		rules := translate.Rules{Config: &config.Config{Remote: config.Remote{Namespace: sharedNamespace}}}
		// What it remembers of a pod that has gone since must not count.
		var own ownUsage
		own.sum(rules, append(pods[1:], pod("a", "32", corev1.PodRunning, "copy")), quotas)
		if got := own.sum(rules, pods, quotas)["a"]; !quota.Equals(got, cpu(want)) {
			t.Errorf("with remote.namespace %q: got %v, want %s CPUs", sharedNamespace, got, want)
		}
	}
}
