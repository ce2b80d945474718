package inbound

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestTheRemoteCannotLabelAShadowIntoAStrangersService(t *testing.T) {
	ray := &kinds.Definition{Plugin: "ray", Resource: kinds.Resource{Group: "ray.io", Kind: "RayJob"}}
	template := map[string]any{"metadata": map[string]any{"labels": map[string]any{"role": "trainer"}}}
	job := &unstructured.Unstructured{Object: map[string]any{
		"spec":   map[string]any{"groups": []any{template}},
		"status": map[string]any{"app": "postgres"},
	}}
	job.SetName("tune")
	job.SetLabels(map[string]string{"team": "vision"})
	for selector, want := range map[string]bool{
		"ray.io/node-type=head":    true,
		"app=array-db":             false,
		"app=ray-history":          false,
		"app=tune-db":              false,
		"xray.io/role=daemon":      false,
		"ray-role=head":            true,
		"role=trainer,team=vision": true,
		"job-name=tune-worker-0":   true,
		"app=postgres":             false,
		"app=postgres,team=vision": false,
		"role=database":            false,
		"job-name=tuner":           false,
		"absent=":                  false,
	} {
		set, err := labels.ConvertSelectorToLabelsMap(selector)
		if err != nil {
			t.Fatal(err)
		}
		if err := checkShadowLabels(&corev1.Service{Spec: corev1.ServiceSpec{Selector: set}}, ray, job); (err == nil) != want {
			t.Errorf("%s: got %v", selector, err)
		}
	}
}
