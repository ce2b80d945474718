package inventory

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/untaken"
)

func TestWorkThatNoNodeTakesIsExplainedBeforeItHasAnEvent(t *testing.T) {
	offer := untaken.OfferOf(&config.Config{NodeName: "east"}, nil)
	east := corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: "east", Labels: offer.Labels, Annotations: map[string]string{marks.ServesAnnotation: offer.Annotation()},
	}}
	d, object := jobOf(t, marks.Record{}, false, false)
	delete(object.Object, "status")
	object.SetLabels(map[string]string{marks.ClusterLabel: "east"})
	job, _ := describeResource(d, object)
	for want, w := range map[string]Workload{
		`NoSuchNode: .* did you mean farnode.dev/cluster=east\? .*`: describePod(podFor("esat", "", corev1.PodPending)),
		"NotTaken: .*": describePod(podFor("east", "", corev1.PodPending)),
		`PluginOff: .* "tensorflow", .* is off on east; .*`: job,
	} {
		workloads := []Workload{w}
		newEventLog(nil, noon).explainAll(workloads)
		New(nil).ExplainByNodes(t.Context(), workloads, []corev1.Node{east}, nil)
		checkCause(t, w.Kind, workloads[0].Cause, want)
	}
}
