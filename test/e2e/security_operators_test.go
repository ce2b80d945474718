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

// No operator acts on these jobs, so their copies show what one would be asked for.
func TestAJobCannotOpenTheRemoteThroughItsOperator(t *testing.T) {
	parallel(t)
	_, _, west := rayAndSparkClusters(t)
	const guest = "mappings: {defaultServiceAccount: guest}\n"
	r := newRig(t, setup{remote: west, plugins: "ray", config: guest})
	const head = "spec.rayClusterSpec.headGroupSpec"
	job := func(name, fields string) string {
		return strings.Replace(routingRayJob(name, "", routingSelected, ""), "headGroupSpec: {", "headGroupSpec: {"+fields, 1)
	}

	r.run("a load balancer and externalIPs are refused", func(r *rig) {
		jobs := routingKind{r, sandbox.RayJob}
		for name, fields := range map[string]string{
			"balanced": "serviceType: LoadBalancer, ", "external": "headService: {spec: {externalIPs: [192.0.2.1]}}, ",
		} {
			r.apply(job(name, fields))
			jobs.awaitStatus(name, `"Failed".*allow.exposedServices`)
			jobs.checkUnsent(name)
		}
	})

	r.run("Flyte's NodePort and Ingress are left out, and no edit brings a way in", func(r *rig) {
		jobs := routingKind{r, sandbox.RayJob}
		r.apply(job("flyte", "serviceType: NodePort, enableIngress: true, "))
		copied := jobs.awaitForwarded("flyte")
		r.equal("the copy", jobs.field(copied, head+".serviceType")+" "+jobs.field(copied, head+".enableIngress"), `"ClusterIP" false`)
		r.awaitEvent("flyte", "Translated", "allow.exposedServices")

		jobs.change("flyte", "/spec/rayClusterSpec/headServiceAnnotations", `{"publish": "yes"}`)
		r.awaitEvent("flyte", "Translated", "publish is left out")
		jobs.change("flyte", "/spec/rayClusterSpec/headGroupSpec/serviceType", `"LoadBalancer"`)
		r.awaitEvent("flyte", "ChangeRefused", "allow.exposedServices")
		r.equal("the type after the edit", jobs.field(jobs.awaitForwarded("flyte"), head+".serviceType"), `"ClusterIP"`)
	})

	r.run("a submitter that has no template runs as the mapped account, with its pull secrets", func(r *rig) {
		r = r.asNewTenant()
		jobs := routingKind{r, sandbox.RayJob}
		r.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]}`)
		r.apply(job("private", ""))
		jobs.await(jobs.copyOf, "private", "spec.submitterPodTemplate.spec",
			`"image":"none".*"imagePullSecrets":\[\{"name":"registry-fn.*"restartPolicy":"Never","serviceAccountName":"guest"`)
	})
}

func TestAJobThatWouldNowBeRefusedStillTakesASuspend(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{config: "allow: {hostPorts: true}\n"})
	jobs := routingKind{r, sandbox.TFJob}
	job := func(name string) string {
		return strings.Replace(jobs.trainingJob(name, ""), "image: none", "image: none, ports: [{containerPort: 80, hostPort: 80}]", 1)
	}
	r.apply(job("old"))
	jobs.awaitForwarded("old")
	r.reconfigure("allow: {hostPorts: false}\n")
	r.apply(job("new"))
	jobs.awaitStatus("new", `allow.hostPorts.*"type":"Failed"`)

	jobs.change("old", "/spec/runPolicy", `{"suspend": true}`)
	jobs.await(jobs.copyOf, "old", "spec.runPolicy.suspend", "true")
	jobs.change("old", "/spec/tfReplicaSpecs/Worker/template/spec/containers/0/image", `"other"`)
	r.awaitEvent("old", "ChangeRefused", "allow.hostPorts")
}

func TestWhatCannotFollowTheHostSaysSo(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})

	r.run("a Secret whose update the remote refuses", func(r *rig) {
		secret := func(value string) {
			r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {value: ` + value + `}}`)
		}
		secret("old")
		r.create("user", "true", unschedulable, mountingSecret("key"))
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
