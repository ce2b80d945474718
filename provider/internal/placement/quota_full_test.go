package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAQuotaIsFullInAnyKeyThatIsNotABan(t *testing.T) {
	q := &corev1.ResourceQuota{}
	if err := yaml.Unmarshal([]byte(`{metadata: {namespace: ml, name: q},
  spec: {hard: {pods: 0, secrets: 2, cpu: 4, services.loadbalancers: 0, requests.nvidia.com/gpu: 0}}, status: {used: {secrets: 2, cpu: 3}}}`), q); err != nil {
		t.Fatal(err)
	}
	lease := &metav1.ObjectMeta{Annotations: map[string]string{marks.FullQuotasAnnotation: FullOf([]*corev1.ResourceQuota{q}).Annotation()}}
	if got, want := PublishedFullQuotas(lease).String(), "the remote's quota is full: pods 0 of 0 in ml/q, secrets 2 of 2 in ml/q"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
