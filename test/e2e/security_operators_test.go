package e2e

import (
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestATenantGainsNothingThroughAnOperator(t *testing.T) {
	parallel(t)
	_, _, west := rayAndSparkClusters(t)
	r := newRig(t, setup{remote: west, plugins: "ray"})
	job := func(name, before, fields string) string {
		return strings.Replace(routingRayJob(name, "", routingSelected, ""), before, fields+", "+before, 1)
	}

	r.run("autoscaling, whose Role covers the shared namespace, is refused", func(r *rig) {
		jobs := routingKind{r, sandbox.RayJob}
		r.apply(job("scaling", "headGroupSpec:", "enableInTreeAutoscaling: true"))
		jobs.awaitStatus("scaling", `"Failed".*allow.operatorRoles`)
		jobs.checkUnsent("scaling")
	})

	r.run("a group's labels cannot pass its pods off as another tenant's", func(r *rig) {
		jobs := routingKind{r, sandbox.RayJob}
		r.apply(job("forger", "groupName:", "labels: {farnode.dev/host-namespace: victim, app: web}"))
		jobs.await(jobs.copyOf, "forger", "spec.rayClusterSpec.workerGroupSpecs", `"labels":\{"app":"web"\}`)
	})
}

func TestWhatCannotFollowTheHostSaysSo(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})

	r.run("a Secret whose update the remote refuses", func(r *rig) {
		secret := func(value string) {
			r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {value: ` + value + `}}`)
		}
		secret("old")
		r.create("user", "true", unschedulable, func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{
				{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "key"}}},
			}
		})
		r.awaitCopy("user")
		r.link.Hook(func(e *sandbox.Exchange) {
			if e.Verb == "update" && e.Object.Resource == "secrets" {
				e.Answer(http.StatusForbidden)
			}
		})
		secret("new")
		r.awaitEvent("user", "StaleReference", "Secret key")
	})

	r.run("a Service that selects by a label which stays on the host", func(r *rig) {
		r.create("member", "true", unschedulable, func(p *corev1.Pod) {
			p.Labels = map[string]string{"kueue.x-k8s.io/pod-group-name": "g"}
		})
		r.apply(`{apiVersion: v1, kind: Service, metadata: {name: group},
  spec: {clusterIP: None, selector: {kueue.x-k8s.io/pod-group-name: g}}}`)
		r.awaitEvent("group", "Refused", "kueue.x-k8s.io/pod-group-name")
	})
}
